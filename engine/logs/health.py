"""Short warnings, in plain words, about a run that is going wrong."""

import math
import time

import numpy as np

from tx_tui.engine.logs import trends
from tx_tui.engine.logs.history import History
from tx_tui.engine.logs.roles import (
    Role,
    is_grad_norm,
    is_step_time,
    is_whole_loss,
    with_role,
    words,
)
from tx_tui.engine.logs.trends import WINDOW, Curve
from tx_tui.engine.runs.status import Status

STALL_SECONDS = 60
_FAIR_STEPS = 100  # before which no model is expected to have learned
# Reinforcement learning and GANs chase a moving target, so their losses rise when all is well.
_REWARDS = {"reward", "rew", "rollout", "return", "episodic", "td"}
_RIVALS = {"policy", "actor", "critic", "d", "g", "disc", "discriminator", "generator", "gan"}
_RIVALS |= {"gen", "dis", "adv", "adversarial"}


def warnings(history: History, status: Status | None = None) -> list[str]:
    """The most urgent first. Another tool's log has no `status`."""
    train, val = _total_loss(history, "train loss"), _total_loss(history, "val loss")
    found = [_stall(train, status)]
    if history.caught_up:
        with np.errstate(all="ignore"):
            found += _learning(history, status, train, val)
            found.append(_slowing(history, train))
    return [text for text in [*found, *history.left_out] if text]


def _learning(
    history: History, status: Status | None, train: Curve | None, val: Curve | None
) -> list[str]:
    """A run that diverged has the other faults as well, but not as their cause."""
    is_judged = train is not None and not _has_moving_target(history)
    since, text = math.inf, ""
    if train and not math.isfinite(train.values[-1]):
        finite = np.flatnonzero(np.isfinite(train.values))
        first = finite[-1] + 1 if len(finite) else 0
        since = train.steps[first].item()
        kind = "NaN" if math.isnan(train.values[first]) else "infinite"
        text = f"Diverged: the loss is {kind} since {_at(history, since)}. Lower the learning rate."
    elif status and status.diverged:
        text = f"Diverged at step {status.step:,}. Go back with a lower learning rate."
    elif train and is_judged and (rise := trends.rise_of_loss(train)):
        since = rise.step
        text = (
            f"Diverging since {_at(history, since)}: loss {rise.before:.3g} to {rise.now:.3g}. "
            "Lower the learning rate."
        )
    gradient = _gradient(history, train, since, advise=not text) if train and is_judged else ""
    text = text or _no_better_than_frequencies(history, status)
    return [text or (_overfitting(history, train, val) if is_judged else ""), gradient]


def _at(history: History, step: float) -> str:
    return f"{history.step_name} {round(step, 4):,}"


def _longest(history: History, names: list[str]) -> Curve | None:
    series = max((history.series[name] for name in names), key=len, default=None)
    return Curve(series.steps, series.values, series.times) if series else None


def _total_loss(history: History, role: Role) -> Curve | None:
    """The whole loss where it is logged, else the sum of its parts."""
    names = sorted(with_role(history.series, role), key=len)
    names = [name for name in names if "test" not in words(name)] or names
    if whole := list(filter(is_whole_loss, names)):
        # Keras counts `batch_loss` in batches, and all else in epochs.
        return _longest(history, [name for name in whole if "epoch_loss" in name] or whole)
    # A VAE's KL term grows as its code comes into use.
    names = [name for name in names if {"kl", "kld"}.isdisjoint(words(name))] or names
    if (main := _longest(history, names)) is None:
        return None
    length = len(main.steps)
    alike = [history.series[name] for name in names if len(history.series[name]) == length]
    with np.errstate(all="ignore"):
        parts = [one.values for one in alike if one.steps[-1] == main.steps[-1]]
        return main._replace(values=np.sum(parts, axis=0)) if len(parts) > 1 else main


def _has_moving_target(history: History) -> bool:
    losses = with_role(history.series, "train loss")
    has_rivals = len(losses) > 1 and any(_RIVALS.intersection(words(name)) for name in losses)
    return has_rivals or any(_REWARDS.intersection(words(name)) for name in history.series)


def _stall(train: Curve | None, status: Status | None) -> str:
    if status is None or status.state not in ("preparing", "training") or not status.progressed_at:
        return ""
    times = train.times if train else None
    step_seconds = float(np.diff(times[-WINDOW:]).max(initial=0)) if times is not None else 0
    silent = time.time() - status.progressed_at
    if silent < max(STALL_SECONDS, 5 * step_seconds):
        return ""
    return f"Stalled: no progress for {silent / 60:.0f} min. Is the machine short of memory?"


def _slowing(history: History, train: Curve | None) -> str:
    """By a logged speed, else by a step's logged time, else by the clock."""
    speed = _longest(history, with_role(history.series, "speed"))
    timed = list(filter(is_step_time, history.series))
    if speed is None and (seconds := _longest(history, timed)):
        seconds = seconds.recent()
        is_total = (np.diff(seconds.values) >= 0).mean() > 0.95 if len(seconds.values) > 1 else True
        is_total = is_total and len(np.unique(seconds.values)) > len(seconds.values) / 2
        speed = None if is_total else seconds._replace(values=1 / seconds.values)
    if speed is None and train and (times := (recent := train.recent()).times) is not None:
        speed = Curve(recent.steps[1:], np.diff(recent.steps) / np.diff(times), times[1:])
    if speed is None or (fall := trends.fall_of_speed(speed)) is None:
        return ""
    share = 1 - fall.now / fall.before
    return f"Slower: the speed is down {share:.0%} since {_at(history, fall.step)}."


def _gradient(history: History, train: Curve, loss_rose: float, advise: bool) -> str:
    norm = _longest(history, list(filter(is_grad_norm, history.series)))
    rise = trends.rise_of_gradient(norm, train) if norm else None
    if rise is None or rise.step >= loss_rose:
        return ""
    end = ". The loss may follow." if advise else ", ahead of the loss."
    change = f"{rise.before:.3g} to {rise.now:.3g}"
    return f"Gradient norm rising since {_at(history, rise.step)}: {change}{end}"


def _no_better_than_frequencies(history: History, status: Status | None) -> str:
    val, reference = history.series.get("val/loss"), history.references.get("val/loss")
    if val is None or reference is None:
        return ""
    had_its_chance = val.steps[-1] >= max(_FAIR_STEPS, status.steps / 2 if status else 0)
    if had_its_chance and not (val.values < 0.99 * reference.value).any():
        return "No better than token frequencies yet. Train longer, or try another rate."
    return ""


def _overfitting(history: History, train: Curve | None, val: Curve | None) -> str:
    if train is None or val is None:
        return ""
    values = np.where(np.isfinite(val.values), val.values, np.inf)
    best = int(values.argmin())
    if best > len(values) - 3 or not math.isfinite(values[-1] + values[0]):
        return ""
    low, since = float(values[best]), val.steps[best].item()
    # The lowest of many noisy values is partly luck.
    bends = np.abs(np.diff(values[-5 * WINDOW :], 2))
    noise = trends.median(bends) if len(values) >= 8 else 0
    risen = values[-2:].min() > low + max(0.03 * max(abs(low), values[0] - low), 2.5 * noise)
    if (reach := min(len(values) // 10, WINDOW)) > 2:
        around = trends.median(values[max(best - reach, 0) : best + reach])
        risen &= trends.median(values[-reach:]) > around + noise
    if risen and train.level_at(math.inf) < train.level_at(since):
        return f"Overfitting: validation loss has risen since {_at(history, since)}."
    return ""
