"""A tokenized corpus in a flat folder of plain data. Runs keep a copy, so the format is stable.

corpus.json                  format, summary, and where the focus starts
tokenizer.json               for `tokenizers`; tokenizer_rules.json and word_counts.json go with it
spellings.json               how the text spells the words that the rules fold; earlier runs lack it
foreign.json                 for a pretrained model's tokenizer instead, beside that model's files
SPLIT.safetensors            ids and lengths, each in the smallest unsigned type that holds them
SPLIT.places.json            the citations of running text, if its source has any
SPLIT.signs.json             which letters of running text are an editor's, if any are
val.json, test.json          the held-out pairs as text, for scoring
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec
import numpy as np
import safetensors.numpy
from numpy.typing import ArrayLike, NDArray

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.records import Pair
from tx_tui.corpora.summary import Summary
from tx_tui.corpora.tokenization.stored import stored_file
from tx_tui.corpora.tokenization.tokenizer import ForeignTokenizer, Tokenizer
from tx_tui.corpora.tokenization.verbatim_tokenizer import VerbatimTokenizer

FORMAT = 1

Integers = NDArray[np.integer]
T = TypeVar("T")


@dataclass(frozen=True)
class Sequences:
    """Sequences of ids, end to end."""

    ids: NDArray[np.int32]
    offsets: NDArray[np.int64]  # one more than there are sequences

    @classmethod
    def from_lengths(cls, ids: ArrayLike, lengths: ArrayLike) -> Self:
        ends = np.cumsum(np.asarray(lengths), dtype=np.int64)
        return cls(np.asarray(ids, np.int32), np.concatenate([np.zeros(1, np.int64), ends]))

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> NDArray[np.int32]:
        index = range(len(self))[index]
        return self.ids[self.offsets[index] : self.offsets[index + 1]]

    def take(self, indices: Integers) -> "Sequences":
        """The sequences at `indices`, in that order."""
        lengths = self.lengths.astype(np.int32)[indices]
        positions = self.offsets.astype(np.int32)[indices]
        positions -= np.cumsum(lengths, dtype=np.int32) - lengths
        positions = np.repeat(positions, lengths)
        positions += np.arange(len(positions), dtype=np.int32)
        return Sequences.from_lengths(self.ids[positions], lengths)

    def arrays(self, name: str) -> dict[str, Integers]:
        """Returns the arrays to store, which `StoredSplit.sequences` reads back."""
        return {f"{name}.ids": self.ids, f"{name}.lengths": self.lengths}


@dataclass(frozen=True)
class StoredSplit:
    """A split's files. Raising any error while loading from it marks them as damaged."""

    name: str
    folder: Path
    arrays: Mapping[str, Integers]
    vocabulary_size: int
    focus_start: int

    def sequences(self, name: str) -> Sequences:
        ids, lengths = self.arrays[f"{name}.ids"], self.arrays[f"{name}.lengths"]
        if lengths.sum() != len(ids) or ids.max() >= self.vocabulary_size:
            raise ValueError("the ids don't match their lengths or the vocabulary")
        return Sequences.from_lengths(ids, lengths)

    def json(self, suffix: str, shape: type[list[T]], count: int) -> list[T]:
        with stored_file(self.folder / f"{self.name}{suffix}") as content:
            if len(items := msgspec.json.decode(content, type=shape)) != count:
                raise ValueError("the items and their ids differ in number")
        return items


class Split(ABC):
    """The ids of one split. Each record type has a subclass."""

    @property
    @abstractmethod
    def token_ids(self) -> list[Integers]:
        """All the token ids, in one array for each side of the records."""

    @abstractmethod
    def stored(self) -> tuple[dict[str, Integers], dict[str, object]]:
        """Returns what to store.

        That is arrays of integers from 0 up, by name, and JSON files by what follows the split's
        name.
        """

    @classmethod
    @abstractmethod
    def load(cls, stored: StoredSplit) -> Self: ...


SplitT = TypeVar("SplitT", bound=Split)


def _no_indices() -> NDArray[np.int64]:
    return np.zeros(0, np.int64)


@dataclass(frozen=True)
class Citations:
    """Where the words stand in the source. Each name holds until the next one starts."""

    starts: NDArray[np.int64] = field(default_factory=_no_indices)  # word indices
    names: Sequence[str] = ()

    def of(self, word: int) -> str:
        after = int(np.searchsorted(self.starts, word, "right"))
        return self.names[after - 1] if after else ""


