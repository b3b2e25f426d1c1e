"""A library's counts, as they are without the work under study."""

from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

import numpy as np
import regex
from numpy.typing import NDArray

from tx_tui.engine.probes.library.copies import Copies, find_copies
from tx_tui.engine.probes.library.index import BREAK, Ids, Index, trigrams_at
from tx_tui.engine.probes.library.kneser_ney import KneserNey
from tx_tui.engine.probes.library.letters import LetterModel
from tx_tui.engine.probes.library.words import Fold, keys_of

_LEAST_WORDS = 1000
_COMMONEST = 2000  # of the words that fit, these are weighed even if no neighbour calls for them


class Library:
    def __init__(self, name: str, index: Index, fold: Fold, copies: Copies | None = None) -> None:
        self.name, self.index, self._fold, self._copies = name, index, fold, copies
        self.left_out = copies.works if copies else []
        """The works that don't count. Single passages of others may not either."""

    def ids(self, text: str) -> Ids:
        """Returns the ids of a text's words, with `BREAK` for a gap."""
        return self.ids_of_keys(self.keys(text))

    def ids_of_keys(self, keys: Iterable[str]) -> Ids:
        return np.array([self.index.ids.get(key, self.index.unknown) for key in keys], np.int32)

    def keys(self, text: str) -> list[str]:
        return keys_of(text, self._fold)

    def apart_from(self, studied: Ids) -> "Library":
        """Returns the library without any copy of the `studied` text."""
        copies = find_copies(self.index, studied)
        return Library(self.name, self.index, self._fold, copies if copies[0].any() else None)

    def counted(self, positions: NDArray[np.integer]) -> NDArray[np.bool_]:
        """Whether each position is outside the work under study."""
        return ~self._copies.positions[positions] if self._copies else np.ones(len(positions), bool)

    @cached_property
    def counts(self) -> NDArray[np.integer]:
        """How often each word is attested, by id."""
        counts = self.index.counts
        if self._copies is None:
            return counts
        removed = np.bincount(self.index.attested[self._copies.positions], minlength=len(counts))
        return (counts - removed).clip(0)

    @property
    def is_spent(self) -> bool:
        """Whether the library held little but the work under study."""
        return bool(self.counts.sum() < min(_LEAST_WORDS, self.index.counts.sum() / 2))

    def count(self, key: str) -> int:
        return int(self.counts[self.index.ids.get(key, BREAK)])

    def spelling(self, key: str) -> str:
        """Returns a word as the library most often writes it."""
        return self.index.spellings.get(self.index.ids.get(key, -1), key)

    @cached_property
    def letters(self) -> LetterModel:
        if self._copies is None:
            return self.index.letters
        gone = np.flatnonzero((self.counts == 0) & (self.index.counts > 0))
        words = [self.index.words[id] for id in gone.tolist()]
        return self.index.letters.without(words) if words else self.index.letters

    @cached_property
    def trigrams(self) -> KneserNey:
        whole = self.index.trigrams
        if self._copies is None:
            return whole
        copied = self._copies.positions
        starts = np.flatnonzero(copied[:-2] | copied[1:-1] | copied[2:])
        return whole.without(trigrams_at(self.index.attested, starts, whole.base))

    def fit(self, around: NDArray[np.integer], words: NDArray[np.integer]) -> NDArray[np.float64]:
        """The log probability of the three trigrams that hold each word.

        `around` has the two ids before the word and the two after it, for all words or for each.
        """
        far, before, after, beyond = np.asarray(around, np.int64).T
        words, base, unknown = words.astype(np.int64), self.trigrams.base, self.index.unknown

        def following(first: NDArray[np.int64], second: NDArray[np.int64]) -> NDArray[np.int64]:
            # A lost word says as little of the next as an unknown one.
            first, second = (np.where(ids, ids, unknown) for ids in (first, second))
            return first * base + second

        log_probs = self.trigrams.log_probs
        return np.asarray(
            log_probs(following(far, before), words)
            + log_probs(following(before, words), after) * (after != BREAK)
            + log_probs(following(words, after), beyond) * ((after != BREAK) & (beyond != BREAK))
        )

    def likeliest(self, expression: str, around: NDArray[np.integer], top: int) -> list[str]:
        """The words that match a regular expression, the best first by their trigrams."""
        ids = _fitting(self.index, expression)
        ids = ids[self.counts[ids] > 0]
        if len(ids) > _COMMONEST:
            called = np.zeros(len(self.counts), bool)
            called[ids[np.argsort(-self.counts[ids], kind="stable")[:_COMMONEST]]] = True
            for neighbour, step in (int(around[1]), 1), (int(around[2]), -1):
                if neighbour != BREAK:
                    beside = self.index.occurrences(neighbour, neighbour + 1) + step
                    called[self.index.attested[beside[self.counted(beside)]]] = True
            ids = ids[called[ids]]
        best = ids[np.argsort(-self.fit(around, ids), kind="stable")[:top]]
        return [self.index.words[id] for id in best.tolist()]


def neighbours(ids: Ids, positions: Sequence[int] | NDArray[np.integer]) -> Ids:
    """Returns the two ids on either side of each position, as `Library.fit` takes them."""
    return np.asarray(np.pad(ids, 2)[np.add.outer(np.asarray(positions, int), [0, 1, 3, 4])])


@lru_cache(2)
def _word_list(index: Index) -> str:
    return "\n".join([*index.words, ""])


@lru_cache(32)
def _fitting(index: Index, expression: str) -> NDArray[np.int64]:
    words = regex.findall(rf"\n({expression})(?=\n)", _word_list(index))
    return np.array([index.ids[word] for word in words], np.int64)
