import math
import time
from dataclasses import replace

import numpy as np
import pytest

from tests.engine.logs.made_up import history_of, loaded, points
from tx_tui.engine.logs.health import HealthWarning, warnings
from tx_tui.engine.runs.events import Reference
from tx_tui.engine.runs.status import Status

STEPS = np.arange(1, 1001)
FALLING = 4 + 4 * np.exp(-STEPS / 200)
FREQUENCIES = Reference(0, "val/loss", 7.0, "token frequencies")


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
        "a first value of 0": np.r_[0, FALLING[1:]],
        "a first value divided by the interval": np.r_[0.08, FALLING[1:]],
        "summed over each epoch": np.cumsum(FALLING.reshape(-1, 100), axis=1).ravel(),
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
        np.r_[6.5, np.geomspace(20000, 3000, 60) * np.tile([0.7, 1.3], 30)],
    ],
)
def test_divergence(train):
    (warning,) = said(train)
    assert warning.is_divergence


@pytest.mark.parametrize(
    ("rising", "other"), [("gen_loss", "dis_loss"), ("kl_loss", "recon_loss"), ("td_loss", "q")]
)
def test_some_losses_rise_when_all_is_well(rising, other):
    assert warnings(history_of(points(rising, STEPS / 10), points(other, FALLING))) == []


def test_a_run_that_was_halted_before_its_nan_was_logged():
    assert said(FALLING, state="failed", diverged=True)[0].kind == "diverged"


def test_overfitting_needs_a_lasting_rise_while_training_loss_falls():
    assert said(FALLING, [9, 6, 5, 5.3, 5.6]) == [
        HealthWarning("overfitting", 200, "Overfitting: validation loss has risen since step 200.")
    ]
    assert said(FALLING, [9, 6, 5, 5.1, 5.6]) == []
    assert said(np.full(1000, 5), [9, 6, 5, 5.3, 5.6]) == []


def test_word_frequencies_are_only_held_against_a_run_that_had_its_chance():
    assert said(FALLING, [9, 8, 7.4]) == []
    assert "token frequencies" in said(FALLING, [9, 8, 7.4, 7.3, 7.2, 7.1])[0].text


@pytest.mark.parametrize(
    ("state", "silent", "stalled"),
    [("training", 300, True), ("training", 5, False), ("paused", 300, False)],
)
def test_a_stall(state, silent, stalled):
    found = said(FALLING, state=state, progressed_at=time.time() - silent)
    assert [one.text[:30] for one in found] == ["Stalled: no progress for 5 min"] * stalled


def test_real_logs(samples):
    for healthy in ("hf-mt5", "lightning-mnist", "lightning-slm"):
        assert warnings(loaded(samples / healthy)) == []
    assert warnings(loaded(samples / "hf-viz"))[0].kind == "overfitting"


def of(**curves):
    return warnings(history_of(*(points(name, values) for name, values in curves.items())))


def noisy(size, seed=0):
    return np.exp(size * np.random.default_rng(seed).normal(size=1000))


def test_divergence_says_since_when():
    assert "since step 1,001" in of(loss=np.r_[FALLING, np.full(30, 7.5)])[0].text
    assert "NaN since step 1,001" in of(loss=np.r_[FALLING, math.nan, math.nan])[0].text


def test_a_nan_that_never_reaches_the_logged_loss():
    lost = np.where(STEPS < 901, 1, math.nan)
    zeros = np.where(STEPS < 901, FALLING, 0)
    for found in (of(loss=FALLING[:900], grad_norm=lost), of(loss=zeros)):
        assert [(one.kind, one.step) for one in found] == [("diverged", 901)]
    assert of(loss=FALLING[:8], grad_norm=np.full(8, math.inf)) == []  # the loss scale settles
    assert of(loss=FALLING[:902], grad_norm=lost[:902]) == []
    assert of(loss=np.round(3 * np.exp(-STEPS / 50), 4)) == []  # learned by heart


def test_a_short_run_that_blew_up_at_once():
    assert [(one.kind, one.step) for one in said([2.5, 30, 14, 12], [2.6, 12])] == [("diverged", 2)]


def test_the_total_loss_is_judged_and_not_a_part():
    rising, nan = 1 + STEPS / 1000, np.r_[FALLING[:-1], math.nan]
    assert of(loss_a=rising, loss_b=FALLING) == of(loss_a=rising, total_loss=FALLING) == []
    assert of(loss_a=FALLING, total_loss=nan)[0].kind == "diverged"
    assert of(loss_a=FALLING, loss_box=nan)[0].kind == "diverged"
    assert of(loss=FALLING, valLoss=rising)[0].kind == "overfitting"


def test_a_moving_target_lets_a_loss_rise():
    assert of(loss=STEPS, ep_rew_mean=STEPS) == of(d_loss=FALLING, g_loss=STEPS) == []
    assert of(loss=STEPS)[0].kind == "diverging"


def test_a_fall_of_speed_by_a_rate_a_step_time_or_the_clock():
    speed = np.where(STEPS < 601, 100, 50)
    expected = [HealthWarning("slower", 601, "Slower: the speed is down 50% since step 601.")]
    assert of(loss=FALLING, tokens_per_sec=speed) == of(loss=FALLING, time=1 / speed) == expected
    timed = replace(points("loss", FALLING), times=np.cumsum(100 / speed))
    assert warnings(history_of(timed)) == expected


def test_a_gradient_norm_that_rises_ahead_of_the_loss():
    norm = np.where(STEPS < 801, 1, 6) * noisy(0.05)
    (warning,) = of(loss=FALLING, grad_norm=norm)
    assert (warning.kind, warning.step) == ("gradient", 801)
    first, second = of(loss=np.where(STEPS < 901, FALLING, 9), grad_norm=norm)
    assert (first.kind, first.step, second.step) == ("diverging", 901, 801)
    assert of(loss=np.where(STEPS < 801, 3, 1), grad_norm=norm) == []  # it left a plateau


@pytest.mark.parametrize("seed", range(3))
def test_healthy_speeds_norms_and_validations_raise_none_at_any_moment(seed):
    curves = {
        "loss": FALLING,
        "val_loss": FALLING * noisy(0.03, seed),
        "tokens_per_sec": np.where(STEPS % 100 < 4, 5, 100) * noisy(0.2, seed),
        "grad_norm": np.where(STEPS % 97, 1 + STEPS / 700, 50) * noisy(0.4, seed),
    }
    for end in range(10, 1001, 10):
        assert of(**{name: values[:end] for name, values in curves.items()}) == [], end
