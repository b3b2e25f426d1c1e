"""Windows of running text in which chosen words are hidden."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tx_tui.corpora.tokenization.corpus import Sequences
from tx_tui.corpora.tokenization.tokenizer import SpecialIds
from tx_tui.engine.tasks.task import Ids


class MaskAction(IntEnum):
    PLAIN = 0
    PADDING = 1
    MASKED = 2
    REPLACED = 3
    KEPT = 4


@dataclass(frozen=True)
class MaskedWindows:
    """Every array is [rows, length]."""

    ids: Ids
    """What the model sees."""
    actions: Ids
    words: Ids
    """Which word of the text each token stands for."""
    truth: Ids
    """The last token of that word: the word itself, or its ending if it has several."""

    @property
    def rows(self) -> int:
        return len(self.ids)

    @property
    def tokens(self) -> int:
        return int(np.count_nonzero(self.actions != MaskAction.PADDING))

    @property
    def chosen(self) -> Ids:
        """Flat indices of the positions that count in the loss."""
        return np.flatnonzero(self.actions >= MaskAction.MASKED)

    @property
    def predictions(self) -> int:
        return len(self.chosen)

    def take(self, rows: Ids) -> Self:
        return type(self)(self.ids[rows], self.actions[rows], self.words[rows], self.truth[rows])


def draw_actions(random: np.random.Generator, shape: tuple[int, int], rate: float) -> Ids:
    """Of the chosen words, 80% are masked, 10% replaced by another, and 10% kept."""
    by_draw = np.array([MaskAction.MASKED, MaskAction.REPLACED, MaskAction.KEPT, MaskAction.PLAIN])
    return by_draw[np.searchsorted(rate * np.array([0.8, 0.9, 1.0]), random.random(shape), "right")]


def lay_out(
    text: Sequences,
    words: Ids,
    actions: Ids,
    replacements: Ids,
    lengths: NDArray[np.integer],
    special: SpecialIds,
) -> MaskedWindows:
    """Spells out `words` [rows, n] in up to n tokens a row; row i is padded after `lengths[i]`.

    A masked or replaced word is one token however long it was, so its length is no clue.
    """
    rows, width = words.shape
    first, ends = text.offsets[words], text.offsets[words + 1]
    hidden = (actions == MaskAction.MASKED) | (actions == MaskAction.REPLACED)
    sizes = np.minimum(np.where(hidden, 1, ends - first), width)

    # For each token of a row: the word that it belongs to, and which piece of that word it is.
    starts = sizes.cumsum(axis=1) - sizes
    begins = np.zeros((rows, width + 1), np.int64)
    np.put_along_axis(begins, np.minimum(starts, width), 1, axis=1)
    slot = begins[:, :width].cumsum(axis=1) - 1 + width * np.arange(rows)[:, None]
    position = first.take(slot) + np.arange(width) - starts.take(slot)

    actions, last = actions.take(slot), ends.take(slot) - 1
    actions[(actions == MaskAction.KEPT) & (position != last)] = MaskAction.PLAIN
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
    return MaskedWindows(
        ids.astype(np.int64), actions, words.take(slot), text.ids[last].astype(np.int64)
    )
