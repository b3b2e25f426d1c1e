"""Which columns of a table hold a record."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

from tx_tui.corpora.common.printable import printable
from tx_tui.corpora.errors import UserError
from tx_tui.corpora.spec import DataSpec

# The languages that a column may be named for. It is a short list on purpose: in the whole of
# ISO 639, `id`, `src`, `key` and `label` are languages too.
_LANGUAGES = (
    "ar arabic, cs czech čeština, da danish dansk, de german deutsch, el grc greek, "
    "en english englisch anglais, es spanish español, fi finnish suomi, "
    "fr french français französisch, he hebrew, hi hindi, hu hungarian magyar, "
    "it italian italiano, ja japanese, ko korean, la latin latein latina, nl dutch nederlands, "
    "no norwegian norsk, pl polish polski, pt portuguese português, ro romanian, ru russian, "
    "sv swedish svenska, th thai, tr turkish, uk ukrainian, vi vietnamese, zh chinese"
)
_SIDES = ("source src input original quelle", "target tgt trg output translation ziel übersetzung")
_MEANINGS = {
    name: names.split()[0] for names in (*_LANGUAGES.split(","), *_SIDES) for name in names.split()
}
_TEXT = {"text", "texts", "sentence", "sentences", "content"}
_ROW_NUMBER = {"", "#", "id", "idx", "index", "nr", "nr.", "no."}
_IN_HEADERS = {*_MEANINGS, *_TEXT, *_ROW_NUMBER, "language"}
_REGION = re.compile(r"\b([a-z]{2,3})[-_][A-Z]{2}\b")  # en-US
_LISTED = 12


class UnclearColumns(UserError):
    """Neither the user nor the names say which columns to read."""


@dataclass(frozen=True)
class ColumnChoice(ABC):
    """What the user asked of the table called `name`. Each record type has a subclass."""

    spec: DataSpec
    name: str

    counts: ClassVar[tuple[int, ...]]  # how many `--columns` may name, the usual number first
    example: ClassVar[str]  # of `--columns`
    too_few: ClassVar[str]  # the way out for a table that is too narrow
    nested: ClassVar[bool] = False  # a cell of JSON or Parquet may be a list, which stays one
    objects: ClassVar[frozenset[str]] = frozenset()
    """The columns in which a JSON object is one cell. With any, nested values keep their types."""

    @property
    @abstractmethod
    def wanted(self) -> str:
        """What is looked for: the end of "It isn't clear where the table has the text"."""

    @abstractmethod
    def usual(self, names: Sequence[str]) -> list[list[list[int]]]:
        """The usual layouts, best first. Each lists, for each cell, the columns that fit it."""

    def are_for_something_else(self, names: Sequence[str]) -> bool:
        """Whether a table's only columns are not to be read, by their names."""
        return False

    @property
    def count(self) -> int:
        return self.counts[0]

    def columns(self, names: Sequence[str]) -> list[int]:
        """The positions of a record's cells."""
        if found := self.named(names):
            return found
        if self.spec.columns:
            return [self._position(wanted, names) for wanted in self.spec.column_names]
        found = [n for n, name in enumerate(names) if name.strip().lower() not in _ROW_NUMBER]
        if len(names) == self.count and not self.is_header(names):
            found = list(range(len(names)))  # a first row of text, be it blank or "No."
        if len(found) != self.count or self.are_for_something_else([names[n] for n in found]):
            raise self._unclear(names)
        return found

    def named(self, names: Sequence[str]) -> list[int]:
        """Returns the positions of the columns if their names alone settle them, or else none."""
        if any(map(str.isdigit, self.spec.column_names)):
            return []
        if self.spec.columns:
            options = [[by_name(wanted, names) for wanted in self.spec.column_names]]
        else:
            options = self.usual(names)
        settled = (option for option in options if all(len(found) == 1 for found in option))
        return [found[0] for found in next(settled, [])]

    def is_header(self, row: Sequence[str]) -> bool:
        """Whether a table's first row names its columns. In doubt, it is taken for text."""
        if self.named(row):
            return True
        cells = [words for words in map(_words, row) if words]
        known = ["".join(words) for words in cells if _IN_HEADERS.issuperset(words)]
        # Alone, a short code such as `no` or `ja` may well be a word.
        return len(known) == len(cells) or any(len(name) > 3 or name == "id" for name in known)

    def _position(self, wanted: str, names: Sequence[str]) -> int:
        if len(found := by_name(wanted, names)) == 1:
            return found[0]
        if wanted in map(str, range(1, len(names) + 1)):
            return int(wanted) - 1
        raise UserError(
            f"{self.name} has {'more than one' if found else 'no'} column {wanted!r}: give "
            f"--columns a name or a number from {_listed(names)}"
        )

    def _unclear(self, names: Sequence[str]) -> UnclearColumns:
        if len(names) < self.count:
            return UnclearColumns(
                f"{self.name} has too few columns ({_listed(names)}): {self.too_few}"
            )
        return UnclearColumns(
            f"It isn't clear where {self.name} has {self.wanted}: its columns are "
            f"{_listed(names)}. Choose by name or number, with --columns "
            + ",".join("ABC"[: self.count])
        )


@lru_cache
def language_code(name: str) -> str:
    """Returns a language's code: `la` for `lat`, `Latin` or `la-Grek`.

    As in TEI P4, `greek` is `grc`.
    """
    name = re.split(r"[-_]", name.strip().casefold())[0]
    return "grc" if name in ("grc", "gk", "greek") else _MEANINGS.get(name) or _short(name)


@lru_cache
def _short(word: str) -> str:
    """Turns a language's three-letter code into its two-letter one. Any other word stays."""
    if word in _MEANINGS or not re.fullmatch("[a-z]{3}", word):
        return word
    from langcodes import Language  # it is slow to load, and most tables don't need it

    return Language.get(word).language or word


def by_name(wanted: str, names: Sequence[str]) -> list[int]:
    """Finds the columns called `wanted`: exactly, in any case, or as in `translation.de`."""
    folded = [name.strip().casefold() for name in names]
    return (
        [n for n, name in enumerate(names) if name == wanted]
        or [n for n, name in enumerate(folded) if name == wanted.casefold()]
        or [n for n, name in enumerate(folded) if name == f"translation.{wanted.casefold()}"]
    )


def by_meaning(wanted: str, names: Sequence[str]) -> list[int]:
    meaning = _MEANINGS.get(_short(wanted.casefold()), wanted)
    return [n for n, name in enumerate(names) if meaning in meanings(name)]


def meanings(name: str) -> set[str]:
    """Says what a column's name means.

    `text_de` means `de`, and `German (source)` both `de` and `source`.
    """
    words = [word for word in _words(name.removeprefix("translation.")) if word not in _TEXT]
    return {_MEANINGS[word] for word in words} if _MEANINGS.keys() >= set(words) else set()


def _words(name: str) -> list[str]:
    """Splits a column's name into words. `en-US` and `eng` are `en`, and a number is dropped."""
    name = re.sub(r"(?<=[^\W\d]) ?\d$", "", _REGION.sub(r"\1", name.strip()))
    words = re.findall(r"[^\s_()]+", name.casefold())
    return [code if (code := _short(word)) in _MEANINGS else word for word in words]


def _listed(names: Sequence[str]) -> str:
    shown = [repr(printable(name[:30])) for name in names[:_LISTED]]
    return ", ".join([*shown, "…"] if len(names) > _LISTED else shown)
