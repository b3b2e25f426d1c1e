"""The company that a word keeps, beyond its trigrams: how much likelier it is near other words."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tx_tui.engine.probes.library.index import BREAK, Ids
from tx_tui.engine.probes.library.kneser_ney import Counts
from tx_tui.engine.probes.library.library import Library

REACH = 12  # words on either side
FAR = tuple(d for d in range(-REACH, REACH + 1) if abs(d) > 2)  # beyond the trigrams

_MOST_OCCURRENCES = 5000  # of a commoner word, evenly spread ones stand for all


class _Distances(NamedTuple):
    offsets: tuple[int, ...]
    smoothing: float
    """Added to both the count and the expected count, so that small ones say little."""


_FAR = _Distances(FAR, 3.0)
_EXACT = {d: _Distances((-d,), 0.5) for d in (-4, -3, -2, 2, 3, 4)}


class Company:
    """Sums of pointwise mutual information.

    `context` has the ids of `REACH` words before a place, then any id, then `REACH` after it.
    """

    def __init__(self, library: Library) -> None:
        self._library, self._size = library, int(library.counts.sum())
        self._counted: dict[tuple[int, _Distances], Counts] = {}

    def skip_grams(self, context: Ids, words: Ids) -> NDArray[np.float64]:
        """With the words two to four places away, each at just that distance."""
        lifts = (self._lift(int(context[REACH + d]), each, words) for d, each in _EXACT.items())
        return sum(lifts, np.zeros(len(words)))

    def topic(self, context: Ids, words: Ids) -> NDArray[np.float64]:
        """With the words three or more places away, at any such distance."""
        others = context[np.add(REACH, FAR)].tolist()
        return sum((self._lift(other, _FAR, words) for other in others), np.zeros(len(words)))

    def _lift(self, other: int, distances: _Distances, words: Ids) -> NDArray[np.float64]:
        if (other, distances) not in self._counted:
            self._counted[other, distances] = Counts.of(self._near(other, distances.offsets))
        near, smoothing = self._counted[other, distances], distances.smoothing
        _, seen = near.between(words.astype(np.int64), words.astype(np.int64) + 1)
        expected = near.running[-1] * self._library.counts[words] / self._size
        return np.asarray(np.log((seen + smoothing) / (expected + smoothing)))

    def _near(self, word: int, offsets: tuple[int, ...]) -> NDArray[np.int64]:
        """The attested words at these offsets from where `word` is attested."""
        library, index = self._library, self._library.index
        own = index.occurrences(word, word + (word != BREAK))
        own = own[:: len(own) // _MOST_OCCURRENCES + 1]
        own = own[library.counted(own) & (index.attested[own] != BREAK)]
        places = np.add.outer(own, offsets).ravel().clip(0, len(index.text) - 1)
        found = index.attested[places[library.counted(places)]]
        return np.asarray(found[found != BREAK], np.int64)
