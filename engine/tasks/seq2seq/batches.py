"""Sentence pairs, padded into batches."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from tx_tui.corpora.tokenization.corpus import PairSplit, Sequences
from tx_tui.corpora.tokenization.tokenizer import SpecialIds
from tx_tui.engine.backbones.base import Backbone, Frame, Ids


@dataclass(frozen=True)
class Pairs:
    """A batch of sentence pairs. Each row of either side ends with EOS, then padding."""

    source: Ids
    target: Ids
    special: SpecialIds

    @classmethod
    def of(cls, split: PairSplit, indices: Ids, backbone: Backbone) -> Self:
        special = backbone.tokenizer.special
        source = _framed(split.source, indices, backbone.frame, special.pad)
        target = _framed(split.target, indices, backbone.target_frame, special.pad)
        return cls(source, target, special)

    @property
    def decoder_input(self) -> Ids:
        """The target, one step late: each position must predict the token that follows it."""
        shifted = np.pad(self.target[:, :-1], [(0, 0), (1, 0)], constant_values=self.special.bos)
        return np.where(self.target == self.special.pad, self.special.pad, shifted)

    @property
    def rows(self) -> int:
        return len(self.source)

    @property
    def tokens(self) -> int:
        return int(np.count_nonzero(self.target != self.special.pad))

    @property
    def predictions(self) -> int:
        return self.tokens

    def take(self, rows: Ids) -> Self:
        sides = self.source[rows], self.target[rows]
        # Unlike indexing, `compress` keeps rows contiguous, which CUDA's fused attention needs.
        source, target = (
            side.compress((side != self.special.pad).any(axis=0), axis=1) for side in sides
        )
        return type(self)(source, target, self.special)

    def padded_to(self, rows: int, length: int) -> Self:
        """Pads the batch.

        A new row has no target, and repeats the last source, as attention needs a key.
        """
        source, target = np.full((2, rows, length), self.special.pad, np.int64)
        source[: self.rows, : self.source.shape[1]] = self.source
        source[self.rows :] = source[self.rows - 1]
        target[: self.rows, : self.target.shape[1]] = self.target
        return type(self)(source, target, self.special)


def _framed(sequences: Sequences, indices: Ids, frame: Frame, pad: int) -> Ids:
    first = sequences.offsets[indices]
    lengths = sequences.offsets[indices + 1] - first
    ids = sequences.ids.take(first[:, None] + np.arange(lengths.max()), mode="clip")
    return frame.around(ids, lengths, pad)


def cut_by_tokens(lengths: Ids, most_rows: int, most_tokens: int) -> list[int]:
    """Where to cut rising `lengths`, so that each batch, padded, has at most `most_tokens`."""
    cuts = [0]
    while cuts[-1] < len(lengths):
        following = lengths[cuts[-1] : cuts[-1] + most_rows]
        fitting = np.count_nonzero(following * np.arange(1, len(following) + 1) <= most_tokens)
        cuts.append(cuts[-1] + max(1, int(fitting)))
    return cuts


class Epochs:
    """Which records each step takes. An epoch has every one once, in an order of its own."""

    def __init__(self, lengths: Ids, seed: int, most_rows: int, most_tokens: int) -> None:
        self._seed = seed
        self._by_length = most_tokens > 0
        self._lengths = lengths
        count = len(self._lengths)
        if self._by_length:
            self._cuts = cut_by_tokens(np.sort(self._lengths), most_rows, most_tokens)
        else:
            batches = -(-count // most_rows)
            self._cuts = [index * count // batches for index in range(batches + 1)]
        self.steps_per_epoch = len(self._cuts) - 1
        self._plan = lru_cache(2)(self._draw_plan)

    def indices(self, step: int) -> Ids:
        """Returns a step's records, shortest first, so that micro-batches need little padding."""
        epoch, position = divmod(step - 1, self.steps_per_epoch)
        pairs, batches = self._plan(epoch)
        batch = batches[position]
        return self._shortest_first(pairs[self._cuts[batch] : self._cuts[batch + 1]])

    def _draw_plan(self, epoch: int) -> tuple[Ids, Ids]:
        random = np.random.default_rng([self._seed, epoch])
        pairs = random.permutation(len(self._lengths))
        if self._by_length:
            pairs = self._shortest_first(pairs)
        return pairs, random.permutation(self.steps_per_epoch)

    def _shortest_first(self, pairs: Ids) -> Ids:
        return pairs[np.argsort(self._lengths[pairs], kind="stable")]
