"""Lasting changes in a noisy curve, and where they began."""

import math
from typing import NamedTuple

import numpy as np

from tx_tui.engine.logs.source import Floats, Steps

WINDOW = 20  # points whose median stands for a curve at some moment
_RECENT = 20_000  # points in which a change of speed or gradient norm is looked for
WORST_GUESS = 20  # nats: more than an untrained model's loss, whatever its vocabulary
_LASTING = 10  # points, and seconds where they are known


class Curve(NamedTuple):
    steps: Steps
    values: Floats
    times: Floats | None = None

    def recent(self) -> "Curve":
        """Returns the curve's last finite points."""
        start = max(len(self.values) - _RECENT, 0)
        kept = start + np.flatnonzero(np.isfinite(self.values[start:]))
        times = None if self.times is None else self.times[kept]
        return Curve(self.steps[kept], self.values[kept], times)

    def level_at(self, step: float) -> float:
        end = max(int(np.searchsorted(self.steps, step, "right")), 1)
        return median(self.values[max(end - WINDOW, 0) : end])


class Shift(NamedTuple):
    step: float
    before: float
    now: float


def median(values: Floats) -> float:
    finite = np.sort(values[np.isfinite(values)])
    return float(finite[len(finite) // 2]) if len(finite) else math.nan


def _levels(values: Floats, window: int) -> dict[int, float]:
    """Medians along a curve, by the place where each one's window starts."""
    starts = np.linspace(0, len(values) - window, 20).astype(int).tolist()
    return {start: median(values[start : start + window]) for start in starts}


def _onset(values: Floats, level: float) -> int:
    """The place that best divides values below `level` from later ones above it."""
    balance = np.cumsum(np.where(values <= level, -1, 1))
    return min(len(values) - int(np.r_[0, balance][::-1].argmin()), len(values) - 1)


def _is_running_sum(values: Floats) -> bool:
    """Whether values are a running sum of a falling loss: they nearly always grow, by ever less."""
    gains = np.diff(values)
    half = len(gains) // 2
    return bool((gains > 0).mean() > 0.9) and median(gains[half:]) < median(gains[:half])


def rise_of_loss(loss: Curve) -> Shift | None:
    values = loss.values
    if len(values) < WINDOW or _is_running_sum(values):
        return None
    levels = _levels(values, min(WINDOW, len(values) // 2))
    first, now = float(values[0]), levels[max(levels)]
    if not first or (first < levels[0] and now < WORST_GUESS):
        first = levels[0]  # it may be a running mean that began empty
    known = [(level, at) for at, level in [(0, first), *levels.items()] if math.isfinite(level)]
    low, start = min(known, default=(math.nan, 0))
    with np.errstate(over="ignore", invalid="ignore"):
        noise = median(np.abs(np.diff(values[-10 * WINDOW :])))
    if values[-WINDOW:].min() > 100 * first > 0:
        noise = 0  # a loss that blew up scatters by as much as it rose
    # A small loss jumps about by many times its size, so half of all progress must be undone.
    margin = max(0.3 * abs(low), 0.5 * (first - low), 4 * noise)
    if not now > low + margin:
        return None
    onset = start + _onset(values[start:], low + max(0.1 * abs(low), 0.1 * (first - low), noise))
    return Shift(loss.steps[onset].item(), low, now)


def fall_of_speed(speed: Curve) -> Shift | None:
    steps, values, times = speed.recent()
    if len(values) < 2 * _LASTING:
        return None
    best = max(_levels(values, max(_LASTING, len(values) // 10)).values())
    now = median(values[-_LASTING:])
    if not 0 < now < 0.7 * best:
        return None
    onset = _onset(-values, -(best + now) / 2)
    if min(onset, len(values) - onset) < _LASTING:
        return None
    if times is not None and min(times[onset] - times[0], times[-1] - times[onset]) < _LASTING:
        return None
    fast, slow = values[:onset], values[onset:]
    is_clear = np.quantile(slow, 0.9) < np.quantile(fast, 0.25)  # and not its usual scatter
    if is_clear and now < 0.7 * median(fast):
        return Shift(steps[onset].item(), median(fast), now)
    return None


def rise_of_gradient(norm: Curve, loss: Curve) -> Shift | None:
    steps, values, _ = norm.recent()
    if len(values) < 3 * _LASTING:
        return None
    now = median(values[-_LASTING:])
    usual = median(values[: max(len(values) // 2, 2 * _LASTING)])
    if not now > 3 * usual > 0:
        return None
    onset = _onset(values, 1.3 * usual)
    if onset < 2 * _LASTING or len(values) - onset < _LASTING:
        return None
    earlier, step = values[:onset], steps[onset].item()
    if now < max(3 * median(earlier), 1.5 * np.quantile(earlier[onset // 5 :], 0.95)):
        return None
    # It rises too when a model leaves a plateau, but then the loss falls faster than it did.
    then, end = loss.level_at(step), loss.steps[-1].item()
    gain, gain_before = then - loss.level_at(end), loss.level_at(2 * step - end) - then
    if gain > max(0.02 * abs(then), gain_before):
        return None
    return Shift(step, median(earlier), now)
