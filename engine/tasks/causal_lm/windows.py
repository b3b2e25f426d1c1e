"""Windows of a stream of tokens, in which each token is the target of the one before."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tx_tui.engine.backbones.base import Ids
from tx_tui.engine.models.output import IGNORED

Stream = NDArray[np.integer]


@dataclass(frozen=True)
class Windows:
    ids: Ids  # [rows, length]
    targets: Ids  # the same, one token on
    characters: Ids  # [rows]: how many the targets spell

    @classmethod
    def at(cls, stream: Stream, starts: Ids, length: int, characters: Ids) -> Self:
        """Cuts a window at each of `starts`. Targets past the end of the stream are ignored.

        `characters` has the number of characters in each token.
        """
        places = starts[:, None] + np.arange(length + 1)
        tokens = stream.take(places, mode="clip").astype(np.int64)
        inside = places[:, 1:] < len(stream)
        targets = np.where(inside, tokens[:, 1:], IGNORED)
        return cls(tokens[:, :-1].copy(), targets, (characters[tokens[:, 1:]] * inside).sum(axis=1))

    @property
    def rows(self) -> int:
        return len(self.ids)

    @property
    def tokens(self) -> int:
        return int(np.count_nonzero(self.targets != IGNORED))

    @property
    def predictions(self) -> int:
        """Counts characters, not tokens, so that the loss compares across vocabularies."""
        return int(self.characters.sum())

    def take(self, rows: Ids) -> Self:
        return type(self)(self.ids[rows], self.targets[rows], self.characters[rows])


def training_starts(size: int, length: int, rows: int, seed: int, step: int) -> Ids:
    """Returns where a step's windows start in a stream of `size` tokens.

    Each epoch reads the stream once, cut at other places and in another order.
    """
    count = max(1, size // length - 1)
    turns = (divmod(index, count) for index in range((step - 1) * rows, step * rows))
    return np.array([_epoch(size, length, count, seed, epoch)[at] for epoch, at in turns])


@lru_cache(2)
def _epoch(size: int, length: int, count: int, seed: int, epoch: int) -> Ids:
    random = np.random.default_rng([seed, epoch])
    return random.integers(size - count * length) + length * random.permutation(count)


def held_out_starts(size: int, length: int, limit: int | None) -> Ids:
    """Returns the starts of windows end to end, or of an even sample of about `limit` tokens."""
    starts = np.arange(0, max(1, size - 1), length)
    count = min(len(starts), max(1, (limit or 2 * size) // length))
    return starts[np.arange(count) * len(starts) // count]
