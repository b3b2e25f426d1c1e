"""What a type of record must say about itself.

Checking a source imports its record type, so a type imports its tokenizing code on use.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic

from tx_tui.corpora.readers import files
from tx_tui.corpora.readers.columns import ColumnChoice
from tx_tui.corpora.readers.file_reader import FileReader
from tx_tui.corpora.readers.folders import FileChoice
from tx_tui.corpora.records import R, Records
from tx_tui.corpora.spec import DataSpec, Kind, Progress
from tx_tui.corpora.summary import FIRST_RECORDS, excerpt

if TYPE_CHECKING:
    from tx_tui.corpora.tokenization.corpus import Split, TokenizedCorpus
    from tx_tui.corpora.tokenization.tokenizer import Tokenizer


class Fit(IntEnum):
    """How surely data that can be read as one type of record were meant as that type."""

    POSSIBLE = 1
    PLAIN = 2  # nearly anything can be read as text
    STRUCTURED = 3
    DECLARED = 4  # by labels, or by the names of columns


@dataclass(frozen=True)
class Source(Generic[R]):
    """A checked source. Reading it may be slow, and is not needed if a result is cached."""

    spec: DataSpec
    fingerprint: str
    read: Callable[[], Records[R]]


class RecordType(ABC, Generic[R]):
    description: str
    """A name for such records, which fits in "This file has no running text in it"."""
    advice: str
    """A sentence that tells someone who is choosing a file what will do."""
    columns: type[ColumnChoice]
    """The class that finds a record's cells in a table."""
    also_takes: tuple[Kind, ...] = ()
    """The other kinds of catalog corpora that `converted` takes."""

    def converted(self, records: Records[Any]) -> Records[R]:
        return records

    @abstractmethod
    def files(self, spec: DataSpec) -> FileChoice:
        """Which files of a folder or an archive hold such records."""

    def files_by_split(self, paths: list[Path]) -> dict[str, list[Path]]:
        return files.by_split(paths)

    @abstractmethod
    def read(self, reader: FileReader[R], paths: Sequence[Path], split: str = "train") -> None:
        """Adds the records of the files to `reader.records`."""

    def fit(self, records: Records[R]) -> Fit:
        """Judges how surely the records were meant as this type.

        Raises `UserError` if of no use.
        """
        return Fit.STRUCTURED

    def notes(self, records: Records[R]) -> dict[str, str]:
        """Lines for the preview about all that was read, by their labels."""
        return {}

    @abstractmethod
    def shown(self, record: R) -> Sequence[str]:
        """The record's parts, as `data show` and the preview print them."""

    def preview(self, records: Records[R]) -> list[str]:
        first = records.splits["train"][:FIRST_RECORDS]
        return [" → ".join(map(excerpt, self.shown(record))) for record in first]

    @abstractmethod
    def prepare(
        self, source: Source[R], given: Tokenizer | None, progress: Progress
    ) -> TokenizedCorpus:
        """Splits the source, and tokenizes it with `given` or a vocabulary learnt from it."""

    @abstractmethod
    def encode(
        self, records: Records[R], spec: DataSpec, tokenizer: Tokenizer, progress: Progress
    ) -> Split:
        """Encodes all of the records as one split, to score a model on."""

    @abstractmethod
    def split_class(self) -> type[Split]:
        """The class that holds a split's ids, and stores and loads them."""


class WholeRecords(RecordType[R]):
    """Records that are never cut: each one is trained on, held out or dropped as a whole."""

    groups: str
    """A name for the groups, which fits in "The data has only 3 usable documents"."""

    @abstractmethod
    def key(self, record: R) -> Hashable:
        """Returns what makes two records the same.

        Training drops those that repeat a held-out one.
        """

    def group(self, record: R) -> Hashable:
        """Returns a record's group. All the records of a group go to the same split."""
        return self.key(record)

    def grouping(self, records: Sequence[R]) -> Callable[[R], Hashable]:
        """Returns `group`, or a function in its place if groups depend on the other records."""
        return self.group

    def stratum(self, record: R) -> Hashable:
        """Returns a record's stratum, each of which has its share held out.

        A group's first decides.
        """
        return None

    @abstractmethod
    def tokenize(
        self, records: Records[R], spec: DataSpec, given: Tokenizer | None, progress: Progress
    ) -> TokenizedCorpus:
        """Tokenizes records that have been split. It may add to their `dropped` and `notes`."""

    def split(self, records: Records[R]) -> Records[R]:
        from tx_tui.corpora.splits import split_whole

        group = self.grouping(records.splits["train"])
        return split_whole(records, self.key, group, self.stratum, self.groups)

    def prepare(
        self, source: Source[R], given: Tokenizer | None, progress: Progress
    ) -> TokenizedCorpus:
        records = self.split(source.read())
        return self.tokenize(records, source.spec, given, progress).summarized(
            first_records=self.preview(records), dropped=dict(+records.dropped), notes=records.notes
        )
