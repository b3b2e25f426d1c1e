"""How the charts are looked at. All charts on the board share one view."""

from collections.abc import Iterable
from dataclasses import dataclass

from tx_tui.engine.logs.history import History
from tx_tui.engine.logs.series import Axis, Series

Window = tuple[float, float]

SMOOTHING = {"light": 0.012, "strong": 0.04, "off": 0.0}  # as a share of the chart's width
FEW_RUNS = 2  # a chart of more leaves out all that it can


@dataclass(frozen=True)
class ChartView:
    axis: Axis = "steps"
    log: bool = False
    smoothing: str = "light"
    zoom: Window | None = None
    cursor: float | None = None
    replay_step: int | None = None
    ascii_only: bool = False
    faint: frozenset[History] = frozenset()
    """The runs whose curves stay in the background."""
    best_first: tuple[History, ...] = ()
    """The runs in order of rank. Where curves cross, an earlier one covers a later one."""


def extent(all_series: Iterable[Series], axis: Axis) -> Window:
    """Returns the x range of all the series.

    It starts at zero, unless the log starts far from it.
    """
    known = [xs for series in all_series if (xs := series.along(axis)) is not None]
    low = min((float(xs[0]) for xs in known), default=0.0)
    high = max((float(xs[-1]) for xs in known), default=0.0)
    low = 0.0 if 0 < low <= high / 4 else low
    if low < high and axis == "steps":  # may be a fraction of an epoch
        return low, max(high, low + abs(low) * 1e-9)
    return low, max(high, low + max(1, abs(low) * 1e-9))


def zoomed(window: Window, whole: Window, factor: float, fixed: float) -> Window | None:
    """Zooms a window, keeping `fixed` in its place. Returns None when everything is in view."""
    low, high = window
    span = max((high - low) * factor, 4 if whole[1] - whole[0] > 4 else 0.01, abs(fixed) * 1e-9)
    start = fixed - (fixed - low) / (high - low) * span
    return moved((start, start + span), whole, 0)


def moved(window: Window, whole: Window, distance: float) -> Window | None:
    span = window[1] - window[0]
    if span >= (whole[1] - whole[0]) * (1 - 1e-9):
        return None
    start = min(max(window[0] + distance, whole[0]), whole[1] - span)
    return start, start + span
