import copy

import msgspec
import numpy as np
import pytest
import torch

from tests.engine import small
from tests.engine.probes.conftest import tiny
from tx_tui.corpora.errors import UserError
from tx_tui.engine.models.attention import attention_layers
from tx_tui.engine.probes.inside.names import parse_heads
from tx_tui.engine.probes.inside.patterns import best_scores
from tx_tui.engine.runs import queries as q
from tx_tui.engine.training.saving.checkpointer import Checkpointer

HEAD_SIZE = 16


@pytest.fixture(scope="session")
def writer(folder):
    return tiny(folder, "gpt", "quick", folder / "letters.txt", steps=10, vocab_size=60)


@pytest.fixture(params=["guesser", "translator", "writer"])
def model(request):
    return request.getfixturevalue(request.param)


def own_question(model):
    text, can = model.ask(q.Introduce()).text, model.answerer.capabilities
    if "Generate" in can:
        return q.Surprise(text)
    return q.FillMask(text) if "FillMask" in can else q.Translate(text, 2)


def flat(answer):
    """Its words, and its numbers."""
    leaves, rest = [], [msgspec.to_builtins(answer)]
    while rest:
        item = rest.pop()
        if isinstance(item, dict | list | tuple):
            rest += item.values() if isinstance(item, dict) else item
        else:
            leaves.append(item)
    return leaves


def deaf_to(model, heads):
    """A copy whose output matrices don't read these heads."""
    plain = copy.deepcopy(model)
    for kind, layer, head in map(msgspec.structs.astuple, heads):
        columns = slice(head * HEAD_SIZE, (head + 1) * HEAD_SIZE)
        attention_layers(plain)[kind, layer].out.weight.data[:, columns] = 0
    return plain


def heads_of(model):
    return [each.head for each in model.ask(q.ScoreHeads()).heads]


def test_a_head_that_is_off_is_one_that_nothing_reads(model):
    question, whole = own_question(model), model.ask(own_question(model))
    for heads in (heads_of(model)[:1], heads_of(model)[1::2]):
        expected = model.task.answerer(deaf_to(model.model, heads)).answer(question)
        sent = msgspec.json.encode(q.Without(tuple(heads), question))
        found = model.ask(msgspec.json.decode(sent, type=q.AnyQuery))
        assert flat(found) == pytest.approx(flat(expected), abs=1e-5)
        assert found != whole
    assert model.ask(question) == whole


def test_the_ranking_is_the_rise_in_loss_and_comes_in_parts(model):
    ranked = model.ask(q.RankHeads(""))
    assert ranked.on_validation and [each.head for each in ranked.heads] == heads_of(model)
    with torch.no_grad():
        for each in ranked.heads[::3]:
            loss = model.task.sample_loss(deaf_to(model.model, [each.head]))
            assert ranked.loss + each.rise == pytest.approx(loss, abs=1e-5)
        assert ranked.loss == pytest.approx(model.task.evaluate(model.model).scores["loss"], 0.15)
    assert model.ask(q.RankHeads("", 2, seconds=1e-9)).heads == ranked.heads[2:3]


def test_the_lens_is_the_model_cut_short(model):
    text = model.ask(q.Introduce()).text
    short = copy.deepcopy(model.model)
    del (short.decoder if hasattr(short, "decoder") else short.layers)[1]
    first, last = model.ask(q.Lens(text, 3)).layers
    for lens, cut in (first, short), (last, model.model):
        ask = model.task.answerer(cut).answer
        if "FillMask" in model.answerer.capabilities:
            expected = [(c.token, c.p) for c in ask(q.FillMask(text, 3)).masks[0]]
        elif "Generate" in model.answerer.capabilities:
            (token,) = ask(q.Generate(text, 1, 0, 0, 0, choices=3)).tokens
            expected = [(c.text, c.p) for c in token.likeliest]
        else:
            tokenizer, special = model.task.tokenizer, cut.special
            source = torch.tensor([[*tokenizer.encode(text), special.eos]])
            p, ids = cut(source, torch.tensor([[special.bos]]))[0, 0].softmax(0).topk(3)
            expected = list(zip(map(tokenizer.label, ids.tolist()), p.tolist(), strict=True))
        assert flat([(c.token, c.p) for c in lens]) == pytest.approx(flat(expected), abs=1e-5)


