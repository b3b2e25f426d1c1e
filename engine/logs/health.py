"""Warnings about a run that is going wrong, for screens, commands, reports and alerts alike."""

import math

import numpy as np
from numpy.typing import NDArray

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
from tx_tui.engine.runs.trouble import HealthWarning as HealthWarning
from tx_tui.engine.runs.trouble import stall

_BLOWN_UP = 3  # times the first loss
# In fp16 a few gradients overflow while the loss scale settles, most of all at the start.
_LOST_GRADIENTS, _LOST_FIRST_GRADIENTS = 5, 20
_FAIR_STEPS = 100  # before which no model is expected to have learned
# Reinforcement learning and GANs chase a moving target, so their losses rise when all is well.
_REWARDS = {"reward", "rew", "rollout", "return", "episodic", "td"}
_RIVALS = {"policy", "actor", "critic", "d", "g", "disc", "discriminator", "generator", "gan"}
_RIVALS |= {"gen", "dis", "adv", "adversarial"}


def warnings(history: History, status: Status | None = None) -> list[HealthWarning]:
    """Returns a run's warnings, most urgent first. Its status is read unless it is given."""
    if status is None and history.run:
        status = history.run.status()
    train, val = _total_loss(history, "train loss"), _total_loss(history, "val loss")
    found = [_stall(history, train, status)]
    if history.caught_up:
        with np.errstate(all="ignore"):
            found += _learning(history, status, train, val)
            found.append(_slowing(history, train))
    unread = [HealthWarning("unread", None, text) for text in history.left_out]
    return [*filter(None, found), *unread]


def has_diverged(history: History) -> bool:
    return any(warning.is_divergence for warning in warnings(history))


def _learning(
    history: History, status: Status | None, train: Curve | None, val: Curve | None
) -> list[HealthWarning | None]:
    """Warns of faults in learning. After a divergence the other faults are not worth naming."""
    norm = _longest(history, list(filter(is_grad_norm, history.series)))
    found = _not_finite(history, train, norm)
    if not found and status and status.diverged:
        text = f"Diverged at step {status.step:,}. Go back with a lower learning rate."
        found = HealthWarning("diverged", status.step, text)
    if train is None or _has_moving_target(history):
        return [found or _no_better_than_frequencies(history, status)]
    found = found or _rising(history, train) or _blown_up(train, val)
    gradient = _gradient(history, train, norm, found)
    found = found or _no_better_than_frequencies(history, status)
    return [found or _overfitting(history, train, val), gradient]


def _run_at_end(flags: NDArray[np.bool_]) -> int:
    """Counts how many of the last flags in a row are set."""
    return len(flags) if flags.all() else int(flags[::-1].argmin())


def _not_finite(history: History, train: Curve | None, norm: Curve | None) -> HealthWarning | None:
    def since(curve: Curve, count: int, what: str, state: str = "") -> HealthWarning:
        step = curve.steps[-count].item()
        state = state or ("NaN" if math.isnan(curve.values[-count]) else "infinite")
        text = f"Diverged: {what} is {state} since {_at(history, step)}. Lower the learning rate."
        return HealthWarning("diverged", step, text)

    if train and not math.isfinite(train.values[-1]):
        return since(train, _run_at_end(~np.isfinite(train.values)), "the loss")
    if norm and not math.isfinite(norm.values[-1]):
        lost = _run_at_end(~np.isfinite(norm.values))
        if lost >= (_LOST_GRADIENTS if lost < len(norm.values) else _LOST_FIRST_GRADIENTS):
            return since(norm, lost, "the gradient norm")
    # The Hugging Face Trainer logs a loss that is NaN as 0.
    if train and train.values[-1] == 0 and not _has_moving_target(history):
        zeros = _run_at_end(train.values == 0)
        before = train.values[:-zeros][-WINDOW:]
        if zeros >= 3 and len(before) and before.min() > 0.1:
            return since(train, zeros, "the loss", "exactly 0")
    return None


