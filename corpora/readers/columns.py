"""Which columns of a table hold the text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.printable import printable
from tx_tui.corpora.spec import DataSpec, Kind

_LANGUAGES = (
    "ar ara arabic, cs ces czech čeština, da dan danish dansk, de deu ger german deutsch, "
    "el ell grc greek, en eng english englisch anglais, es spa spanish español, "
    "fi fin finnish suomi, fr fra fre french français französisch, he heb hebrew, hi hin hindi, "
    "hu hun hungarian magyar, it ita italian italiano, ja jpn japanese, ko kor korean, "
    "la lat latin latein latina, nl nld dutch nederlands, no nor norwegian norsk, "
    "pl pol polish polski, pt por portuguese português, ro ron romanian, ru rus russian, "
    "sv swe swedish svenska, th tha thai, tr tur turkish, uk ukr ukrainian, "
    "vi vie vietnamese, zh zho chinese"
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
class ColumnChoice:
    """What the user asked of the table called `name`."""

    spec: DataSpec
    kind: Kind
    name: str

    def columns(self, names: Sequence[str]) -> list[int]:
        """The positions of the text's column, or of the source's and the target's."""
        if found := self.named(names):
            return found
        if self.spec.columns:
            return [self._position(wanted, names) for wanted in self.spec.column_names]
        found = [n for n, name in enumerate(names) if name.strip().lower() not in _ROW_NUMBER]
        if len(names) == self._count and not self.is_header(names):
            found = list(range(len(names)))  # a first row of text, be it blank or "No."
        if len(found) != self._count or self._has_other_languages([names[n] for n in found]):
            raise self._unclear(names)
        return found

    def named(self, names: Sequence[str]) -> list[int]:
        """The columns, if their names alone settle it."""
        if any(map(str.isdigit, self.spec.column_names)):
            return []
        if self.spec.columns:
            options = [[_spelt(wanted, names) for wanted in self.spec.column_names]]
        elif self.kind == "texts":
            options = [[_spelt(name, names)] for name in ("text", "sentence", "content")]
        else:
            languages = self.spec.languages
            options = [
                [_spelt(language, names) for language in languages],
                [_meaning(language, names) for language in languages],
                [_meaning(side, names) for side in ("source", "target")],
            ]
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

    @property
    def _count(self) -> int:
        return 1 if self.kind == "texts" else 2

    def _has_other_languages(self, names: list[str]) -> bool:
        """Whether a pair was asked for, and these columns are named for a different one."""
        if self.kind == "texts" or self.spec.pair == DataSpec(source="-").pair:
            return False
        return all(_meant(name) - {"source", "target"} for name in names)

    def _position(self, wanted: str, names: Sequence[str]) -> int:
        if len(found := _spelt(wanted, names)) == 1:
            return found[0]
        if wanted in map(str, range(1, len(names) + 1)):
            return int(wanted) - 1
        raise UserError(
            f"{self.name} has {'more than one' if found else 'no'} column {wanted!r}: give "
            f"--columns a name or a number from {_listed(names)}"
        )

    def _unclear(self, names: Sequence[str]) -> UnclearColumns:
        if len(names) < self._count:
            return UnclearColumns(
                f"{self.name} has too few columns ({_listed(names)}): give each sentence and its "
                "translation a column, or give two parallel files as SOURCE,TARGET"
            )
        wanted = "the text" if self.kind == "texts" else f"the {self.spec.pair} pairs"
        return UnclearColumns(
            f"It isn't clear where {self.name} has {wanted}: its columns are {_listed(names)}. "
            f"Choose by name or number, with --columns {'A' if self.kind == 'texts' else 'A,B'}"
        )


@lru_cache
def language_code(name: str) -> str:
    """`la` for `lat`, `Latin` or `la-Grek`. As in TEI P4, plain `greek` is Ancient Greek."""
    name = re.split(r"[-_]", name.strip().casefold())[0]
    return "grc" if name in ("grc", "gk", "greek") else _MEANINGS.get(name, name)


def _spelt(wanted: str, names: Sequence[str]) -> list[int]:
    """The best matches: as typed, or in any letter case, or nested, as `de` in `translation.de`."""
    folded = [name.strip().casefold() for name in names]
    return (
        [n for n, name in enumerate(names) if name == wanted]
        or [n for n, name in enumerate(folded) if name == wanted.casefold()]
        or [n for n, name in enumerate(folded) if name == f"translation.{wanted.casefold()}"]
    )


def _meaning(wanted: str, names: Sequence[str]) -> list[int]:
    meaning = _MEANINGS.get(wanted.casefold(), wanted)
    return [n for n, name in enumerate(names) if meaning in _meant(name)]


def _meant(name: str) -> set[str]:
    """`de` for `German`, `text_de` or `translation.deu`; also `source` for `German (source)`."""
    words = [word for word in _words(name.removeprefix("translation.")) if word not in _TEXT]
    return {_MEANINGS[word] for word in words} if _MEANINGS.keys() >= set(words) else set()


def _words(name: str) -> list[str]:
    """Without a region or a number: `en-US` is `en`, and `Sentence 1` is `sentence`."""
    name = re.sub(r"(?<=[^\W\d]) ?\d$", "", _REGION.sub(r"\1", name.strip()))
    return re.findall(r"[^\s_()]+", name.casefold())


def _listed(names: Sequence[str]) -> str:
    shown = [repr(printable(name[:30])) for name in names[:_LISTED]]
    return ", ".join([*shown, "…"] if len(names) > _LISTED else shown)
