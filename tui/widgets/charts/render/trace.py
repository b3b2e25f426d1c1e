"""A series of any length, reduced to what a chart of some width can show."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tx_tui.engine.logs.source import Floats, Integers

_HUGE = 1e300  # differences and sums of larger numbers overflow
_SMOOTHED_FROM = 40  # points; fewer are each worth seeing


@dataclass(frozen=True)
class Trace:
    """A curve with one entry for each column that has points.

    On a log scale it holds logarithms.
    """

    columns: Integers
    lows: Floats
    highs: Floats
    means: Floats
    counts: Integers
    """The points in each column. It is 0 where the curve only crosses the chart's edge."""
    unplottable: dict[str, Integers]
    """The columns that hold a value that is `nan`, or `above` or `below` any scale."""

    def outline(self) -> tuple[Integers, Floats]:
        """A line through each column's lowest and highest value, so that no spike is lost."""
        rising = np.diff(self.means, append=self.means[-1:]) > 0
        # In a band of noise the line goes up one column and down the next, which halves the dots.
        overlap = np.minimum(self.highs[1:], self.highs[:-1]) > np.maximum(
            self.lows[1:], self.lows[:-1]
        )
        rising[1:] = np.where(overlap, self.columns[1:] % 2 == 0, rising[1:])
        pairs = np.where(rising, [self.lows, self.highs], [self.highs, self.lows])
        return self.columns.repeat(2), pairs.T.ravel()

    def smoothed(self, radius: float) -> Floats | None:
        """A local straight-line fit, which unlike a moving average neither lags nor bends ends."""
        if not radius or self.counts.sum() < _SMOOTHED_FROM or len(self.columns) < 3:
            return None
        radius = max(radius, 2.5 * (self.columns[-1] - self.columns[0]) / self.counts.sum())
        gaps = self.columns[None, :] - self.columns[:, None]  # (columns, neighbours)
        weights = np.exp(-0.5 * (gaps / radius) ** 2) * np.maximum(self.counts, 1e-3)
        weights /= weights.sum(1, keepdims=True)
        centre = (weights * gaps).sum(1)
        spread = gaps - centre[:, None]
        slope = (weights * spread * self.means).sum(1) / ((weights * spread**2).sum(1) + 1e-3)
        fitted = (weights * self.means).sum(1) - slope * centre
        clipped: Floats = np.clip(fitted, self.lows.min(), self.highs.max())
        return clipped


def search(xs: Floats | Integers, places: Floats | float) -> Integers:
    """Finds the first index at or past each place. It matches types, or numpy would copy `xs`."""
    wanted = np.ceil(places).astype(np.int64) if xs.dtype == np.int64 else places
    return np.asarray(np.searchsorted(xs, wanted), np.int64)


def nearest(xs: Floats | Integers, x: float) -> int:
    after = min(int(search(xs, x)), len(xs) - 1)
    return after - 1 if after and x - xs[after - 1] < xs[after] - x else after


def reduce(
    xs: Floats | Integers, values: Floats, window: tuple[float, float], width: int, log: bool
) -> Trace:
    """Reduces points to `width` columns, the first and last centred on the window's ends."""
    low, high = window
    edges = np.clip(low + (np.arange(width + 1) - 0.5) * (high - low) / (width - 1), low, high)
    edges[-1] = np.nextafter(high, np.inf)
    first, last = search(xs, edges[[0, -1]])
    around = slice(max(first - 1, 0), last + 1)
    xs, values = xs[around], values[around]

    def columns_with(flags: NDArray[np.bool_]) -> Integers:
        return np.flatnonzero(np.diff(search(xs[flags], edges)))

    floor = 1 / _HUGE if log else -_HUGE
    plottable = (values >= floor) & (values <= _HUGE)
    unplottable = {}
    if not plottable.all():
        unplottable = {
            "below": columns_with(values < floor),
            "above": columns_with(values > _HUGE),
            "nan": columns_with(np.isnan(values)),
        }
        xs, values = xs[plottable], values[plottable]

    bounds = search(xs, edges)
    columns = np.flatnonzero(np.diff(bounds))
    counts, inside, starts = np.diff(bounds)[columns], values[: bounds[-1]], bounds[columns]
    levels = np.array(  # (3, columns)
        [
            np.minimum.reduceat(inside, starts),
            np.maximum.reduceat(inside, starts),
            np.add.reduceat(inside, starts) / counts,
        ]
    )
    scale = np.log10 if log else np.asarray
    levels = scale(levels)
    for column, x, index in ((0, low, bounds[0]), (width - 1, high, bounds[-1])):
        if 0 < index < len(xs) and column not in columns:
            pair = slice(index - 1, index + 1)
            crossing = np.interp(x, xs[pair], scale(values[pair]))
            place = len(columns) if column else 0
            columns, counts = np.insert(columns, place, column), np.insert(counts, place, 0)
            levels = np.insert(levels, place, crossing, axis=1)
    return Trace(columns, levels[0], levels[1], levels[2], counts, unplottable)
