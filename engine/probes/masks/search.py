"""The likeliest whole words for a slot, found piece by piece.

A piece can only lower a word's probability, so a beginning is extended only while it can still
enter the list. The result is exact unless more than `beam` beginnings could at once.
"""

import math
from bisect import insort
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from tx_tui.corpora.errors import UserError
from tx_tui.engine.probes.adapters.base import MaskedLM
from tx_tui.engine.probes.adapters.spelling import Draft, Flags
from tx_tui.engine.probes.masks.pattern import Pattern
from tx_tui.engine.probes.masks.slots import LogProbs, Slot, next_choices

BEAM = 24
MOST_PIECES = 24


class Guess(NamedTuple):
    log_p: float
    text: str
    ids: tuple[int, ...]


class _Beginning(NamedTuple):
    log_p: float
    draft: Draft
    state: int
    """How far it has come in the pattern."""


class Search:
    """A search for the `top` words that fit `pattern` and are likelier than `floor`."""

    def __init__(
        self,
        slot: Slot,
        top: int,
        pattern: Pattern | None = None,
        floor: float = -math.inf,
        beam: int = BEAM,
    ) -> None:
        self.slot = slot
        self.found: list[Guess] = []
        """The words found so far, best first."""
        self.open = [_Beginning(0.0, Draft(), pattern.start if pattern else 0)]
        self._top, self._pattern, self._floor, self._beam = top, pattern, floor, beam
        self._longer: list[_Beginning] = []

    @property
    def _bar(self) -> float:
        return self.found[-1].log_p if len(self.found) == self._top else self._floor

    def add(self, guess: Guess) -> None:
        if guess.log_p > self._bar and all(guess.text != each.text for each in self.found):
            insort(self.found, guess, key=lambda each: -each.log_p)
            del self.found[self._top :]

    def extend(self, beginning: _Beginning, log_probs: LogProbs) -> None:
        draft, pattern, speller = beginning.draft, self._pattern, self.slot.speller
        ends, goes_on = speller.choices(draft)
        if pattern:
            may_end, may_go_on = pattern.choices(beginning.state)
            ends, goes_on = ends & may_end, goes_on & may_go_on
        totals = log_probs + beginning.log_p
        for choice, log_p in self._promising(totals, ends):
            text = speller.text(ids := (*draft.ids, choice))
            if not draft.ids or tuple(speller.pieces(text)) == ids:
                self.add(Guess(log_p, text, ids))
        longer = (
            _Beginning(
                log_p,
                speller.after(draft, choice),
                int(pattern.after(beginning.state)[choice]) if pattern else 0,
            )
            for choice, log_p in self._promising(totals, goes_on)
        )
        self._longer += islice(filter(self._viable, longer), self._beam)

    def prune(self) -> None:
        """Cuts the beam.

        Each place in the pattern keeps a share, or none would pass a rare letter.
        """
        ahead: Counter[int] = Counter()
        ranked: list[tuple[int, int, _Beginning]] = []
        for each in sorted(self._longer, reverse=True):
            if each.log_p > self._bar:
                ahead[each.state.bit_length()] += 1
                ranked.append((ahead[each.state.bit_length()], len(ranked), each))
        self.open, self._longer = [each for *_, each in sorted(ranked)[: self._beam]], []

    def _promising(self, totals: LogProbs, allowed: Flags) -> Iterator[tuple[int, float]]:
        """Yields choices best first while they clear the bar, which rises as words are found."""
        choices = np.flatnonzero(allowed & (totals[: len(allowed)] > self._bar))
        for choice in choices[np.argsort(-totals[choices])]:
            if totals[choice] <= self._bar:
                return
            yield int(choice), float(totals[choice])

    def _viable(self, beginning: _Beginning) -> bool:
        draft, speller = beginning.draft, self.slot.speller
        rest = self._pattern.rest(beginning.state) if self._pattern else None
        if rest is None:
            return speller.can_finish(draft)
        ids = speller.pieces(speller.text(draft.ids) + rest)
        return any(draft == seen for seen, _ in speller.steps(ids))


def run_searches(model: MaskedLM, searches: Sequence[Search]) -> None:
    """Runs searches side by side, so that they share passes through the model."""
    for _ in range(MOST_PIECES):
        asked = [(search, beginning) for search in searches for beginning in search.open]
        drafts = [(search.slot, beginning.draft) for search, beginning in asked]
        for (search, beginning), log_probs in zip(asked, next_choices(model, drafts), strict=True):
            search.extend(beginning, log_probs)
        for search in searches:
            search.prune()


def check_spells(model: MaskedLM) -> None:
    if model.speller.guesses_endings:
        raise UserError(
            "This model guesses only the ending of a rare word, so it can't weigh whole ones. "
            "Train one with word_ends=true, as the quick preset does."
        )


def best_words(model: MaskedLM, slots: Sequence[Slot], top: int) -> list[list[Guess]]:
    """Returns the likeliest words for each slot, punctuation included."""
    searches = [Search(slot, top) for slot in slots]
    run_searches(model, searches)
    return [search.found for search in searches]
