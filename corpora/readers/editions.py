"""Chooses which of a library's files to read: the originals, and one edition of each work."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.readers.base import Document, DocumentRole
from tx_tui.corpora.readers.columns import language_code
from tx_tui.corpora.records import Records
from tx_tui.corpora.spec import DataSpec
from tx_tui.corpora.summary import counted

ALL = "all"

# Perseus's names are surer than its headers: phi0690.phi003.perseus-lat2.xml, cic.att_eng.xml.
_NAMES = (
    re.compile(r"([a-z]+\d\w*\.\w+)\.[\w-]+-([a-z]{3})\d+[a-z]?\.xml(?:\.gz)?"),
    re.compile(r"(.+)_(lat|gk|eng)\.xml(?:\.gz)?"),
)
CLASSICAL = ("la", "grc")
_TRANSLATIONS = f"translations (--language CODE or {ALL} reads them)"
_OTHER_EDITIONS = f"other editions of a work (--language {ALL} reads them)"


def as_named(path: Path) -> Document:
    """Returns an empty document with the work, language and role that a file's name gives."""
    for pattern in _NAMES:
        if found := pattern.fullmatch(path.name):
            language = language_code(found[2])
            role: DocumentRole = "original" if language in CLASSICAL else "translation"
            return Document([], language, role, found[1])
    return Document([])


class Editions:
    """Chooses by `spec.language`, and tells `records` what it saw and left out."""

    def __init__(self, spec: DataSpec, records: Records[Any]):
        self._source, self._records = spec.source, records
        self._wanted = language_code(spec.language)
        self._seen: Counter[str] = Counter()
        self._read: set[str] = set()

    def worth_reading(self, paths: Sequence[Path]) -> list[Path]:
        """Leaves out the files that their names rule out, which are half of a Perseus folder."""
        named = [as_named(path) for path in paths]
        has_original = any(each.work and each.role == "original" for each in named)
        kept = []
        for path, document in zip(paths, named, strict=True):
            if reason := self._objection(document, has_original):
                self._seen[document.language] += 1
                self._records.dropped[reason] += 1
            else:
                kept.append(path)
        return kept

    def choose(self, documents: list[Document]) -> list[Document]:
        documents = [document for document in documents if document.texts]
        self._seen.update(document.language for document in documents if document.role != "variant")
        has_original = any(each.role == "original" and each.edition for each in documents)
        fitting = []
        for document in documents:
            if reason := self._objection(document, has_original):
                self._records.dropped[reason] += 1
            else:
                fitting.append(document)
        chosen = fitting if self._wanted == ALL else self._fullest(fitting)
        self._read.update(document.language for document in chosen)
        self._note()
        return chosen

    def _objection(self, document: Document, has_original: bool) -> str:
        if self._wanted == ALL:
            return ""
        if document.role == "variant":
            return _OTHER_EDITIONS
        if self._wanted:
            is_other = document.language not in ("", self._wanted)
            is_unknown = not document.language and document.role == "translation"
            return f"documents not in {self._wanted}" if is_other or is_unknown else ""
        return _TRANSLATIONS if has_original and document.role == "translation" else ""

    def _fullest(self, documents: list[Document]) -> list[Document]:
        """Keeps a work's longest edition in each language, as some have only a part of it."""
        sizes: Counter[tuple[str, str, str]] = Counter()
        for each in documents:
            sizes[each.work, each.language, each.edition] += sum(len(t.text) for t in each.texts)
        best = {
            (work, language): name for work, language, name in sorted(sizes, key=sizes.__getitem__)
        }
        chosen = [
            each
            for each in documents
            if not each.work or each.edition == best[each.work, each.language]
        ]
        if len(chosen) < len(documents):
            self._records.dropped[_OTHER_EDITIONS] += len(documents) - len(chosen)
        return chosen

    def _note(self) -> None:
        seen = ", ".join(
            f"{language or 'undeclared'} ({counted(count, 'documents')})"
            for language, count in self._seen.most_common()
        )
        if not any(self._seen):
            if self._wanted not in ("", ALL):
                self._records.notes.setdefault("Languages", "no file declares one, so all are read")
        elif not self._read and self._wanted:
            raise UserError(
                f"{self._source} has no text in {self._wanted}, only {seen}: "
                f"give --language one of these, or {ALL}"
            )
        else:
            read = ", ".join(each or "undeclared" for each in self._seen if each in self._read)
            self._records.notes["Languages"] = seen + (len(self._seen) > 1) * f"; read: {read}"
