"""Text to token ids and back."""

import sys
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, Self

import msgspec
import numpy as np
import regex
import tokenizers
from numpy.typing import NDArray

from tx_tui.corpora.common.scripts import UNSPACED
from tx_tui.corpora.spec import Kind
from tx_tui.corpora.tokenization import capitals, greek
from tx_tui.corpora.tokenization.stored import stored_file
from tx_tui.corpora.tokenization.words import (
    MASK_WORD,
    STANDS_ALONE,
    WORD_END,
    WORD_START,
    fold_spelling,
    join_words,
    normalize,
    split_masked_words,
    split_stretches,
    split_words,
    with_consonant_v,
)


class SpecialIds(NamedTuple):
    pad: int
    unk: int
    bos: int
    eos: int
    mask: int


# Of the vocabularies that we learn. Outside this folder, ask a tokenizer for its `special`.
PAD, UNK, BOS, EOS, MASK = SPECIAL_IDS = SpecialIds(0, 1, 2, 3, 4)
SPECIALS = ("[PAD]", "[UNK]", "[BOS]", "[EOS]", MASK_WORD)

# What finds the words: nltk, spaces alone, or the backend itself, which then keeps the spacing.
Splitter = Literal["nltk", "spaces", "backend"]

_BACKEND_WORD = regex.compile(r"\w+|\S")
COUNTED_WORD = regex.compile(rf"{STANDS_ALONE}|[\w--{UNSPACED}]+|\S", regex.VERSION1)
_PUNCTUATION = regex.compile(r"\W")


class Word(NamedTuple):
    text: str
    ids: list[int]


def end_marked_label(token: str) -> str:
    return token.removesuffix(WORD_END) if token.endswith(WORD_END) else f"{token}##"


def bpe_trainer(size: int, alphabet: Sequence[str]) -> tokenizers.trainers.BpeTrainer:
    """Makes a BPE trainer with a fixed alphabet.

    Left to choose, it would differ in each process.
    """
    return tokenizers.trainers.BpeTrainer(
        vocab_size=size,
        min_frequency=2,
        special_tokens=list(SPECIALS),
        initial_alphabet=list(alphabet),
        limit_alphabet=len(alphabet),
        show_progress=False,
    )


class Rules(msgspec.Struct, frozen=True, kw_only=True):
    """How a tokenizer splits and folds text, for which `tokenizer.json` has no place."""

    kind: Kind
    splitter: Splitter
    lowercase: bool
    fold_spelling: bool = False
    one_greek: bool = False
    """Whether Greek is put in `greek.one_form`. A model must go on reading as it was trained to."""
    fold_accents: bool = False
    output_size: int = 0

    def folded(self, text: str) -> str:
        text = greek.one_form(text) if self.one_greek else text
        text = greek.without_accents(text) if self.fold_accents else text
        return fold_spelling(text) if self.fold_spelling else text

    def normalize(self, text: str) -> str:
        return normalize(self.folded(text), self.lowercase)

    def split(self, text: str) -> list[str]:
        """The words of corpus text, where nothing is a mask."""
        if self.splitter == "nltk":
            return split_words(self.folded(text), self.lowercase)
        text = self.normalize(text)
        return text.split() if self.splitter == "spaces" else COUNTED_WORD.findall(text)


