"""A place for one word among others, and what the model expects there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from tx_tui.engine.probes.adapters.base import MaskedLM, finite
from tx_tui.engine.probes.adapters.spelling import Draft, Speller

WINDOW = 64  # words further off change little, and every guess pays for its window
SPELLING_WINDOW = 32  # with letters to go by, more chooses no better on validation text
_PASS_TOKENS = 2048

LogProbs = NDArray[np.float32]  # one for each of the speller's choices


def window_start(length: int, position: int, size: int) -> int:
    """Returns the start of the window of `size` that has `position` nearest to its middle."""
    return max(0, min(position - size // 2, length - size))


@dataclass(frozen=True, eq=False)
class Slot:
    before: Sequence[int]
    after: Sequence[int]
    window: int
    """The most tokens that the model reads."""
    speller: Speller
    seen: dict[Draft, LogProbs] = field(default_factory=dict)
    """The model's first guess, once it has been read: every word here starts from it."""

    @classmethod
    def around(
        cls, model: MaskedLM, ids: Sequence[int], start: int, stop: int, window: int
    ) -> Self:
        """Makes the slot that takes the place of `ids[start:stop]`."""
        before, after = ids[max(0, start - window) : start], ids[stop : stop + window]
        return cls(before, after, window, model.speller if start else model.opening_speller)

    def row(self, draft: Draft, mask: int) -> tuple[tuple[int, ...], int]:
        """What the model reads, and the position of the mask in question."""
        ids = (*self.before, *draft.ids, *[mask] * draft.masks, *self.after)
        position = len(self.before) + len(draft.ids)
        start = window_start(len(ids), position, self.window)
        return ids[start : start + self.window], position - start


def next_choices(model: MaskedLM, asked: Sequence[tuple[Slot, Draft]]) -> Iterator[LogProbs]:
    """Yields the log probabilities of the next choice, for each draft in turn."""
    known = [slot.seen.get(draft) for slot, draft in asked]
    logits = _logits(model, [each for each, seen in zip(asked, known, strict=True) if seen is None])
    for (slot, draft), log_probs in zip(asked, known, strict=True):
        if log_probs is None:
            log_probs = slot.speller.log_probs(next(logits)).numpy()
        if draft == Draft():
            slot.seen[draft] = log_probs
        yield log_probs


def _logits(model: MaskedLM, asked: Sequence[tuple[Slot, Draft]]) -> Iterator[Tensor]:
    """Yields each draft's logits. Neighbours that read the same row share its forward pass."""
    rows: dict[tuple[int, ...], int] = {}
    places: list[tuple[int, int]] = []
    longest = 0
    for number, (slot, draft) in enumerate(asked, 1):
        row, position = slot.row(draft, model.mask)
        places.append((rows.setdefault(row, len(rows)), position))
        longest = max(longest, len(row))
        if len(rows) * longest >= _PASS_TOKENS or number == len(asked):
            yield from finite(model.scores(list(rows), places)).float().cpu()
            rows, places, longest = {}, [], 0


def word_log_probs(model: MaskedLM, words: Sequence[tuple[Slot, Sequence[int]]]) -> list[float]:
    """Scores each word, given as its ids, in its slot. Words that begin alike share passes."""
    asked: dict[tuple[Slot, Draft], list[tuple[int, int]]] = {}
    for number, (slot, ids) in enumerate(words):
        for draft, choice in slot.speller.steps(ids):
            asked.setdefault((slot, draft), []).append((number, choice))
    totals = [0.0] * len(words)
    for wanted, log_probs in zip(asked.values(), next_choices(model, list(asked)), strict=True):
        for number, choice in wanted:
            totals[number] += float(log_probs[choice])
    return totals
