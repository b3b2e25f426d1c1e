import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.engine import small
from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.presets import preset_config
from tx_tui.engine.config.schedule import learning_rate
from tx_tui.engine.tasks.causal_lm.windows import training_starts


@pytest.fixture
def text(tmp_path):
    return small.write_text(tmp_path / "text.txt", sentences=40)


@pytest.fixture(params=["characters", "subwords"])
def task(request, text):
    return small.task_for("gpt", data=text, tokenizer=request.param, vocab_size=64, context=16)


def test_a_batch_is_the_training_text_and_its_targets_are_one_token_on(task):
    batch, decode = task.batch(3), task.tokenizer.decode
    assert {array.shape for step in (1, 99) for array in task.collate(task.batch(step))} == {
        (8, 16)
    }
    assert (batch.ids[:, 1:] == batch.targets[:, :-1]).all()
    for ids, targets in zip(batch.ids, batch.targets, strict=True):
        assert decode([*ids, targets[-1]]) in decode(task.stream("train"))
    assert batch.predictions == len(decode(batch.targets.ravel()))


@given(size=st.integers(2, 400), length=st.integers(1, 50), seed=st.integers(0, 9))
def test_an_epoch_reads_no_token_twice_and_none_past_the_end(size, length, seed):
    length = min(length, size - 1)
    starts = np.sort(training_starts(size, length, max(1, size // length - 1), seed, step=2))
    assert 0 <= starts[0] <= starts[-1] < size - length
    assert (np.diff(starts) == length).all()


@torch.no_grad()
def test_the_loss_is_in_nats_per_character_of_the_whole_validation_text(task):
    model, ids = task.new_model().eval(), task.stream("val").tolist()
    nats = 0.0
    for place in range(1, len(ids)):
        window = torch.tensor([ids[(place - 1) // 16 * 16 : place]])
        nats -= model(window)[0, -1].log_softmax(-1)[ids[place]].item()
    result = task.evaluate(model)
    assert result.examples == len(ids) - 1
    assert result.scores["loss"] == pytest.approx(nats / len(task.tokenizer.decode(ids[1:])))


def test_it_learns_and_its_best_checkpoint_has_the_lowest_loss(text):
    settings = {"data": text, "context": 16, "steps": 60, "validation_size": 200}
    settings["tokenizer"] = "characters"  # the words are random: only their spelling can be learnt
    run = small.train(small.new_run("gpt", **settings))
    losses = small.curve(run, "val/loss")
    assert losses[-1] < 0.8 * small.task_for("gpt", **settings).frequency_loss()
    assert '"token frequencies alone"' in (run.path / "events.jsonl").read_text()
    assert run.status().best_scores["val/loss"] == pytest.approx(min(losses), abs=1e-4)


def test_the_textbook_rate_is_nanogpts():
    train = preset_config("gpt", "textbook").train
    for step in 100, 1000, 2550, 5000:
        share = 0.5 * (1 + math.cos(math.pi * (step - 100) / 4900))
        assert learning_rate(train, step) == pytest.approx(1e-4 + share * 9e-4)
    assert learning_rate(train, 50) == pytest.approx(5e-4)


@pytest.mark.parametrize(("name", "tokenizer"), [("gpt", "words"), ("mlm", "characters")])
def test_a_tokenizer_that_the_task_cannot_use_is_refused(name, tokenizer):
    with pytest.raises(UserError, match=f"can't be '{tokenizer}' for {name}. Give .*subwords"):
        small.config(name, tokenizer=tokenizer)