class Tokenizer:
    """Turns text into ids and back. A model predicts only the ids below `output_size`."""

    special = SPECIAL_IDS
    one_greek = False
    spellings: Mapping[str, str] | None = None
    """How the corpus spells the words that the rules change, if that was recorded."""
    context = sys.maxsize
    """The most tokens that its model reads at once. Whoever joins the two sets it."""

    def __init__(self, backend: tokenizers.Tokenizer, rules: Rules, counts: Mapping[str, int]):
        self.backend = backend
        self.counts = counts
        self.size: int = backend.get_vocab_size()
        self.output_size = rules.output_size
        self.splits_with_nltk = rules.splitter == "nltk"
        self.one_greek = rules.one_greek
        self._rules = rules
        self._model = backend.model
        self._tokens: list[str] = [backend.id_to_token(id) or "" for id in range(self.size)]
        is_bpe = isinstance(backend.model, tokenizers.models.BPE)
        # Subwords mark either the end of a word or its start.
        self.marks_ends = is_bpe and self._model.end_of_word_suffix == WORD_END
        self._marker = WORD_START if is_bpe and not self.marks_ends else ""

    def normalize(self, text: str) -> str:
        """`text` in the corpus's case and spelling."""
        return self._rules.normalize(text)

    def spelled(self, word: str, cased: bool = False) -> str:
        """A word of the model's as the corpus spells it, as far as that is known.

        A model that ignores case gives a name its capital only if asked for it `cased`.
        """
        if self.spellings is not None and word in self.counts:
            spelling = self.spellings.get(word, word)
            return spelling.lower() if self._rules.lowercase and not cased else spelling
        return with_consonant_v(word) if self._writes_v else word

    @cached_property
    def _writes_v(self) -> bool:
        if self.spellings is None:
            return self._rules.fold_spelling
        return self._rules.fold_spelling and any("v" in each for each in self.spellings.values())

    @cached_property
    def _accented(self) -> dict[str, str]:
        """The commonest Greek word for each spelling without accents."""
        words = sorted(filter(greek.has_greek, self.counts), key=self.counts.__getitem__)
        return {greek.without_accents(word).lower(): word for word in words}

    def read(self, text: str) -> Iterator[list[Word]]:
        """The words of running text with their ids, a few thousand at a time.

        This is what a masked model trains, validates and is scored on.
        """
        for words in split_stretches(self._rules.folded(text), self._rules.lowercase):
            yield [Word(word, self.pieces(word)) for word in words]

    def words(self, text: str) -> list[Word]:
        """Splits a typed text, which may have masks, into words with their ids."""
        if self._rules.splitter == "backend":
            return self._backend_words(self.normalize(text))
        if self._rules.kind == "pairs":
            return [Word(word, self.pieces(word)) for word in self._rules.split(text)]
        words = split_masked_words(self._rules.folded(text), self._rules.lowercase)
        if self.one_greek and greek.has_greek(text) and not greek.has_accents(text):
            words = [
                word
                if word in self.counts
                else self._accented.get(greek.without_accents(word).lower(), word)
                for word in words
            ]
        return [Word(word, [MASK] if word == MASK_WORD else self.pieces(word)) for word in words]

    def pieces(self, word: str) -> list[int]:
        """The ids of one word that is already split off and normalized."""
        if word in SPECIALS:
            return [UNK]
        return [token.id for token in self._model.tokenize(self._marker + word)]

    def encode(self, text: str) -> list[int]:
        if self._rules.splitter == "backend":
            ids: list[int] = self._literal_backend.encode(self.normalize(text)).ids
            return ids
        return [id for word in self.words(text) for id in word.ids]

    def located(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        """Returns the ids that an export's tokenizer gives, and where each one's characters are."""
        encoding = self._literal_backend.encode(text)
        return encoding.ids, encoding.offsets

    def encode_target(self, text: str) -> list[int]:
        return self.encode(text)

    def extended(self, counts: Mapping[str, int], is_target: NDArray[np.bool_]) -> Self:
        """Returns a tokenizer with the same ids, for a text with these words and targets."""
        outputs = max(self.output_size, int(np.flatnonzero(is_target).max(initial=0)) + 1)
        rules = msgspec.structs.replace(self._rules, output_size=outputs)
        return type(self)(self.backend, rules, Counter(self.counts) + Counter(counts))

    def marking_capitals(self) -> Self:
        """Returns a tokenizer that marks capitals, if this one is uncased and spells in pieces."""
        if not (self.marks_ends and self._rules.lowercase):
            return self
        marking = type(self)(capitals.marking_capitals(self.backend), self._rules, self.counts)
        marking.spellings, marking.context = self.spellings, self.context
        return marking

    def decode(self, ids: Iterable[int]) -> str:
        tokens = [self._tokens[id] for id in ids if id == UNK or id >= len(SPECIALS)]
        text = ("" if self._marker or self.marks_ends else " ").join(tokens)
        if self.marks_ends:
            text = text.replace(WORD_END, " ")
        words = text.replace(WORD_START, " ").split()
        return join_words(words) if self.splits_with_nltk else " ".join(words)

    def label(self, id: int) -> str:
        """The token for a screen. `##` stands where its word goes on: `pont##`, or `##ius`."""
        token = self._tokens[id]
        if self.marks_ends and id >= len(SPECIALS):
            return end_marked_label(token)
        if not self.starts_word(id):
            return f"##{token}"
        return token.removeprefix(WORD_START) or token

    def word(self, ids: Iterable[int]) -> str:
        """Joins a word's ids into its text, which undoes `pieces`."""
        text = "".join(self._tokens[id] for id in ids)
        return text.removesuffix(WORD_END) if self.marks_ends else text.removeprefix(self._marker)

    def starts_word(self, id: int) -> bool:
        token = self._tokens[id]
        if id < len(SPECIALS) or token.startswith(self._marker):
            return True
        return self._rules.splitter == "backend" and bool(_PUNCTUATION.fullmatch(token))

    def whole_word_ids(self) -> list[int]:
        """The ids that are, alone, a word of the training text."""
        words = (self.word([id]) for id in range(self.size))
        return [
            id
            for id, word in enumerate(words)
            if id >= len(SPECIALS) and word in self.counts and self.pieces(word) == [id]
        ]

    def has_seen(self, word: str) -> bool:
        """Whether the training text has a word. Scripts without spaces count by the character."""
        parts = COUNTED_WORD.findall(word) if self._rules.splitter == "backend" else [word]
        return all(part in self.counts for part in parts)

    def save(self, folder: Path) -> None:
        (folder / "tokenizer.json").write_bytes(self.backend.to_str().encode())
        (folder / "tokenizer_rules.json").write_bytes(msgspec.json.encode(self._rules))
        (folder / "word_counts.json").write_bytes(msgspec.json.encode(self.counts))
        if self.spellings is not None:
            (folder / "spellings.json").write_bytes(msgspec.json.encode(self.spellings))

    @classmethod
    def load(cls, folder: Path) -> Self:
        with stored_file(folder / "tokenizer_rules.json") as content:
            rules = msgspec.json.decode(content, type=Rules)
        with stored_file(folder / "word_counts.json") as content:
            counts = msgspec.json.decode(content, type=dict[str, int])
        with stored_file(folder / "tokenizer.json") as content:
            tokenizer = cls(tokenizers.Tokenizer.from_buffer(content), rules, counts)
            if not len(SPECIALS) <= tokenizer.output_size <= tokenizer.size:
                raise ValueError("the vocabulary doesn't match its rules")
        if (folder / "spellings.json").exists():
            with stored_file(folder / "spellings.json") as content:
                tokenizer.spellings = msgspec.json.decode(content, type=dict[str, str])
        return tokenizer

    def _backend_words(self, text: str) -> list[Word]:
        matches = list(_BACKEND_WORD.finditer(text))
        words = [Word(match[0], []) for match in matches]
        ends = [match.end() for match in matches]
        encoding = self._literal_backend.encode(text)
        for id, (_, end) in zip(encoding.ids, encoding.offsets, strict=True):
            words[bisect_left(ends, end)].ids.append(id)
        return words

    @cached_property
    def _literal_backend(self) -> tokenizers.Tokenizer:
        """A backend to which a typed `[EOS]` is five characters like any others."""
        backend: tokenizers.Tokenizer = tokenizers.Tokenizer.from_str(self.backend.to_str())
        backend.encode_special_tokens = True
        return backend


class ForeignTokenizer(Tokenizer):
    """A pretrained model's tokenizer.

    Running it takes `transformers`, so the engine subclasses it.
    """

    marks_ends = splits_with_nltk = False

    def __init__(self, size: int, counts: Mapping[str, int]):
        self.size = self.output_size = size
        self.counts = counts

    def extended(self, counts: Mapping[str, int], is_target: NDArray[np.bool_]) -> Self:
        other = copy(self)
        other.counts = counts
        return other

    def spelled(self, word: str, cased: bool = False) -> str:
        return word

    def save(self, folder: Path) -> None:
        (folder / "foreign.json").write_bytes(msgspec.json.encode([self.size, self.counts]))

    @classmethod
    def load(cls, folder: Path) -> Self:
        with stored_file(folder / "foreign.json") as content:
            return cls(*msgspec.json.decode(content, type=tuple[int, dict[str, int]]))
