"""Windows of running text in which chosen words are hidden."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tx_tui.corpora.tokenization.corpus import Sequences
from tx_tui.corpora.tokenization.tokenizer import SpecialIds
from tx_tui.engine.backbones.base import Ids
from tx_tui.engine.tasks.masked_lm.epochs import Lots

Weights = NDArray[np.float32]


class MaskAction(IntEnum):
    PLAIN = 0
    PADDING = 1
    MASKED = 2
    REPLACED = 3
    KEPT = 4


@dataclass(frozen=True)
class MaskedWindows:
    """A batch of text with hidden words. Every array is [rows, length]."""

    ids: Ids
    """What the model sees."""
    actions: Ids
    words: Ids
    """Which word of the text each token stands for."""
    truth: Ids
    """What to guess: the word's next piece if the model spells, and otherwise its last."""
    weights: Weights
    """The weight of each guess in the loss."""

    @property
    def rows(self) -> int:
        return len(self.ids)

    @property
    def tokens(self) -> int:
        return int(np.count_nonzero(self.actions != MaskAction.PADDING))

    @property
    def lengths(self) -> Ids:
        """The number of tokens in each row, before its padding."""
        lengths: Ids = np.count_nonzero(self.actions != MaskAction.PADDING, axis=1)
        return lengths

    @property
    def chosen(self) -> Ids:
        """Flat indices of the positions that count in the loss."""
        return np.flatnonzero(self.actions >= MaskAction.MASKED)

    @property
    def predictions(self) -> int:
        return round(float(self.weights.take(self.chosen).sum(dtype=float)))

    def take(self, rows: Ids) -> Self:
        ids, actions, words = self.ids[rows], self.actions[rows], self.words[rows]
        return type(self)(ids, actions, words, self.truth[rows], self.weights[rows])


def actions_by_lot(lots: Lots, rate: float) -> Ids:
    """Decides each word's fate: 80% of those chosen are masked, 10% replaced and 10% kept."""
    by_draw = np.array([MaskAction.MASKED, MaskAction.REPLACED, MaskAction.KEPT, MaskAction.PLAIN])
    return by_draw[np.searchsorted(rate * np.array([0.8, 0.9, 1.0]), lots, "right")]


class Spelling(NamedTuple):
    """For each word, if it is hidden: how many pieces stand before its mask, and its weight."""

    shown: Ids
    weights: Weights

    @classmethod
    def none_shown(cls, words: Ids) -> Self:
        return cls(np.zeros_like(words), np.ones_like(words, np.float32))


def draw_spelling(random: np.random.Generator, pieces: Ids, begun_rate: float) -> Spelling:
    """Draws how many pieces of each hidden word are shown before its mask.

    `begun_rate` of the words of several pieces show some, drawn evenly. The weights undo the draw:
    without them, short words would come out too likely.
    """
    begun = (pieces > 1) & (random.random(pieces.shape) < begun_rate)
    shown = begun * random.integers(1, np.maximum(pieces, 2))
    weights = np.select([begun, pieces > 1], [pieces - 1, 1 / (1 - begun_rate)], 1)
    return Spelling(shown, weights.astype(np.float32))


def lay_out(
    text: Sequences,
    words: Ids,
    actions: Ids,
    replacements: Ids,
    lengths: NDArray[np.integer],
    special: SpecialIds,
    spelling: Spelling | None = None,
) -> MaskedWindows:
    """Spells out `words` [rows, n] in up to n tokens a row; row i is padded after `lengths[i]`.

    One token hides a word, or all the rest of it, so its length is no clue.
    """
    rows, width = words.shape
    first, ends = text.offsets[words], text.offsets[words + 1]
    hidden = (actions == MaskAction.MASKED) | (actions == MaskAction.REPLACED)
    shown, weights = spelling or Spelling.none_shown(words)
    sizes = np.minimum(np.where(hidden, shown + 1, ends - first), width)

    # For each token of a row: the word that it belongs to, and which piece of that word it is.
    starts = sizes.cumsum(axis=1) - sizes
    begins = np.zeros((rows, width + 1), np.int64)
    np.put_along_axis(begins, np.minimum(starts, width), 1, axis=1)
    slot = begins[:, :width].cumsum(axis=1) - 1 + width * np.arange(rows)[:, None]
    piece = np.arange(width) - starts.take(slot)
    position = first.take(slot) + piece

    actions, last = actions.take(slot), ends.take(slot) - 1
    actions[(actions == MaskAction.KEPT) & (position != last)] = MaskAction.PLAIN
    actions[(actions == MaskAction.MASKED) & (piece < shown.take(slot))] = MaskAction.PLAIN
    actions[np.arange(width) >= lengths[:, None]] = MaskAction.PADDING
    ids = np.select(
        [
            actions == MaskAction.PADDING,
            actions == MaskAction.MASKED,
            actions == MaskAction.REPLACED,
        ],
        [special.pad, special.mask, replacements],
        text.ids[position],
    )
    truth = text.ids[position if spelling else last].astype(np.int64)
    return MaskedWindows(ids.astype(np.int64), actions, words.take(slot), truth, weights.take(slot))


def mask_each_piece(windows: MaskedWindows, text: Sequences, pad: int) -> MaskedWindows:
    """Hides each chosen word at its true length, as the pretrained BERTs were taught."""
    ids, words, truth = np.full((3, *windows.ids.shape), pad)
    actions, width = np.full_like(ids, MaskAction.PADDING), ids.shape[1]
    for row, length in enumerate(windows.lengths):
        own, firsts = np.unique(windows.words[row, :length], return_index=True)
        done = np.maximum.reduceat(windows.actions[row, :length], firsts)
        sizes = text.offsets[own + 1] - text.offsets[own]
        word = np.repeat(np.arange(len(own)), sizes)[:width]
        place = row, slice(len(word))
        truth[place] = text.ids[text.offsets[own[0]] :][: len(word)]
        actions[place], words[place] = done[word], own[word]
        hidden = np.isin(done[word], [MaskAction.MASKED, MaskAction.REPLACED])
        ids[place] = np.where(hidden, windows.ids[row, firsts[word]], truth[place])
    return MaskedWindows(ids, actions, words, truth, np.ones_like(ids, np.float32))
