import math
from collections import Counter

import pytest
import torch
import transformers
from msgspec.structs import replace

from tests.engine import small
from tx_tui.corpora.prepare import prepare
from tx_tui.engine import Model, UnknownWordWarning
from tx_tui.engine.config.settings import build_config
from tx_tui.engine.probes.generation import window_start
from tx_tui.engine.runs import queries
from tx_tui.engine.runs.queries import Generate, Refusal
from tx_tui.engine.tasks.task import make_task

CONTEXT = 24
PROMPT = "et non\n\nsed"
GREEDY = Generate(PROMPT, tokens=10, temperature=0, top_k=0, seed=0)
SAMPLED = Generate(PROMPT, tokens=2 * CONTEXT, temperature=1, top_k=0, seed=7)


class Writer:
    """A GPT with random weights, large enough for its guesses to depend on the text."""

    def __init__(self, source, preset, tokenizer):
        changes = {"data": source, "tokenizer": tokenizer, "vocab_size": 60, "context": CONTEXT}
        config = build_config("gpt", preset, small.TINY | changes)
        self.task = make_task(config, prepare(config.data, "texts"))
        torch.manual_seed(0)
        self.model = self.task.new_model().eval().requires_grad_(False)
        for weight in self.model.parameters():
            weight += 0.3 * torch.randn_like(weight)
        self.ask = self.task.answerer(self.model).answer
        self.encode = self.task.tokenizer.encode

    def p(self, ids):
        """Without a cache."""
        return self.model(torch.tensor([ids]))[0, -1].softmax(-1)


@pytest.fixture(params=[("quick", "subwords"), ("textbook", "characters")], ids="-".join)
def writer(request, tmp_path):
    return Writer(small.write_text(tmp_path / "text.txt", sentences=40), *request.param)


def test_an_unknown_character_is_called_a_character(writer):
    model = Model("gpt", writer.task.answerer(writer.model), None)
    with pytest.warns(UnknownWordWarning, match="has not seen the character 'ж'"):
        model.generate("et жnon", tokens=1)


def drawn(answer):
    return [token.drawn.id for token in answer.tokens]


def test_cached_generation_equals_uncached_beyond_the_context_too(writer):
    ids = writer.encode(PROMPT)
    for token in writer.ask(replace(GREEDY, tokens=2 * CONTEXT, choices=3)).tokens:
        window = ids[window_start(len(ids), CONTEXT) :]
        assert len(window) == len(ids) or 0.75 * CONTEXT < len(window) <= CONTEXT
        p = writer.p(window)
        assert token.drawn.id == 5 + p[5:].argmax()
        assert token.drawn.p == pytest.approx(p[token.drawn.id].item(), abs=1e-5)
        assert [choice.id for choice in token.likeliest] == p.topk(3).indices.tolist()
        ids.append(token.drawn.id)


def test_a_seed_repeats_even_in_parts_and_leaves_torchs_generator_alone(writer):
    before, whole, parts = torch.get_rng_state(), drawn(writer.ask(SAMPLED)), []
    while len(parts) < len(whole):
        parts += drawn(writer.ask(replace(SAMPLED, written=tuple(parts), tokens=6)))
    assert parts == whole != drawn(writer.ask(replace(SAMPLED, seed=8)))
    assert drawn(writer.ask(replace(SAMPLED, seconds=1e-9))) == whole[:1]
    assert torch.equal(torch.get_rng_state(), before)


def test_tokens_are_drawn_as_temperature_and_top_k_say(writer):
    query, draws = replace(SAMPLED, tokens=1, temperature=0.5, top_k=3), 300
    tokens = [writer.ask(replace(query, seed=seed)).tokens[0].drawn for seed in range(draws)]
    p, ids = writer.p(writer.encode(PROMPT))[5:].topk(3)
    chances = dict(zip((ids + 5).tolist(), (p**2 / (p**2).sum()).tolist(), strict=True))
    assert {token.id: token.chance for token in tokens} == pytest.approx(chances, abs=1e-4)
    for id, count in Counter(token.id for token in tokens).items():
        assert count / draws == pytest.approx(chances[id], abs=0.08)


def test_one_seed_favours_no_token_across_prompts(writer):
    even = replace(SAMPLED, tokens=1, temperature=100, seed=0)
    firsts = [drawn(writer.ask(replace(even, text="et " * n)))[0] for n in range(1, 21)]
    assert max(Counter(firsts).values()) <= 6


def test_the_export_writes_the_same_greedy_text(writer, tmp_path):
    writer.task.backbone.export(writer.model, tmp_path / "export", beam=1)
    hf = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "export")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "export")
    ids = hf.generate(**tokenizer(PROMPT, return_tensors="pt"), max_new_tokens=GREEDY.tokens)
    assert tokenizer.decode(ids[0]) == PROMPT + writer.ask(GREEDY).text
    assert tokenizer("[EOS] est")["input_ids"] == writer.encode("[EOS] est")


def test_a_words_surprise_is_that_of_its_tokens(writer):
    ids = writer.encode("\net non")
    bits = [-math.log2(writer.p(ids[:place])[ids[place]]) for place in range(1, len(ids))]
    split = len(writer.encode("et"))
    words = writer.ask(queries.Surprise("et non")).words
    assert [word.word for word in words] == ["et", "non"]
    expected = [sum(bits[:split]), sum(bits[split:])]
    assert [word.bits for word in words] == pytest.approx(expected, abs=1e-3)
    assert len(writer.ask(queries.Surprise("et non " * CONTEXT)).words) == 2 * CONTEXT + 1


def test_the_opening_inputs_work_in_every_view(writer):
    info = writer.ask(queries.Introduce())
    for query in (
        replace(GREEDY, text=info.text),
        replace(GREEDY, text=""),
        queries.Surprise(info.text),
        queries.Surprise(""),
        queries.Neighbors(info.word),
        queries.Pca(info.words),
        queries.DrawExample(3),
        queries.ShowBatch(),
        queries.Describe(),
    ):
        answer = writer.ask(query)
        assert not isinstance(answer, Refusal), answer
        assert not getattr(answer, "unknown", None)
    head, *_ = writer.ask(queries.Attend("et↵non")).maps
    assert "".join(head.columns) == "et↵non"
    assert not torch.tensor(head.weights).triu(1).any()


def test_bad_input_is_named(writer):
    assert [each.word for each in writer.ask(replace(GREEDY, text="et Ж")).unknown] == ["Ж"]
    for change, cause in [
        ({"tokens": 0}, "number of tokens"),
        ({"temperature": math.nan}, "temperature"),
        ({"top_k": -1}, "Top-k"),
        ({"seed": -1}, "seed"),
        ({"written": (10**6,)}, "another model's"),
    ]:
        assert cause in writer.ask(replace(GREEDY, **change)).reason
    assert "use `generate`" in writer.ask(queries.FillMask("[MASK]")).reason
