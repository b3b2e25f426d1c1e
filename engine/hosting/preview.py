"""What a run's data will look like, told before the run is made."""

from msgspec.structs import replace

from tx_tui.corpora.prepare import prepare, tokenize_with
from tx_tui.corpora.spec import Progress
from tx_tui.corpora.summary import Summary
from tx_tui.corpora.tokenization.corpus import Corpus
from tx_tui.engine.config.fine_tuning import is_pretrained_model
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.schema import PRETRAINED_PREFIX, RunConfig
from tx_tui.engine.runs.store.collection import find_run


def preview(config: RunConfig, progress: Progress) -> Summary:
    task = task_info(config.task)
    if task.origin:  # it has no vocabulary of its own
        return _in_the_origins_tokens(config, progress)
    summary = prepare(config.data, task.kind, progress).summary
    if not config.init_from:
        return summary
    note = f"{config.init_from}, whose own tokens will replace those counted here"
    return replace(summary, notes=summary.notes | {"From": note})


def _in_the_origins_tokens(config: RunConfig, progress: Progress) -> Summary:
    """Sums up the data in the tokens of the model to start from, without fetching weights."""
    name, notes = config.init_from, {"From": config.init_from}
    folder = None if name.startswith(PRETRAINED_PREFIX) else find_run(name).corpus_dir
    if folder and not is_pretrained_model(config.model):
        tokenizer = Corpus.load(folder).tokenizer
    else:
        progress("Loading the tokenizer", 0, 0)
        from tx_tui.engine.backbones.hf import origin
        from tx_tui.engine.backbones.hf.blueprint import Blueprint
        from tx_tui.engine.backbones.hf.tokenizer import PretrainedTokenizer

        blueprint = Blueprint.load(folder) if folder else origin.outline(config, name, progress)
        config = origin.with_true_sizes(config, blueprint)
        notes |= origin.fit_for_task(config, blueprint)
        tokenizer = PretrainedTokenizer(blueprint, {})
    tokenizer.context = config.model.context
    kind = task_info(config.task).kind
    return tokenize_with(tokenizer, config.data, kind, notes, progress).summary