@dataclass(frozen=True)
class TextSplit(Split):
    words: Sequences  # the running text, one entry a word
    document_starts: NDArray[np.int64]  # word indices
    focus_start: int = 0  # the word at which the text that resembles validation begins
    gaps: NDArray[np.int64] = field(default_factory=_no_indices)  # the words that follow lost text
    citations: Citations = Citations()
    signs: Mapping[int, str] = field(default_factory=dict)  # by word: see `supplements`
    written: Sequence[str] = ()  # each word as text; a stored split has none

    def unbroken(self, words: ArrayLike) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Returns the start and the stop of the gapless stretch that each of `words` is in."""
        bounds = np.concatenate([[0], self.gaps, [len(self.words)]])
        following = np.searchsorted(self.gaps, words, "right")
        return bounds[following], bounds[following + 1]

    @property
    def token_ids(self) -> list[Integers]:
        return [self.words.ids]

    def stored(self) -> tuple[dict[str, Integers], dict[str, object]]:
        arrays = self.words.arrays("words") | {"document_starts": self.document_starts}
        if len(self.gaps):
            arrays["gaps"] = self.gaps
        files: dict[str, object] = {}
        if any(places := self.citations.names):
            arrays["place_starts"], files[".places.json"] = self.citations.starts, places
        if self.signs:
            arrays["signed"], files[".signs.json"] = np.array([*self.signs]), [*self.signs.values()]
        return arrays, files

    @classmethod
    def load(cls, stored: StoredSplit) -> Self:
        documents = stored.arrays["document_starts"].astype(np.int64)
        gaps, starts, signed = (
            stored.arrays.get(name, _no_indices()).astype(np.int64)
            for name in ("gaps", "place_starts", "signed")
        )
        places = stored.json(".places.json", list[str], len(starts)) if len(starts) else ()
        signs = stored.json(".signs.json", list[str], len(signed)) if len(signed) else ()
        words, by_word = stored.sequences("words"), dict(zip(signed.tolist(), signs, strict=True))
        return cls(words, documents, stored.focus_start, gaps, Citations(starts, places), by_word)


@dataclass(frozen=True)
class PairSplit(Split):
    source: Sequences
    target: Sequences
    texts: list[Pair]  # as they were read; empty for "train"

    @property
    def token_ids(self) -> list[Integers]:
        return [self.source.ids, self.target.ids]

    def stored(self) -> tuple[dict[str, Integers], dict[str, object]]:
        arrays = self.source.arrays("source") | self.target.arrays("target")
        return arrays, {".json": self.texts} if self.texts else {}

    @classmethod
    def load(cls, stored: StoredSplit) -> Self:
        source, target = map(stored.sequences, ("source", "target"))
        if len(source) != len(target):
            raise ValueError("the sides differ in number")
        texts = [] if stored.name == "train" else stored.json(".json", list[Pair], len(source))
        return cls(source, target, texts)


class _Format(msgspec.Struct):
    format: int


class _Manifest(_Format):
    summary: Summary
    focus_start: int
    verbatim: bool = False
    foreign: bool = False


class Corpus:
    def __init__(self, folder: Path, tokenizer: Tokenizer, manifest: _Manifest):
        self.folder = folder
        self.tokenizer = tokenizer
        self.summary = manifest.summary
        self.kind = manifest.summary.kind
        self._focus_start = manifest.focus_start
        self._splits: dict[str, Any] = {}

    @classmethod
    def load(cls, folder: Path) -> Self:
        with stored_file(folder / "corpus.json") as content:
            if msgspec.json.decode(content, type=_Format).format > FORMAT:
                raise UserError(f"{folder} was written by a newer tx-tui: upgrade to open it")
            manifest = msgspec.json.decode(content, type=_Manifest)
        ours = VerbatimTokenizer if manifest.verbatim else Tokenizer
        return cls(folder, (ForeignTokenizer if manifest.foreign else ours).load(folder), manifest)

    def split(self, name: str, holder: type[SplitT]) -> SplitT:
        if name not in self._splits:
            if name not in self.summary.splits:
                raise UserError(f"This corpus has no {name} split: use val")
            focus_start = self._focus_start if name == "train" else 0
            with stored_file(self.folder / f"{name}.safetensors") as content:
                arrays = safetensors.numpy.load(content)
                stored = StoredSplit(name, self.folder, arrays, self.tokenizer.size, focus_start)
                self._splits[name] = holder.load(stored)
        split: SplitT = self._splits[name]
        return split

    def texts(self, split: str) -> TextSplit:
        return self.split(split, TextSplit)

    def pairs(self, split: str) -> PairSplit:
        return self.split(split, PairSplit)

    def with_split(self, name: str, split: Split) -> Self:
        corpus = copy(self)
        corpus._splits = self._splits | {name: split}
        return corpus


@dataclass(frozen=True)
class TokenizedCorpus:
    """A corpus that is yet to be written."""

    tokenizer: Tokenizer
    summary: Summary
    splits: Mapping[str, Split]
    focus_start: int = 0

    def summarized(self, **fields: object) -> Self:
        """Returns a copy with these fields of its summary replaced."""
        return replace(self, summary=msgspec.structs.replace(self.summary, **fields))

    def save(self, folder: Path) -> None:
        self.tokenizer.save(folder)
        for name, split in self.splits.items():
            arrays, files = split.stored()
            narrow = {key: row.astype(np.min_scalar_type(row.max())) for key, row in arrays.items()}
            (folder / f"{name}.safetensors").write_bytes(safetensors.numpy.save(narrow))
            for suffix, content in files.items():
                (folder / f"{name}{suffix}").write_bytes(msgspec.json.encode(content))
        verbatim = isinstance(self.tokenizer, VerbatimTokenizer)
        foreign = isinstance(self.tokenizer, ForeignTokenizer)
        manifest = _Manifest(FORMAT, self.summary, self.focus_start, verbatim, foreign)
        (folder / "corpus.json").write_bytes(msgspec.json.encode(manifest))
