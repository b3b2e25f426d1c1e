"""Even masking: epochs that read the whole text, and in which the words take turns to be hidden."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tx_tui.corpora.tokenization.corpus import Sequences
from tx_tui.engine.backbones.base import Ids

Lots = NDArray[np.float64]
"""A number in [0, 1) for each word. The words whose number is below the masking rate are hidden."""

_ROUND = 3  # epochs in which each word's lot goes once round the circle
_SPACING = 0.35  # the least distance between the lots of two spaced neighbours
_UNSPACED_SHARE = 0.3  # of neighbours, for a question can have two masks side by side
_MOST_LOTS = 2**16  # a longer text repeats them


def spaced_lots(random: np.random.Generator, count: int) -> Lots:
    """Draws a uniform lot for each word.

    Most lots are far from the one before, so that a hidden word keeps its neighbours.
    """
    least = _SPACING * (random.random(count) >= _UNSPACED_SHARE)
    lots: Lots = (random.random() + random.uniform(least, 1 - least).cumsum()) % 1
    return lots


class MaskingEpochs:
    """Windows of `width` words from the word `first` on. An epoch cuts and orders them anew."""

    def __init__(self, text: Sequences, first: int, width: int, seed: int) -> None:
        self._offsets = text.offsets[first : len(text) - width + 1]  # of words that can start one
        self._first, self._width, self._seed = first, width, seed
        # Only `width` tokens of a window are read, and the first is cut short by up to as many.
        self.count = int(text.offsets[-1] - text.offsets[first]) // width + 2
        self._starts, self._lots = lru_cache(2)(self._draw_starts), lru_cache(2)(self._draw_lots)

    def windows(self, start: int, stop: int) -> Iterator[tuple[Ids, Lots]]:
        """Yields, by epoch, the first words and lots of the run's windows `start` to `stop`."""
        for epoch in range(start // self.count, -(-stop // self.count)):
            before = epoch * self.count
            starts = self._starts(epoch)[max(0, start - before) : stop - before]
            lots = self._lots(epoch // _ROUND)
            words = starts[:, None] + np.arange(self._width)
            yield starts, (lots[words % len(lots)] + epoch % _ROUND / _ROUND) % 1

    def _draw_starts(self, epoch: int) -> Ids:
        random = np.random.default_rng([self._seed, self._first, epoch, 1])
        cuts = self._width * random.permutation(self.count) - random.integers(self._width)
        words: Ids = np.searchsorted(self._offsets, self._offsets[0] + cuts)
        return self._first + np.minimum(words, len(self._offsets) - 1)

    def _draw_lots(self, round: int) -> Lots:
        random = np.random.default_rng([self._seed, self._first, round, 2])
        return spaced_lots(random, min(_MOST_LOTS, len(self._offsets) + self._width))
