"""A tokenized corpus in a flat folder of plain data. Runs keep a copy, so the format is stable.

corpus.json                  format, summary, and where the focus starts
tokenizer.json               for `tokenizers`; tokenizer_rules.json and word_counts.json go with it
foreign.json                 for a pretrained model's tokenizer instead, beside that model's files
SPLIT.safetensors            ids and lengths, each in the smallest unsigned type that holds them
SPLIT.places.json            the citations of running text, if its source has any
val.json, test.json          the held-out pairs as text, for scoring
"""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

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
class TextSplit:
    words: Sequences  # the running text, one entry a word
    document_starts: NDArray[np.int64]  # word indices
    focus_start: int = 0  # the word at which the text that resembles validation begins
    gaps: NDArray[np.int64] = field(default_factory=_no_indices)  # the words that follow lost text
    citations: Citations = Citations()
    written: Sequence[str] = ()  # each word as text; a stored split has none

    def unbroken(self, words: ArrayLike) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Where the text without a gap that each of `words` is in starts, and where it stops."""
        bounds = np.concatenate([[0], self.gaps, [len(self.words)]])
        following = np.searchsorted(self.gaps, words, "right")
        return bounds[following], bounds[following + 1]


@dataclass(frozen=True)
class PairSplit:
    source: Sequences
    target: Sequences
    texts: list[Pair]  # as they were read; empty for "train"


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
        self._texts: dict[str, TextSplit] = {}
        self._pairs: dict[str, PairSplit] = {}

    @classmethod
    def load(cls, folder: Path) -> Self:
        with stored_file(folder / "corpus.json") as content:
            if msgspec.json.decode(content, type=_Format).format > FORMAT:
                raise UserError(f"{folder} was written by a newer tx-tui: upgrade to open it")
            manifest = msgspec.json.decode(content, type=_Manifest)
        ours = VerbatimTokenizer if manifest.verbatim else Tokenizer
        return cls(folder, (ForeignTokenizer if manifest.foreign else ours).load(folder), manifest)

    def texts(self, split: str) -> TextSplit:
        if split not in self._texts:
            with stored_file(self._split_file(split)) as content:
                arrays = safetensors.numpy.load(content)
                self._texts[split] = TextSplit(
                    self._sequences(arrays, "words"),
                    arrays["document_starts"].astype(np.int64),
                    self._focus_start if split == "train" else 0,
                    arrays.get("gaps", _no_indices()).astype(np.int64),
                    self._citations(split, arrays),
                )
        return self._texts[split]

    def pairs(self, split: str) -> PairSplit:
        if split not in self._pairs:
            with stored_file(self._split_file(split)) as content:
                arrays = safetensors.numpy.load(content)
                source, target = (self._sequences(arrays, side) for side in ("source", "target"))
                if len(source) != len(target):
                    raise ValueError("the sides differ in number")
            texts: list[Pair] = []
            if split != "train":
                with stored_file(self.folder / f"{split}.json") as content:
                    texts = msgspec.json.decode(content, type=list[Pair])
                    if len(texts) != len(source):
                        raise ValueError("texts and ids differ in number")
            self._pairs[split] = PairSplit(source, target, texts)
        return self._pairs[split]

    def with_split(self, name: str, split: TextSplit | PairSplit) -> Self:
        corpus = copy(self)
        if isinstance(split, TextSplit):
            corpus._texts = self._texts | {name: split}
        else:
            corpus._pairs = self._pairs | {name: split}
        return corpus

    def _citations(self, split: str, arrays: Mapping[str, Integers]) -> Citations:
        if "place_starts" not in arrays:
            return Citations()
        with stored_file(self.folder / f"{split}.places.json") as content:
            names = msgspec.json.decode(content, type=list[str])
            if len(names) != len(arrays["place_starts"]):
                raise ValueError("places and their starts differ in number")
        return Citations(arrays["place_starts"].astype(np.int64), names)

    def _split_file(self, split: str) -> Path:
        if split not in self.summary.splits:
            raise UserError(f"This corpus has no {split} split: use val")
        return self.folder / f"{split}.safetensors"

    def _sequences(self, arrays: Mapping[str, Integers], name: str) -> Sequences:
        ids, lengths = arrays[f"{name}.ids"], arrays[f"{name}.lengths"]
        if lengths.sum() != len(ids) or ids.max() >= self.tokenizer.size:
            raise ValueError("the ids don't match their lengths or the vocabulary")
        return Sequences.from_lengths(ids, lengths)


@dataclass(frozen=True)
class Tokenized:
    """A corpus that is yet to be written."""

    tokenizer: Tokenizer
    summary: Summary
    splits: Mapping[str, TextSplit | PairSplit]

    def save(self, folder: Path) -> None:
        self.tokenizer.save(folder)
        for name, split in self.splits.items():
            if isinstance(split, TextSplit):
                arrays = _arrays("words", split.words) | {"document_starts": split.document_starts}
                if len(split.gaps):
                    arrays["gaps"] = split.gaps
                if any(places := split.citations.names):
                    arrays["place_starts"] = split.citations.starts
                    (folder / f"{name}.places.json").write_bytes(msgspec.json.encode(places))
            else:
                arrays = _arrays("source", split.source) | _arrays("target", split.target)
                if split.texts:
                    (folder / f"{name}.json").write_bytes(msgspec.json.encode(split.texts))
            narrow = {key: row.astype(np.min_scalar_type(row.max())) for key, row in arrays.items()}
            (folder / f"{name}.safetensors").write_bytes(safetensors.numpy.save(narrow))
        train = self.splits["train"]
        focus_start = train.focus_start if isinstance(train, TextSplit) else 0
        verbatim = isinstance(self.tokenizer, VerbatimTokenizer)
        foreign = isinstance(self.tokenizer, ForeignTokenizer)
        manifest = _Manifest(FORMAT, self.summary, focus_start, verbatim, foreign)
        (folder / "corpus.json").write_bytes(msgspec.json.encode(manifest))


def _arrays(name: str, sequences: Sequences) -> dict[str, Integers]:
    return {f"{name}.ids": sequences.ids, f"{name}.lengths": sequences.lengths}
