"""The words of a work that the library alone doubts, before the model is asked."""

from collections import Counter
from dataclasses import dataclass
from itertools import compress

import numpy as np
import regex
from numpy.typing import NDArray

from tx_tui.engine.probes.library.library import neighbours
from tx_tui.engine.probes.library.words import WORD, shared_ends
from tx_tui.engine.probes.masks.evidence import Evidence, Weights
from tx_tui.engine.probes.masks.work import Work
from tx_tui.engine.runs.queries import Habit

_WEIGHED = regex.compile(r"[\p{LC}\p{Lo}\p{M}]+")  # no number or elided word
_MOST_RIVALS = 4
LEAST_LOG_ODDS = -5.3  # below this by the library alone, the model would hardly ever flag a word
_HABIT_RATIO = 4  # the library must prefer its own spelling by so much


@dataclass(frozen=True)
class ScanWeights:
    """What a scan weighs.

    A rival's log odds are its log weight, less the written word's, plus these.
    """

    words: Weights
    slip: float
    """The log odds of any one slip."""
    ending: float = 0.0
    """Added if the slip changes only the last two letters, as inflection does."""
    name: float = 0.0
    """Added if the written word is unseen and has a capital."""

    @property
    def vector(self) -> NDArray[np.float64]:
        return np.array([*self.words, self.slip, self.ending, self.name])


# Fitted on validation works by `python -m benchmarks.workbench RUN --fit`.
LIBRARY_ALONE = ScanWeights(Weights(0.0, 0.37, 0.19, -0.86, 2.11, 0.48, 0.25), -6.4, -0.43, 0.05)


@dataclass
class Doubt:
    span: tuple[int, int]
    key: str
    rivals: list[str]
    clues: NDArray[np.float64]
    """For each rival, what `ScanWeights.vector` multiplies."""


class Study:
    """A work, and the evidence that remains without it."""

    def __init__(self, work: Work, evidence: Evidence) -> None:
        self.work, self.evidence = work, evidence
        self._spans = np.array([match.span() for match in WORD.finditer(work.text)]).reshape(-1, 2)
        self._keys = evidence.keys(work.text)
        self._is_attested = [work.is_attested(*span) for span in self._spans.tolist()]
        self._uses = Counter(compress(self._keys, self._is_attested))
        self._positions = {key: at for at, key in enumerate(self._keys)}
        library = evidence.library
        ids = library.ids_of_keys(self._keys) if library else np.zeros(len(self._keys), np.int32)
        self._around = neighbours(ids, np.arange(len(ids)))

    def doubts(self, start: int, stop: int) -> list[Doubt]:
        """Finds the doubtful words between two offsets.

        With no library, that is all that have rivals. A restored or broken word is no reading.
        """
        evidence = self.evidence
        found = {
            at: [key, *near]
            for at in range(*self._spans[:, 0].searchsorted([start, stop]))
            if self._is_attested[at]
            and _WEIGHED.fullmatch(key := self._keys[at])
            and (near := evidence.near_spellings(key))
        }
        sizes = [len(keys) for keys in found.values()]
        around = np.repeat(self._around[list(found)], sizes, axis=0)
        clues = evidence.clues(around, [key for keys in found.values() for key in keys])
        doubts = []
        for (at, (key, *near)), end in zip(found.items(), np.cumsum(sizes), strict=True):
            own, *_ = rows = clues[end - len(near) - 1 : end]
            first, last = self._spans[at].tolist()
            is_name = self.work.text[first].isupper() and not evidence.count(key)
            further = [(1, shared_ends(key, each)[0] >= len(key) - 2, is_name) for each in near]
            rows = np.hstack([rows[1:] - own, further])
            chosen = list(range(len(near)))
            if evidence.library:
                log_odds = rows @ LIBRARY_ALONE.vector
                best = np.argsort(-log_odds, kind="stable")[:_MOST_RIVALS].tolist()
                chosen = [each for each in best if log_odds[each] > LEAST_LOG_ODDS]
            if chosen:
                doubts.append(Doubt((first, last), key, [near[n] for n in chosen], rows[chosen]))
        return doubts

    def habit(self, key: str, rival: str) -> Habit | None:
        """Returns the work's habit if it prefers `key` to `rival`.

        A slip is rare beside the right form.
        """
        count = self.evidence.count
        if self._uses[key] < self._uses[rival] or _HABIT_RATIO * count(key) > count(rival):
            return None
        start, end = shared_ends(key, rival)
        kept = max(0, end - 1)
        change = f"{key[start : len(key) - kept]}>{rival[start : len(rival) - kept]}"
        return Habit(self._uses[key], change)

    def spelling(self, key: str) -> str:
        """Spells a word in lower case as the work does elsewhere, or else as the library does."""
        if key in self._positions:
            return self.work.text[slice(*self._spans[self._positions[key]])].lower()
        return self.evidence.library.spelling(key).lower() if self.evidence.library else key
