"""Short warnings, in plain words, about a run that is going wrong."""

import math
import time

import numpy as np

from tx_tui.engine.logs.history import History
from tx_tui.engine.logs.roles import Role, with_role
from tx_tui.engine.logs.series import Series
from tx_tui.engine.logs.source import Floats
from tx_tui.engine.runs.status import Status

STALL_SECONDS = 60
_WINDOW = 20  # points whose median stands for the loss at some moment
_FAIR_STEPS = 100  # before which no model is expected to have learned


def warnings(history: History, status: Status | None = None) -> list[str]:
    """The most urgent first. Another tool's log has no `status`."""
    train, val = _main_loss(history, "train loss"), _main_loss(history, "val loss")
    found = [_stall(train, status)]
    if history.caught_up:
        # A run that diverged has the other two faults as well, but not as their cause.
        found.append(
            _divergence(train, status)
            or _no_better_than_frequencies(history, status)
            or _overfitting(train, val)
        )
    return [text for text in [*found, history.damage] if text]


def _main_loss(history: History, role: Role) -> Series | None:
    names = sorted(with_role(history.series, role), key=len)
    return max((history.series[name] for name in names), key=len, default=None)


def _median(values: Floats) -> float:
    finite = np.sort(values[np.isfinite(values)])
    return float(finite[len(finite) // 2]) if len(finite) else math.nan


def _stall(train: Series | None, status: Status | None) -> str:
    if status is None or status.state not in ("preparing", "training") or not status.progressed_at:
        return ""
    times = train.times if train else None
    step_seconds = float(np.diff(times[-_WINDOW:]).max(initial=0)) if times is not None else 0
    silent = time.time() - status.progressed_at
    if silent < max(STALL_SECONDS, 5 * step_seconds):
        return ""
    return f"Stalled: no progress for {silent / 60:.0f} min. Is the machine short of memory?"


def _divergence(train: Series | None, status: Status | None) -> str:
    if (status and status.diverged) or (train and not math.isfinite(train.values[-1])):
        return "Diverged: the loss is not a number. Go back with a lower learning rate."
    if train is None or len(train) < _WINDOW:
        return ""
    values = train.values
    window = min(_WINDOW, len(values) // 2)
    starts = np.linspace(0, len(values) - window, 20).astype(int)
    levels = [_median(values[start : start + window]) for start in starts]
    first, now = float(values[0]), levels[-1]
    low = min(filter(math.isfinite, [first, *levels]))
    with np.errstate(over="ignore", invalid="ignore"):
        noise = _median(np.abs(np.diff(values[-10 * _WINDOW :])))
    # A small loss jumps about by many times its size, so half of all progress must be undone.
    margin = max(0.3 * abs(low), 0.5 * (first - low), 4 * noise)
    if now > low + margin:
        return f"Diverging: the loss rose from {low:.3g} to {now:.3g}. Lower the learning rate."
    return ""


def _no_better_than_frequencies(history: History, status: Status | None) -> str:
    val, reference = history.series.get("val/loss"), history.references.get("val/loss")
    if val is None or reference is None:
        return ""
    had_its_chance = val.steps[-1] >= max(_FAIR_STEPS, status.steps / 2 if status else 0)
    if had_its_chance and not (val.values < 0.99 * reference.value).any():
        return "No better than word frequencies yet. Train longer, or try another rate."
    return ""


def _overfitting(train: Series | None, val: Series | None) -> str:
    if train is None or val is None:
        return ""
    values = np.where(np.isfinite(val.values), val.values, np.inf)
    best = int(values.argmin())
    if best > len(values) - 3 or not math.isfinite(values[-1] + values[0]):
        return ""
    low = float(values[best])
    risen = values[-2:].min() > low + 0.03 * max(abs(low), float(values[0]) - low)
    then = int(np.searchsorted(train.steps, val.steps[best], "right"))
    earlier = _median(train.values[max(then - _WINDOW, 0) : max(then, 1)])
    if risen and _median(train.values[-_WINDOW:]) < earlier:
        return f"Overfitting: validation loss has risen since step {val.steps[best]:,}."
    return ""
