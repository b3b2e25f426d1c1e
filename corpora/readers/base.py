"""What a format's reader is given, and what it gives back."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.readers import files
from tx_tui.corpora.readers.columns import ColumnChoice
from tx_tui.corpora.readers.decoding import Decoder, split_lines
from tx_tui.corpora.records import Records, Text
from tx_tui.corpora.spec import DataSpec

# The chosen cells of each row, after its line or its number in the file. A cell is a
# string, unless the choice of columns is `nested`.
Rows = Iterator[tuple[int | str, list[Any]]]
# A variant is the same text again: lemmatized, transliterated, or letter by letter.
DocumentRole = Literal["original", "translation", "variant"]


class Malformed(UserError):
    """A document is broken. Among others that aren't, it is left out and named."""


@dataclass(frozen=True, kw_only=True)
class DatasetCard:
    """How a Hub dataset's card says that its files are to be read."""

    csv: Mapping[str, Any] = field(default_factory=dict)  # for pandas.read_csv
    json_field: str = ""
    encoding: str = "utf-8"
    features: Mapping[str, Any] = field(default_factory=dict)  # as `Features.to_dict` gives them


@dataclass(frozen=True, kw_only=True)
class File:
    path: Path  # only a name: an archive's member is not on the disk
    content: bytes
    spec: DataSpec
    choice: ColumnChoice
    records: Records[Any]  # for what is dropped and noted
    card: DatasetCard = field(default_factory=DatasetCard)
    room: int  # how many bytes the content may unpack to
    tick: Callable[[], None]  # to be called often, so that reading can be cancelled

    @cached_property
    def label(self) -> str:
        return files.escaped(self.path.name)

    def text(self) -> str:
        given = self.spec.encoding
        decoder = Decoder(self.card.encoding if given == "utf-8" else given, self.path)
        text = decoder.decode(self.content)
        self.drop("carriage returns inside a line, read as spaces", decoder.stray_returns)
        return text

    def lines(self) -> list[str]:
        return split_lines(self.text(), self.path)

    def placed(self, text: str, where: int | str) -> Text:
        return Text(text, ((0, f"{self.label}:{where}"),))

    def drop(self, what: str, count: int = 1) -> None:
        if count:
            self.records.dropped[what] += count


@dataclass(frozen=True)
class Document:
    """A file's texts, or those of one of its parts, such as an inscription's translation."""

    texts: list[Text]
    language: str = ""  # as declared
    role: DocumentRole = "original"
    work: str = ""  # the same for all editions of one work
    edition: str = ""  # the same for all parts of one edition
    leiden: bool | None = None  # whether its brackets are an editor's, if its format tells