def _rising(history: History, train: Curve) -> HealthWarning | None:
    if (rise := trends.rise_of_loss(train)) is None:
        return None
    change = f"loss {rise.before:.3g} to {rise.now:.3g}"
    text = f"Diverging since {_at(history, rise.step)}: {change}. Lower the learning rate."
    return HealthWarning("diverging", rise.step, text)


def _blown_up(train: Curve, val: Curve | None) -> HealthWarning | None:
    """Finds a loss that blew up at once, and so has no low point from which a rise is seen."""
    if val is None or len(train.values) < 2:
        return None
    first = train.values[0]
    if val.steps[0] <= train.steps[0]:
        first = max(first, val.values[0])
    elif val.values[-1] < min(val.values[0], trends.WORST_GUESS):
        return None  # it learns, so its first loss was a running mean that began empty
    now = trends.median(train.values[-min(WINDOW, len(train.values) // 2) :])
    if not min(now, val.values[-1]) > _BLOWN_UP * first > 0:
        return None
    step = train.steps[(train.values > _BLOWN_UP * first).argmax()].item()
    return HealthWarning("diverged", step, "Diverged: the loss ends far above where it began.")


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


def _stall(history: History, train: Curve | None, status: Status | None) -> HealthWarning | None:
    if status is None:
        return None
    times = train.times if train else None
    step_seconds = float(np.diff(times[-WINDOW:]).max(initial=0)) if times is not None else 0
    has_pace = any(len(series) > 1 for series in history.series.values())
    return stall(history.run, status, step_seconds, has_pace)


def _slowing(history: History, train: Curve | None) -> HealthWarning | None:
    """Warns of a fall in speed, judged by a logged speed or step time, or else by the clock."""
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
        return None
    share = 1 - fall.now / fall.before
    text = f"Slower: the speed is down {share:.0%} since {_at(history, fall.step)}."
    return HealthWarning("slower", fall.step, text)


def _gradient(
    history: History, train: Curve, norm: Curve | None, divergence: HealthWarning | None
) -> HealthWarning | None:
    rise = trends.rise_of_gradient(norm, train) if norm else None
    if rise is None or (divergence and rise.step >= (divergence.step or 0)):
        return None
    end = ", ahead of the loss." if divergence else ". The loss may follow."
    change = f"{rise.before:.3g} to {rise.now:.3g}"
    text = f"Gradient norm rising since {_at(history, rise.step)}: {change}{end}"
    return HealthWarning("gradient", rise.step, text)


def _no_better_than_frequencies(history: History, status: Status | None) -> HealthWarning | None:
    val, reference = history.series.get("val/loss"), history.references.get("val/loss")
    if val is None or reference is None:
        return None
    had_its_chance = val.steps[-1] >= max(_FAIR_STEPS, status.steps / 2 if status else 0)
    if had_its_chance and not (val.values < 0.99 * reference.value).any():
        text = "No better than token frequencies yet. Train longer, or try another rate."
        return HealthWarning("not_learning", val.steps[-1].item(), text)
    return None


def _overfitting(history: History, train: Curve | None, val: Curve | None) -> HealthWarning | None:
    if train is None or val is None:
        return None
    values = np.where(np.isfinite(val.values), val.values, np.inf)
    best = int(values.argmin())
    if best > len(values) - 3 or not math.isfinite(values[-1] + values[0]):
        return None
    low, since = float(values[best]), val.steps[best].item()
    # The lowest of many noisy values is partly luck.
    bends = np.abs(np.diff(values[-5 * WINDOW :], 2))
    noise = trends.median(bends) if len(values) >= 8 else 0
    risen = values[-2:].min() > low + max(0.03 * max(abs(low), values[0] - low), 2.5 * noise)
    if (reach := min(len(values) // 10, WINDOW)) > 2:
        around = trends.median(values[max(best - reach, 0) : best + reach])
        risen &= trends.median(values[-reach:]) > around + noise
    if risen and train.level_at(math.inf) < train.level_at(since):
        text = f"Overfitting: validation loss has risen since {_at(history, since)}."
        return HealthWarning("overfitting", since, text)
    return None
