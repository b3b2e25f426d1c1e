"""What the libraries say of a word in a place, and how that is weighed with the model."""

import math
from collections.abc import Container, Sequence
from functools import cached_property
from itertools import filterfalse
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.tokenization.greek import has_greek
from tx_tui.engine.probes.adapters.base import Context
from tx_tui.engine.probes.adapters.lexicon import Lexicon
from tx_tui.engine.probes.library.company import FAR, REACH, Company
from tx_tui.engine.probes.library.letters import LetterModel, alphabet_of
from tx_tui.engine.probes.library.library import Library, neighbours
from tx_tui.engine.probes.library.opening import source_library, training_library
from tx_tui.engine.probes.library.words import edits, key_of, keys_of

UNWRITTEN_LOG_P = -16.0
"""Stands in for the log probability of a word that the model has no tokens for."""


class Weights(NamedTuple):
    """The weight of each clue. A word's log weight is the sum of each clue times its weight."""

    model: float = 0.0
    """The model's log probability of the word."""
    trigrams: float = 0.0
    """The log probability of the three trigrams that hold it."""
    frequency: float = 0.0
    """The log of its share of the library; for an unseen word, of the share of new words."""
    rarity: float = 0.0
    """One over its count."""
    unseen: float = 0.0
    letters: float = 0.0
    """For an unseen word, the log probability of its spelling."""
    length: float = 0.0
    """For an unseen word, the number of its letters."""
    skip_grams: float = 0.0
    """How much likelier the words two to four places away make it."""
    topic: float = 0.0
    """How much likelier the words further off make it."""
    echo: float = 0.0
    """If it is among those words itself, its `frequency`."""


def open_library(lexicon: Lexicon, source: str, context: Context) -> Library:
    """Opens the library that `source` names, or without one the training text."""
    if source:
        return source_library(source, lexicon.normalize, context.progress)
    if context.examples.corpus is None:
        raise UserError(
            "This model comes without its training text. Choose a library, such as latin or a "
            "folder of texts, with --library or with l in the app."
        )
    return training_library(context.examples.corpus, lexicon.normalize, context.progress)


class Evidence:
    """The libraries' evidence. The first gives the trigrams, and any of them can attest a word."""

    def __init__(self, lexicon: Lexicon, libraries: Sequence[Library]) -> None:
        self._lexicon, self._libraries = lexicon, libraries
        self.library = libraries[0] if libraries else None
        self._company = Company(self.library) if self.library else None
        self._near: dict[str, list[str]] = {}

    @classmethod
    def of(cls, lexicon: Lexicon, source: str, context: Context, studied: str) -> Self:
        """The source's library and the training text, both without the `studied` text."""
        sources = [source] * bool(source) + [""] * (context.examples.corpus is not None)
        libraries = [open_library(lexicon, each, context) for each in sources]
        libraries = [each.apart_from(each.ids(studied)) for each in libraries]
        return cls(lexicon, [each for each in libraries if not each.is_spent])

    def key(self, word: str) -> str:
        return key_of(word, self._lexicon.normalize)

    def keys(self, text: str) -> list[str]:
        return keys_of(text, self._lexicon.normalize)

    def count(self, key: str) -> int:
        counts = (library.count(key) for library in self._libraries)
        return max([*counts, int(key in self._vocabulary)])

    def near_spellings(self, key: str) -> list[str]:
        """The attested words that are one slip away."""
        if key not in self._near:
            spellings = edits(key, self._alphabets[has_greek(key)])
            lists: list[Container[str]] = [library.index.ids for library in self._libraries]
            lists.append(self._vocabulary)
            near = {each for words in lists for each in filter(words.__contains__, spellings)}
            # Any letter is a single edit from any other.
            self._near[key] = [
                each for each in sorted(near - {key}) if self.count(each) and len(each + key) > 2
            ]
        return self._near[key]

    @cached_property
    def letters(self) -> LetterModel | None:
        """The letter model of the library with the most words."""
        richest = max(self._libraries, key=lambda each: len(each.counts), default=None)
        return richest.letters if richest else None

    def clues(self, around: NDArray[np.integer], keys: Sequence[str]) -> NDArray[np.float64]:
        """A row for each word, in the order of `Weights`. The model's column is left at 0."""
        clues = np.zeros((len(keys), len(Weights._fields)))
        if not (self.library and self.letters and keys):
            return clues
        _, trigrams, frequency, rarity, unseen, letters, length, *_ = clues.T
        counts = np.array(list(map(self.count, keys)))
        trigrams[:] = self.library.fit(around, self.library.ids_of_keys(keys))
        words, hapaxes = self._sizes
        frequency[:] = np.log(np.where(counts, counts, hapaxes)) - math.log(words)
        rarity[:] = (counts > 0) / counts.clip(1)
        unseen[:] = counts == 0
        if new := [key for key, count in zip(keys, counts, strict=True) if not count]:
            letters[counts == 0] = self.letters.log_probs(new)
            length[counts == 0] = list(map(len, new))
        return clues

    def clues_between(
        self, before: Sequence[str], after: Sequence[str], keys: Sequence[str]
    ) -> NDArray[np.float64]:
        """Like `clues` for words that vie for one place, with those of its wider context too."""
        unknown = [""] * REACH
        context = [*[*unknown, *before][-REACH:], "", *[*after, *unknown][:REACH]]
        if not (self.library and self._company and keys):
            return np.zeros((len(keys), len(Weights._fields)))
        ids, words = self.library.ids_of_keys(context), self.library.ids_of_keys(keys)
        clues = self.clues(neighbours(ids, [REACH])[0], keys)
        _, _, frequency, *_, skip_grams, topic, echo = clues.T
        skip_grams[:] = self._company.skip_grams(ids, words)
        topic[:] = self._company.topic(ids, words)
        echo[:] = frequency * np.isin(keys, [context[REACH + d] for d in FAR])
        return clues

    @cached_property
    def _sizes(self) -> tuple[int, int]:
        """The number of words in the largest library, and of those that it has just once."""
        sizes = ((each.counts.sum(), np.sum(each.counts == 1)) for each in self._libraries)
        words, hapaxes = max(sizes)
        return int(words) + 1, int(hapaxes) + 1

    @cached_property
    def _vocabulary(self) -> dict[str, None]:
        """The model's own words, if it is pretrained or no library is left to suggest any."""
        is_needed = self._lexicon.count("") is None or not self._libraries
        return dict.fromkeys(map(str.lower, self._lexicon.known_words if is_needed else ()))

    @cached_property
    def _alphabets(self) -> tuple[str, str]:
        """The letters that are not Greek, and those that are.

        They are kept apart because Latin works quote enough Greek to slow a scan.
        """
        letters = self.letters.alphabet if self.letters else alphabet_of(self._vocabulary)
        return "".join(filterfalse(has_greek, letters)), "".join(filter(has_greek, letters))
