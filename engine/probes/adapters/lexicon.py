"""The words that a model knows. Nothing here depends on its weights."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, chain
from typing import NamedTuple

import torch
from torch import Tensor

from tx_tui.corpora.tokenization.tokenizer import Tokenizer, Word
from tx_tui.engine.runs.queries import Unknown

_MOST_SUGGESTED = 5  # each takes a pass over all the words of the corpus

# Below this count a word's pieces have learnt little of it: it would be near for its spelling.
_LEAST_COUNT_IN_PIECES = 10
_MOST_IN_PIECES = 5000


class Entries(NamedTuple):
    """Words and their ids, end to end, as `embedding_bag` takes them."""

    words: list[str]
    ids: Tensor
    offsets: Tensor

    @classmethod
    def of(cls, words: list[Word]) -> "Entries":
        ids = list(chain.from_iterable(word.ids for word in words))
        starts = list(accumulate((len(word.ids) for word in words), initial=0))[:-1]
        tensors = (torch.tensor(each, dtype=torch.long) for each in (ids, starts))
        return cls([word.text for word in words], *tensors)


class Lexicon(ABC):
    entries: Entries
    """The words that can be neighbours."""

    @abstractmethod
    def spell(self, text: str) -> list[Word]:
        """Tokenizes a word or a phrase as it would be read in the middle of a sentence."""

    @abstractmethod
    def label(self, id: int) -> str:
        """A token for the screen; one that continues a word begins with `##`."""

    @abstractmethod
    def can_spell(self, word: Word) -> bool:
        """Whether a word's ids stand for it.

        A word that is only `[UNK]` has no vector of its own.
        """

    def normalize(self, letters: str) -> str:
        """Puts letters in the case and spelling of the model's words."""
        return letters

    def spelled(self, word: str, cased: bool = False) -> str:
        """One of the model's words as its corpus spells it: `velim` for `uelim`.

        With `cased`, a name has its capital even if the model ignores case.
        """
        return word

    @cached_property
    def known_words(self) -> Collection[str]:
        """The words that the model knows, commonest first."""
        return dict.fromkeys(self.entries.words)

    @cached_property
    def suggest(self) -> Callable[[str], list[str]]:
        """A function that suggests known words for an unknown one, the nearest first."""

        @lru_cache(256)  # a pinned question is asked again and again
        def nearest(word: str) -> list[str]:
            from rapidfuzz import distance, process  # the light client does without it

            edits, known = min(3, (len(word) + 2) // 3), list(self.known_words)
            found = process.extract(
                word, known, scorer=distance.OSA.distance, processor=str.lower, score_cutoff=edits
            )
            return [match for match, _, _ in found if match != word][:3]

        return nearest

    def opening_label(self, id: int) -> str:
        """The label of a text's first token, which continues no word."""
        return self.label(id)

    def labels(self, ids: Sequence[int]) -> list[str]:
        return list(map(self.label, ids))

    def count(self, word: str) -> int | None:
        return None

    def knows(self, word: Word) -> bool:
        return self.can_spell(word)

    def unknown(self, words: Iterable[Word]) -> list[Unknown]:
        missing = dict.fromkeys(word.text for word in words if not self.knows(word))
        # Any one character is a single edit from any other, so its suggestions would be noise.
        helped = [word for word in missing if len(word) > 1][:_MOST_SUGGESTED]
        near = {word: list(map(self.spelled, self.suggest(word))) for word in helped}
        return [Unknown(self.spelled(word), near.get(word, [])) for word in missing]


class CorpusLexicon(Lexicon):
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer

    def spell(self, text: str) -> list[Word]:
        return self._tokenizer.words(text)

    def label(self, id: int) -> str:
        return self._tokenizer.label(id)

    def can_spell(self, word: Word) -> bool:
        return bool(word.ids) and self._tokenizer.special.unk not in word.ids

    def normalize(self, letters: str) -> str:
        return self._tokenizer.normalize(letters)

    def spelled(self, word: str, cased: bool = False) -> str:
        return self._tokenizer.spelled(word, cased)

    @cached_property
    def known_words(self) -> Collection[str]:
        return dict(Counter(self._tokenizer.counts).most_common())

    def count(self, word: str) -> int:
        return self._tokenizer.counts.get(word, 0)

    def knows(self, word: Word) -> bool:
        return word.ids == [self._tokenizer.special.mask] or (
            self.can_spell(word) and self._tokenizer.has_seen(word.text)
        )

    @cached_property
    def entries(self) -> Entries:  # type: ignore[override]
        """Every word that is one token, and the commonest of those in pieces; commonest first."""
        tokenizer, counts = self._tokenizer, self._tokenizer.counts
        whole = {tokenizer.label(id): [id] for id in tokenizer.whole_word_ids()}
        common = [w for w, n in counts.items() if n >= _LEAST_COUNT_IN_PIECES and w not in whole]
        common.sort(key=counts.__getitem__, reverse=True)
        pieces = {word: tokenizer.pieces(word) for word in common[:_MOST_IN_PIECES]}
        words = filter(self.can_spell, map(Word._make, (whole | pieces).items()))
        return Entries.of(sorted(words, key=lambda word: -self.count(word.text)))


# All checkpoints of a run share one.
corpus_lexicon = lru_cache(2)(CorpusLexicon)
