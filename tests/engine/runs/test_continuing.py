"""Runs that start from another run, and the room that checkpoints may take."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.engine import small
from tx_tui.corpora.errors import UserError
from tx_tui.engine import load, resume, train
from tx_tui.engine.config.presets import preset_config
from tx_tui.engine.hosting.origins import new_config
from tx_tui.engine.runs.checkpoint_index import Allowance
from tx_tui.engine.runs.store.collection import delete_run, find_run
from tx_tui.engine.training.weights import load_model

FAST = {"batch_size": 4, "validation_size": 16, "validations": 1, "device": "cpu", "quiet": True}


@pytest.mark.parametrize("task", ["cicero", "gpt"])
def test_it_starts_with_the_weights_and_tokens_and_outlives_their_run(task, tmp_path):
    text = small.write_text(tmp_path / "a.txt", 60)
    first = small.train(small.new_run(task, data=text, vocab_size=60, steps=3, validations=1))
    weights, tokens = small.last_weights(first), load(first.path).tokenize("tibi porta")
    other = tmp_path / "b.txt"
    other.write_text((tmp_path / "a.txt").read_text().replace("tibi", "itibus"))

    train(task, init_from=first.name, name="next", data=other, steps=2, **FAST)
    delete_run(first)
    run = find_run("next")
    start = dict(load_model(run, 0).model.named_parameters())
    torch.testing.assert_close(start, weights, rtol=0, atol=0)
    assert run.config().train.lr < preset_config(task).train.lr
    assert resume("next", steps=4, quiet=True).tokenize("tibi porta") == tokens
    assert run.status().step == 4


def test_a_translator_learns_to_write_what_it_had_only_read(tmp_path):
    pairs = tmp_path / "pairs.tsv"
    pairs.write_text("\n".join(["de\ten", *(f"Bär {n} übt\tdog {n} digs" for n in range(30))]))
    first = small.train(small.new_run("translate", data=str(pairs), steps=1, validations=1))
    train("translate", init_from=first.name, data=pairs, pair="en-de", steps=1, **FAST)
    old, new = load_model(first), load_model(find_run("translate-2"), 0)
    assert new.task.tokenizer.output_size > old.task.tokenizer.output_size
    known = old.model.output.bias
    assert torch.equal(new.model.output.bias[: len(known)], known)


def test_what_cannot_differ_is_refused(tmp_path):
    text = small.write_text(tmp_path / "a.txt", 60)
    first = small.train(small.new_run("gpt", data=text, steps=1, validations=1))
    assert new_config("gpt", None, {"from": first.name, "width": 16, "dropout": 0.2}).model.dropout
    for task, changes, cause in [
        ("gpt", {"width": 32}, "model.width can't be changed in a run from gpt-1"),
        ("gpt", {"vocab_size": 99}, "data.vocab_size can't be changed"),
        ("cicero", {}, "gpt-1 is a model for gpt"),
        ("gpt", {"from": "gpt-7"}, "Did you mean 'gpt-1'"),
        ("gpt", {"from": "distilbert/distilgpt2"}, "write hf:distilbert/distilgpt2"),
    ]:
        with pytest.raises(UserError, match=cause):
            new_config(task, None, {"from": first.name} | changes)
    (tmp_path / "greek.txt").write_text("μῆνιν ἄειδε θεὰ " * 60)
    with pytest.raises(UserError, match=r"vocabulary lacks 8\d% of this text"):
        train("gpt", init_from=first.name, data=tmp_path / "greek.txt", drop_repeats=False, **FAST)


def test_checkpoints_keep_to_their_budget():
    run = small.train(small.new_run(steps=12, save_seconds=0, checkpoint_gb=3e-4))
    size = sum(file.stat().st_size for file in run.checkpoints_dir.rglob("*.safetensors"))
    assert 2e5 < size <= 3e5
    steps = [each.step for each in run.checkpoints()]
    assert (steps[0], steps[-1]) == (0, 12)


@given(st.floats(0.1, 50), st.integers(10**6, 10**10), st.integers(1, 3))
def test_only_the_least_allowance_can_exceed_the_budget(gigabytes, weights, moments):
    kept, resumable = Allowance.within(gigabytes, weights, moments * weights)
    assert kept >= 2 + resumable
    assert (kept + resumable * moments) * weights <= 1e9 * gigabytes or (kept, resumable) == (3, 1)
