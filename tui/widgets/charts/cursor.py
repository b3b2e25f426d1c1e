"""Where the cursor lands. It only ever stands on a point, so that what it shows was logged."""

from collections.abc import Sequence

import numpy as np

from tx_tui.engine.logs.series import Axis
from tx_tui.engine.logs.source import Floats
from tx_tui.tui.widgets.charts.render.panels import ChartCurve
from tx_tui.tui.widgets.charts.render.trace import nearest, search


def next_point(curves: Sequence[ChartCurve], axis: Axis, x: float, direction: int) -> float:
    """Returns the x of the next point in a direction, or `x` itself if there is none."""
    found = []
    for curve in curves:
        if (xs := curve.series.along(axis)) is not None:
            after = int(search(xs, np.nextafter(x, np.inf)))
            index = after if direction > 0 else int(search(xs, x)) - 1
            found += [float(xs[index])] if 0 <= index < len(xs) else []
    return min(found, key=lambda other: abs(other - x), default=x)


def snap_to_point(curves: Sequence[ChartCurve], axis: Axis, x: float, reach: float) -> float:
    """What is most worth reading within `reach` of `x`; failing that, the nearest point.

    A column can hold thousands of points. A spike or a NaN comes first, then a mark, and then a
    point of the sparsest curve, such as a validation.
    """
    choices: list[tuple[float, float, float]] = []  # (rank, distance, place)
    for curve in curves:
        series = curve.series
        if (xs := series.along(axis)) is None:
            continue
        start, stop = search(xs, np.array([x - reach, x + reach])).tolist()
        index = nearest(xs, x)
        ranked = [(len(xs) if start <= index < stop else np.inf, index)]
        if (odd := _outlier(series.values[start:stop])) is not None:
            ranked.append((-2, start + odd))
        marked = (nearest(series.steps, mark.step) for mark in curve.history.marks)
        if len(xs) > len(curve.history.marks):
            ranked += [(-1, at) for at in marked if start <= at < stop]
        choices += [(rank, abs(float(xs[at]) - x), float(xs[at])) for rank, at in ranked]
    return min(choices)[2] if choices else x


def _outlier(values: Floats) -> int | None:
    if not (finite := np.isfinite(values)).all():
        return int(finite.argmin())
    if len(values) < 4:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        distances = np.abs(values - np.median(values))
        return int(distances.argmax()) if distances.max() > 12 * np.median(distances) else None
