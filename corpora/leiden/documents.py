"""Reads the documents of a source as editions or as prose, and tells the preview which."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import regex

from tx_tui.corpora.leiden.detection import is_edition
from tx_tui.corpora.leiden.grammar import Reading, UnreadBracket, read_placed
from tx_tui.corpora.readers.base import Document
from tx_tui.corpora.records import GAP, Records, Text, citation
from tx_tui.corpora.summary import counted
from tx_tui.corpora.supplements import BROKEN, cut, filled, joined

_SHORT_CHARACTERS = 2000  # a file with one inscription may have no mark, so such files vote as one
_HYPHEN = r"(?<=[\p{L}\p{M}\p{Pe}>])[-‐]\]?"
_ENDS_IN_HYPHEN = regex.compile(rf"(?r){_HYPHEN}\s*\Z")
_LINE = regex.compile(rf"(?:{_HYPHEN} *\n|.)++")
_LEFT_OPEN = regex.compile(r"(?r)\[[^][]*+\p{L}[^][\p{L}]*+\Z")
_CLOSED_LATE = regex.compile(r"[^][\p{L}]*+\p{L}[^][]*+\]")
_BRACKET = regex.compile(r"[\[(<{/]")


def read_marks(documents: Sequence[Document], choice: str, records: Records[Any]) -> list[Document]:
    """Reads the editor's marks in the documents that are editions.

    `choice` is the setting `leiden`.
    """
    verdicts = _guesses(documents) if choice == "auto" else [choice == "yes"] * len(documents)
    unread: list[str] = []
    found = [
        replace(document, texts=[_read(text, document, unread) for text in _lines(document)])
        if is_leiden
        else document
        for document, is_leiden in zip(documents, verdicts, strict=True)
    ]
    if unread:
        records.dropped[f"lines with a bracket that can't be read ({unread[0]})"] += len(unread)
    in_doubt = [
        is_leiden
        for document, is_leiden in zip(documents, verdicts, strict=True)
        if document.leiden is None and any(_BRACKET.search(each.text) for each in document.texts)
    ]
    if in_doubt:
        records.notes["Brackets"] = _verdict(sum(in_doubt), in_doubt.count(False))
    return found


def _verdict(editions: int, others: int) -> str:
    if editions and others:
        leiden, prose = counted(editions, "documents"), counted(others, "documents")
        return f"read as Leiden in {leiden}, as prose in {prose} (--leiden yes or no decides)"
    if editions:
        return "read as an editor's, by the Leiden conventions (--leiden no keeps them)"
    return "read as prose (--leiden yes reads them as an editor's)"


def _guesses(documents: Sequence[Document]) -> list[bool]:
    texts = ["\n".join(t.text for t in each.texts) * (each.leiden is None) for each in documents]
    are_short_ones = is_edition("\n".join(text for text in texts if len(text) < _SHORT_CHARACTERS))
    return [
        each.leiden
        if each.leiden is not None
        else (are_short_ones and len(text) < _SHORT_CHARACTERS) or is_edition(text)
        for each, text in zip(documents, texts, strict=True)
    ]


def _lines(document: Document) -> list[Text]:
    """Returns the texts to read. Those between a supplement's two halves attest nothing.

    They may as well be whole inscriptions between two broken ones, so they get no brackets.
    """
    texts = list(_unhyphenated(document.texts))
    bracketed = [at for at, each in enumerate(texts) if "[" in each.text or "]" in each.text]
    for first, last in pairwise(bracketed):
        if _LEFT_OPEN.match(texts[first].text) and _CLOSED_LATE.match(texts[last].text):
            for at, (text, places, signs) in enumerate(texts[first + 1 : last], first + 1):
                texts[at] = Text(text, places, filled(signs, text, BROKEN))
    return texts


def _unhyphenated(texts: Sequence[Text]) -> Iterator[Text]:
    """Makes one text of the lines that a word runs across."""
    lines: list[tuple[str, str]] = []
    places: list[tuple[int, str]] = []
    size = 0
    for number, (text, own, signs) in enumerate(texts, 1):
        lines.append((text, signs))
        places += [(size + at, name) for at, name in own]
        size += len(text) + 1
        if number == len(texts) or not _ENDS_IN_HYPHEN.match(text):
            yield Text("\n".join(line for line, _ in lines), tuple(places), joined(lines))
            lines, places, size = [], [], 0


def _read(text: Text, document: Document, unread: list[str]) -> Text:
    """Reads an edition's marks.

    A line that can't be read becomes a gap, unless it is from EpiDoc.
    """
    parts: list[tuple[str, str]] = []  # each with its signs
    places: dict[int, str] = {}
    ahead, done, size = list(reversed(text.places)), 0, 0
    lines = list(_LINE.finditer(text.text))
    for line, signs in zip(lines, cut(text.signs, (line[0] for line in lines)), strict=True):
        parts.append((text.text[done : line.start()], ""))
        size += line.start() - done
        done = line.end()
        own = []
        while ahead and ahead[-1][0] < done:
            own.append(ahead.pop())
        offsets = [max(0, at - line.start()) for at, _ in own]
        try:
            read = read_placed(line[0], offsets, signs)
        except UnreadBracket as error:
            read = Reading(line[0], offsets, signs)
            if not document.leiden:
                unread.append(f"{error.bracket} at {citation(text.places, line.start())}")
                read = Reading(GAP, [0] * len(own), "")
        places |= {size + at: name for at, (_, name) in zip(read.offsets, own, strict=True)}
        parts.append((read.text, read.signs))
        size += len(read.text)
    if text.places and 0 not in places:
        places = {0: text.places[0][1]} | places
    whole = "".join(part for part, _ in parts) + text.text[done:]
    return Text(whole, tuple(places.items()), joined(parts))
