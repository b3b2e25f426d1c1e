"""What a model can be asked, how it reads a text, and what its data looks like."""

from tx_tui.engine.probes.adapters.base import Context, ModelAdapter
from tx_tui.engine.probes.adapters.examples import Examples
from tx_tui.engine.probes.limits import MAX_ROWS, check_count
from tx_tui.engine.runs import queries


def capabilities(model: ModelAdapter, examples: Examples) -> tuple[str, ...]:
    of_model = (query for query in model.capabilities if not query.NEEDS_DATA)
    return tuple(query.__name__ for query in (*of_model, *examples.capabilities))


@ModelAdapter.answers(queries.Introduce)
def introduce(model: ModelAdapter, _: queries.Introduce, context: Context) -> queries.ModelInfo:
    names, inputs = capabilities(model, context.examples), context.examples.default_inputs()
    return queries.ModelInfo(names, *inputs, model.attention_kind, context.examples.system_prompt)


@ModelAdapter.answers(queries.Tokenize)
def tokenize(model: ModelAdapter, query: queries.Tokenize, _: Context) -> queries.Tokenized:
    ids = model.row(model.typed(query.text))
    return queries.Tokenized(list(map(queries.Token, model.lexicon.labels(ids), ids)))


@ModelAdapter.answers(queries.DrawExample)
def draw_example(_: ModelAdapter, query: queries.DrawExample, context: Context) -> queries.Example:
    return context.examples.example(query.index)


@ModelAdapter.answers(queries.ShowBatch)
def show_batch(_: ModelAdapter, query: queries.ShowBatch, context: Context) -> queries.Answer:
    check_count("The number of rows", query.rows, MAX_ROWS)
    return context.examples.batch(context.step or 1, query.rows)
