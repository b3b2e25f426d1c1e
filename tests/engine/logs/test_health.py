import math
import time

import numpy as np
import pytest

from tests.engine.logs.made_up import history_of, loaded, points
from tx_tui.engine.logs.health import warnings
from tx_tui.engine.runs.events import Reference
from tx_tui.engine.runs.status import Status

STEPS = np.arange(1, 1001)
FALLING = 4 + 4 * np.exp(-STEPS / 200)
FREQUENCIES = Reference(0, "val/loss", 7.0, "word frequencies")


def said(train, val=None, **status):
    changes = [points("train/loss", train), FREQUENCIES]
    if val is not None:
        changes.append(points("val/loss", val, np.arange(len(val)) * 100))
    return warnings(history_of(*changes), Status(**{"state": "finished", "steps": 1000} | status))


@pytest.mark.parametrize("seed", range(5))
def test_healthy_runs_raise_none_at_any_moment(seed):
    noise = np.random.default_rng(seed).normal(size=1000)
    shapes = {
        "ordinary": FALLING + 0.3 * noise,
        "learned by heart, with jumps": 3 * np.exp(-STEPS / 60 + noise * STEPS / 700),
        "fine-tuned, flat and noisy": 0.2 * np.exp(0.5 * noise),
        "one spike": np.where(STEPS == 500, 1e6, FALLING),
        "negative": FALLING - 6 + 0.1 * noise,
    }
    val = [9, 6.8, 6.2, 6.0, 5.9, 5.92, 5.91, 5.85, 5.86, 5.87, 5.86]
    for name, train in shapes.items():
        for end in range(10, 1001, 10):
            assert said(train[:end], val[: end // 100 + 1]) == [], (name, end)


@pytest.mark.parametrize(
    "train",
    [
        np.r_[FALLING, np.full(30, 7.5)],
        np.r_[FALLING, math.nan],
        3 * np.exp(STEPS[:40] / 10),
        np.r_[2.5, np.full(40, 50)],
    ],
)
def test_divergence(train):
    (text,) = said(train)
    assert text.startswith("Diverg")


def test_a_run_that_was_halted_before_its_nan_was_logged():
    assert said(FALLING, state="failed", diverged=True)[0].startswith("Diverged")


def test_overfitting_needs_a_lasting_rise_while_training_loss_falls():
    assert said(FALLING, [9, 6, 5, 5.3, 5.6]) == [
        "Overfitting: validation loss has risen since step 200."
    ]
    assert said(FALLING, [9, 6, 5, 5.1, 5.6]) == []
    assert said(np.full(1000, 5), [9, 6, 5, 5.3, 5.6]) == []


def test_word_frequencies_are_only_held_against_a_run_that_had_its_chance():
    assert said(FALLING, [9, 8, 7.4]) == []
    assert "word frequencies" in said(FALLING, [9, 8, 7.4, 7.3, 7.2, 7.1])[0]


@pytest.mark.parametrize(
    ("state", "silent", "stalled"),
    [("training", 300, True), ("training", 5, False), ("paused", 300, False)],
)
def test_a_stall(state, silent, stalled):
    found = said(FALLING, state=state, progressed_at=time.time() - silent)
    assert [text[:30] for text in found] == ["Stalled: no progress for 5 min"] * stalled


def test_real_logs(samples):
    for healthy in ("hf-mt5", "lightning-mnist", "lightning-slm"):
        assert warnings(loaded(samples / healthy)) == []
    assert warnings(loaded(samples / "hf-viz"))[0].startswith("Overfitting")
