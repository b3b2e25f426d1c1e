"""Plain text: each line is a text."""

import re

from tx_tui.corpora.readers.base import Document, File
from tx_tui.corpora.readers.text import gutenberg
from tx_tui.corpora.records import GAP, Text

_PRINTED_GAP = re.compile(r"\[(?: ?[-–—.]){3,} ?\]")  # [---], [- - -] or [...]


def read(file: File) -> list[Document]:
    lines = file.lines()
    kept = gutenberg.book(lines, file, "lines")
    if not file.records.verbatim:
        return [Document([file.placed(with_gaps(lines[n]), n + 1) for n in kept if lines[n]])]
    places, offset = [], 0
    for n in kept:
        places.append((offset, f"{file.label}:{n + 1}"))
        offset += len(lines[n]) + 1
    return [Document([Text("\n".join(lines[n] for n in kept), places)])]


def with_gaps(text: str) -> str:
    return _PRINTED_GAP.sub(GAP, text)