def test_each_stage_follows_from_those_before_it(model):
    text = model.ask(q.Introduce()).text
    for attention in model.ask(q.Attend(text)).maps[1::2]:
        head = q.Head(attention.kind, attention.layer, attention.head)
        stages = model.ask(q.StepThrough(text, head)).stages
        x = {stage.name: np.array(stage.values, float) for stage in stages}
        assert all(x[s.name].shape == s.shape for s in stages[1:] if s.shape)
        table = model.model.embedding.weight.detach().numpy()
        assert x["Token vectors"] == pytest.approx(table[x["Tokens"][:, 0].astype(int)], abs=1e-5)
        assert x["Scores"] == pytest.approx(x["Queries"] @ x["Keys"].T / 4, abs=1e-3)
        assert stages[7].does.endswith("times 0.25.")
        hidden = np.isnan(x["Masked scores"])
        assert (hidden == np.triu(np.ones_like(hidden), 1) * (head.kind == "decoder")).all()
        powers = np.exp(x["Scores"]) * ~hidden
        assert x["Weights"] == pytest.approx(powers / powers.sum(1, keepdims=True), abs=1e-4)
        assert x["Weights"] == pytest.approx(np.array(attention.weights), abs=1e-5)
        assert x["Mixed"] == pytest.approx(x["Weights"] @ x["Values"], abs=1e-3)


def test_the_notebooks_input_is_token_plus_position(word_guesser):
    stages = word_guesser.ask(q.StepThrough("marcus et [MASK]")).stages
    tokens, positions, both = (np.array(stage.values) for stage in stages[1:4])
    assert positions == pytest.approx(word_guesser.model.positions.weight[:3].detach(), abs=1e-5)
    assert both == pytest.approx(tokens + positions, abs=1e-5)
    assert "scale" not in stages[3].does


@pytest.mark.slow
def test_induction_is_near_nothing_at_first_and_high_once_a_model_repeats(tmp_path):
    (tmp_path / "text.txt").write_text(" ".join(map(chr, range(0x3B1, 0x3C9))) * 40, "utf-8")
    shape = {"width": 32, "heads": 1, "layers": 2, "feed_forward": 4, "context": 20}
    data = {"data": str(tmp_path / "text.txt"), "tokenizer": "characters", "drop_repeats": False}
    task = small.task_for("gpt", **data, **shape)
    torch.manual_seed(0)
    model, letters = task.new_model(), torch.tensor(list(task.tokenizer.ordinary_ids))

    def scores():
        return best_scores(task.answerer(model.eval()).answer(q.ScoreHeads()).heads)

    assert scores()["heads/induction"] < 0.1
    optimizer = torch.optim.Adam(model.train().parameters(), 1e-2)
    for step in range(300):
        period = 4 + step % 7
        ids = letters[torch.rand(24, len(letters)).argsort()[:, :period]].repeat(1, 5)[:, :20]
        logits = model(ids[:, :-1])[:, period:]
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits.mT, ids[:, period + 1 :]).backward()
        optimizer.step()
    assert scores()["heads/induction"] > 0.5, scores()


def test_scores_are_logged_at_each_validation_and_change_no_weight(monkeypatch):
    run = small.train(small.new_run(steps=4, validations=2, dropout=0.1))
    assert len(small.curve(run, "heads/cross_diagonal")) == len(small.curve(run, "val/loss")) > 1
    monkeypatch.setattr(Checkpointer, "_head_scores", lambda *_: {})
    plain = small.train(small.new_run(steps=4, validations=2, dropout=0.1))
    torch.testing.assert_close(small.last_weights(run), small.last_weights(plain), rtol=0, atol=0)


def test_heads_are_named_from_one_and_a_wrong_one_is_refused(guesser):
    heads = (q.Head("cross", 0, 9), q.Head("encoder", 1, 0))
    assert parse_heads(" 1.10, Encoder.2.1,1.10,", "cross") == heads
    assert parse_heads([head.name(True) for head in heads], "decoder") == heads
    for name in ("0.1", "1", "1.2.3", "-1.1", 1.1, [1.1]):
        with pytest.raises(UserError):
            parse_heads(name, "encoder")
    too_deep = q.Without((q.Head("encoder", 2, 0),), q.Introduce())
    assert "no head 3.1. Choose a layer from 1 to 2" in guesser.ask(too_deep).reason
    assert "no cross heads" in guesser.ask(q.Without(heads, q.Introduce())).reason
