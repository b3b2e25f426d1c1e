"""One metric's points, in the order of their steps."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tx_tui.engine.logs.source import Floats, Points, Steps

Axis = Literal["steps", "tokens", "time"]


class Series:
    """Columns that grow in place. Steps, tokens and times never fall, so they can be searched."""

    def __init__(self) -> None:
        self._columns: dict[str, NDArray[Any]] = {}
        self._length = 0

    def __len__(self) -> int:
        return self._length

    @property
    def steps(self) -> Steps:
        return self._columns["steps"][: self._length]

    @property
    def values(self) -> Floats:
        return self._columns["values"][: self._length]

    @property
    def tokens(self) -> Floats | None:
        return self._optional("tokens")

    @property
    def times(self) -> Floats | None:
        return self._optional("times")

    def along(self, axis: Axis) -> Steps | None:
        return self.steps if axis == "steps" else self.tokens if axis == "tokens" else self.times

    def extend(self, points: Points) -> None:
        start, end = self._length, self._length + len(points.steps)
        new = {"steps": points.steps, "values": points.values}
        for key, axis in (("tokens", points.tokens), ("times", points.times)):
            if axis is not None or key in self._columns:
                known = np.zeros(end - start) if axis is None else axis
                new[key] = np.where(np.isfinite(known), known, 0)
        for key, column in new.items():
            kind = np.result_type(column, self._columns.get(key, column))
            if len(self._columns.get(key, ())) < end or kind != self._columns[key].dtype:
                # Zeros that are never touched take no memory.
                grown = np.zeros(2 * end, kind)
                grown[:start] = self._columns[key][:start] if key in self._columns else 0
                self._columns[key] = grown
            self._columns[key][start:end] = column
        self._length = end
        self._tidy(int(np.searchsorted(self.steps[:start], points.steps.min(), "right")))

    def cut_after(self, step: int) -> None:
        self._length = int(np.searchsorted(self.steps, step, "right"))

    def drop(self, steps: Steps) -> None:
        kept = ~np.isin(self.steps, steps)
        length = int(kept.sum())
        for column in self._columns.values():
            column[:length] = column[: self._length][kept]
        self._length = length

    def _optional(self, key: str) -> Floats | None:
        column = self._columns.get(key)
        return None if column is None else column[: self._length]

    def _tidy(self, first_changed: int) -> None:
        """Sort by step, and keep one of a point that is logged twice in a row."""
        start = max(first_changed - 1, 0)
        steps, values = self.steps[start:], self.values[start:]
        if (steps[1:] <= steps[:-1]).any():
            order = np.argsort(steps, kind="stable")
            steps, bits = steps[order], values[order].view(np.int64)  # by bits, NaN equals NaN
            order = order[np.r_[True, (steps[1:] != steps[:-1]) | (bits[1:] != bits[:-1])]]
            self._length = start + len(order)
            for column in self._columns.values():
                column[start : self._length] = column[start:][order]
        for axis in (self.tokens, self.times):
            if axis is not None:
                np.maximum.accumulate(axis[start:], out=axis[start:])
