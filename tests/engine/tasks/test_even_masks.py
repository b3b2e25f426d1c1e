from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.engine import small
from tx_tui.corpora.tokenization.corpus import Sequences
from tx_tui.engine.tasks.masked_lm.epochs import MaskingEpochs, spaced_lots


def text_of(sizes):
    return Sequences.from_lengths(np.arange(sum(sizes)), sizes)


@pytest.mark.parametrize("rate", [0.15, 0.35])
def test_spacing_keeps_each_places_chance_and_leaves_three_in_ten_pairs(rate):
    random = np.random.default_rng(0)
    chosen = np.array([spaced_lots(random, 8) for _ in range(20_000)]) < rate
    assert chosen.mean(axis=0) == pytest.approx([rate] * 8, abs=0.012)
    assert (chosen[:, 1:] & chosen[:, :-1]).mean() == pytest.approx(0.3 * rate**2, rel=0.08)


@given(st.integers(0, 20), st.integers(8, 80), st.integers(0, 99))
@example(first=3, count=8, epoch=0)
@example(first=3, count=80, epoch=0)
def test_an_epochs_windows_reach_every_word_that_can_start_one(first, count, epoch):
    sizes = np.random.default_rng(epoch).integers(1, 13, first + count)
    text = text_of(sizes)
    epochs = MaskingEpochs(text, first, width=8, seed=0)
    [(starts, _)] = epochs.windows(epoch * epochs.count, (epoch + 1) * epochs.count)
    words = range(first, len(sizes) - 7)
    tokens_read = {text.offsets[start] + at for start in starts for at in range(8)}
    assert set(starts) <= set(words)
    assert {text.offsets[word] for word in words} <= tokens_read


def test_at_a_rate_of_a_third_three_epochs_choose_each_word_in_exactly_one():
    epochs = MaskingEpochs(text_of([1] * 500), 0, width=8, seed=3)
    chosen = np.zeros((6, 500), bool)
    for epoch, (starts, lots) in enumerate(epochs.windows(0, 6 * epochs.count)):
        chosen[epoch, (starts[:, None] + np.arange(8))[lots < 1 / 3]] = True
    assert (chosen.reshape(2, 3, 500).sum(axis=1) == 1).all()
    assert (chosen[:3] != chosen[3:]).any()


def test_a_batch_is_the_same_whichever_came_before(tmp_path):
    text = small.write_text(tmp_path / "text.txt")
    straight, resumed = (small.task_for("cicero", data=text, even_masks=True) for _ in range(2))
    *_, expected = (straight.batch(step) for step in range(1, 200))
    assert np.array_equal(resumed.batch(199).ids, expected.ids)


@pytest.mark.parametrize("rows", [1, 7])
def test_the_focus_gets_its_share_in_batches_of_any_size(tmp_path, monkeypatch, rows):
    text = small.write_text(tmp_path / "text.txt")
    task = small.task_for("cicero", data=text, context=8, batch_size=rows, focus=0.25)
    split = task.corpus.texts("train")
    split = replace(split, focus_start=len(split.words) - 20)
    monkeypatch.setattr(task.corpus, "texts", lambda _: split)
    starts = np.array([task.batch(step).words[:, 0] for step in range(1, 401)])
    assert starts.shape == (400, rows)
    assert (starts >= split.focus_start).mean() == pytest.approx(0.25, abs=0.02)
