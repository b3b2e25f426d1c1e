"""Interpolated Kneser-Ney n-grams (Chen and Goodman 1998), of words or of letters.

A gram is one integer, with its symbols as digits. Sorted, those of one context lie side by side.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

DISCOUNT = 0.9

Grams = NDArray[np.int64]


class Counts(NamedTuple):
    grams: Grams
    """The distinct grams, sorted."""
    running: NDArray[np.int64]
    """The sum of the counts before each gram, and then the sum of all."""

    @classmethod
    def of(cls, grams: Grams) -> Self:
        distinct, counts = np.unique(grams, return_counts=True)
        return cls(distinct, np.append(0, counts.cumsum()))

    def between(self, first: Grams, stop: Grams) -> tuple[Grams, Grams]:
        """Returns how many distinct grams lie in each range, and the sum of their counts."""
        low, high = self.grams.searchsorted(first), self.grams.searchsorted(stop)
        return high - low, self.running[high] - self.running[low]


class _Removed(NamedTuple):
    counts: Counts
    gone: Counts
    """The grams of which no occurrence is left."""


class KneserNey:
    def __init__(self, base: int, tables: Sequence[Counts], removed: Sequence[_Removed] = ()):
        """`tables` go from single symbols up. All but the last count the symbols that precede."""
        self.base, self.tables, self._removed = base, tables, removed

    @classmethod
    def of(cls, grams: Grams, base: int, order: int) -> Self:
        tables: list[Counts] = []
        for shorter in reversed(range(order)):
            tables.insert(0, Counts.of(grams))
            grams = tables[0].grams % base**shorter
        return cls(base, tables)

    def without(self, grams: Grams) -> "KneserNey":
        """Returns the model as if these occurrences had never been counted.

        It shares the tables.
        """
        removed: list[_Removed] = []
        for shorter, table in reversed(list(enumerate(self.tables))):
            counts = Counts.of(grams)
            _, whole = table.between(counts.grams, counts.grams + 1)
            gone = counts.grams[whole == np.diff(counts.running)]
            removed.insert(0, _Removed(counts, Counts.of(gone)))
            grams = gone % self.base**shorter
        return KneserNey(self.base, self.tables, removed)

    def log_probs(self, contexts: Grams, symbols: Grams) -> NDArray[np.float64]:
        """The log probability of each symbol after its context."""
        p = np.array(1 / self.base)
        for length in range(len(self.tables)):
            start = contexts % self.base**length * self.base
            kinds, total = self._between(length, start, start + self.base)
            seen, own = self._between(length, start + symbols, start + symbols + 1)
            p = np.where(total, (own - DISCOUNT * (seen - kinds * p)) / total.clip(1), p)
        log_p: NDArray[np.float64] = np.log(p)
        return log_p

    def _between(self, length: int, first: Grams, stop: Grams) -> tuple[Grams, Grams]:
        kinds, total = self.tables[length].between(first, stop)
        if not self._removed:
            return kinds, total
        counts, gone = self._removed[length]
        return kinds - gone.between(first, stop)[0], total - counts.between(first, stop)[1]
