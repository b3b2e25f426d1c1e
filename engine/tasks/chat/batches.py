"""Conversations as a batch: padded rows, or one row in which they share their beginnings."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tx_tui.corpora.tokenization.chat.conversations import ConversationSplit
from tx_tui.engine.backbones.base import Ids

_NODES_AT_A_TIME = 16  # kernels are chosen anew for each shape, so there should be few


class PrefixTree(NamedTuple):
    """All the rows' tokens in one row. What several rows begin with is there just once.

    A token keeps its position and sees only its own row's past, so its scores are unchanged.
    """

    ids: Ids  # [1, nodes]
    positions: Ids  # [1, nodes]
    sees: NDArray[np.bool_]  # [nodes, nodes]
    nodes: Ids  # [rows, length]: where each row's tokens went


@dataclass(frozen=True)
class ConversationBatch:
    ids: Ids  # [rows, length]; padding comes last, so no real token sees it
    scored: NDArray[np.bool_]  # the same shape
    lengths: Ids

    @classmethod
    def of(cls, split: ConversationSplit, indices: Ids, pad: int) -> Self:
        first = split.tokens.offsets[indices]
        lengths = split.tokens.offsets[indices + 1] - first
        places = first[:, None] + np.arange(lengths.max())
        real = np.arange(lengths.max()) < lengths[:, None]
        ids = np.where(real, split.tokens.ids.take(places, mode="clip"), pad).astype(np.int64)
        return cls(ids, real & (split.scored.ids.take(places, mode="clip") > 0), lengths)

    @property
    def rows(self) -> int:
        return len(self.ids)

    @property
    def tokens(self) -> int:
        return int(self.lengths.sum())

    @property
    def predictions(self) -> int:
        return int(self.scored.sum())

    @property
    def targets(self) -> Ids:
        return self.ids[self.scored]

    def take(self, rows: Ids) -> Self:
        width = self.lengths[rows].max()
        return type(self)(self.ids[rows, :width], self.scored[rows, :width], self.lengths[rows])

    def tree(self) -> PrefixTree:
        """Merges the rows into a prefix tree, without their last tokens, which predict nothing."""
        found: dict[tuple[int, int], int] = {}  # (the node before, id) -> node
        nodes = np.zeros_like(self.ids[:, :-1])
        for row, length in enumerate(self.lengths):
            node = -1
            for position, id in enumerate(self.ids[row, : length - 1].tolist()):
                nodes[row, position] = node = found.setdefault((node, id), len(found))
        size = len(found) + -len(found) % _NODES_AT_A_TIME
        ids, positions = np.zeros((2, 1, size), np.int64)
        sees = np.eye(size, dtype=bool)
        for (before, id), node in found.items():
            ids[0, node] = id
            if before >= 0:
                positions[0, node] = positions[0, before] + 1
                sees[node] |= sees[before]
        return PrefixTree(ids, positions, sees, nodes)

    def tree_size(self) -> int:
        """Returns a quick upper bound on the tree's size, from the start that all rows share."""
        shared = int((self.ids == self.ids[0]).all(axis=0).cumprod().sum())
        return self.tokens - (self.rows - 1) * min(shared, int(self.lengths.min()))

    def exact_answers(self, guesses: Ids, ends: frozenset[int]) -> NDArray[np.bool_]:
        """Tells for each answer whether greedy decoding would write just that, and then stop.

        It would if every token is the likeliest after those before, so one pass is enough.
        `guesses` has the likeliest token for each of `targets`.
        """
        starts = np.flatnonzero((self.scored & ~np.roll(self.scored, 1, axis=1))[self.scored])
        exact = []
        for truth, guessed in zip(
            np.split(self.targets, starts[1:]), np.split(guesses, starts[1:]), strict=True
        ):
            end = next((at for at, id in enumerate(truth) if id in ends), len(truth))
            stops = end == len(truth) or guessed[end] in ends
            exact.append(stops and np.array_equal(truth[:end], guessed[:end]))
        return np.array(exact)
