"""Tables of labelled texts. A row is a text or one word, and a cell may list tags or spans."""

import ast
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.labelled import OUTSIDE, Labelled, is_iob, word_spans
from tx_tui.corpora.readers.base import File, Rows
from tx_tui.corpora.readers.label_columns import LabelColumns, class_names

_SPAN_KEYS = (("start_offset", "start"), ("end_offset", "end"), ("label",))
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?\d+""")
_MOST = 0.9  # of the rows decide what sort of table it is


@dataclass(slots=True)
class _Row:
    number: int | str
    text: Any
    label: Any
    document: str = ""
    sentence: str = ""


def read(file: File, rows: Rows) -> Iterator[Labelled]:
    table = _table(file, rows)
    if sentences := _sentences(table):
        for each in sentences:
            words, tags = [row.text for row in each], [row.label.strip() for row in each]
            yield Labelled.of_words(words, tags, f"{file.label}:{each[0].number}", each[0].document)
        return
    listed = [row.label for row in table if isinstance(row.label, list) and row.label]
    has_spans = any(isinstance(cell[0], list | tuple | dict) for cell in listed)
    for row in table:
        text, label, where, document = (
            row.text,
            row.label,
            f"{file.label}:{row.number}",
            row.document,
        )
        if isinstance(text, list):
            if label and (not isinstance(label, list) or len(label) != len(text)):
                raise UserError(f"{where} has not one tag for each word: mend it there")
            tags = ["" if tag is None else str(tag).strip() for tag in label or [""] * len(text)]
            yield Labelled.of_words(list(map(str, text)), tags, where, document)
        elif not isinstance(text, str) or isinstance(label, dict):
            raise UserError(f"{where} has no plain text or label: choose others with --columns")
        elif has_spans and label != "":
            yield _with_spans(file, text, label, where, document)
        elif isinstance(label, list) and len(label) > 1:
            raise UserError(f"{where} has {len(label)} labels, and a text can have one: mend it")
        else:
            name = "".join(map(str, label)).strip()
            yield Labelled(text.strip(), (name,), (), where, document)


def _table(file: File, rows: Rows) -> list[_Row]:
    """Reads the rows, and undoes what saving did to their lists, names and merged cells."""
    choice, table = file.choice, []
    assert isinstance(choice, LabelColumns)
    for number, (text, label, *rest) in rows:
        roles = zip(list(choice.chosen)[2:], rest, strict=True)
        table.append(_Row(number, text, label, **{role: str(it).strip() for role, it in roles}))
    if not table:
        return []
    if all(isinstance(cell, str) for row in table for cell in (row.text, row.label)):
        _restore_lists([row for row in table if row.label])
    if names := class_names(file, choice.chosen["label"]):
        for row in table:
            if isinstance(row.label, list):
                row.label = [names.get(str(each), each) for each in row.label]
            else:
                row.label = names.get(str(row.label), row.label)
    for role in "document", "sentence":
        # A group may be named in its first row only, as a merged cell is saved.
        if not any(getattr(a, role) == getattr(b, role) != "" for a, b in pairwise(table)):
            for above, row in pairwise(table):
                setattr(row, role, getattr(row, role) or getattr(above, role))
    return table


def _restore_lists(rows: list[_Row]) -> None:
    """Turns cells back into the lists that were saved as text: in brackets, or with spaces."""
    if all(_as_list(row.label) is not None for row in rows):
        for row in rows:
            row.text, row.label = _as_list(row.text) or row.text, _as_list(row.label)
        return
    sizes = [(len(row.text.split()), len(row.label.split())) for row in rows]
    if sum(a == b for a, b in sizes) >= _MOST * len(rows) and len({b for _, b in sizes}) > 2:
        for row in rows:
            row.text, row.label = row.text.split(), row.label.split()


def _as_list(cell: str) -> list[Any] | None:
    """Reads a list as Python prints it, or as NumPy does, without commas."""
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    is_flat = not _ITEM.sub("", cell[1:-1]).replace(",", "").strip()
    try:
        if is_flat:
            return [str(ast.literal_eval(item)) for item in _ITEM.findall(cell)]
        return list(ast.literal_eval(cell))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return None


def _sentences(table: list[_Row]) -> list[list[_Row]]:
    """Returns the sentences of a table that has a word in each row, and none for any other table.

    A sentence ends at an empty row, or where the column for sentences or documents changes.
    """
    if not all(isinstance(cell, str) for row in table for cell in (row.text, row.label)):
        return []
    if sum(len(row.text.split()) < 2 for row in table) < _MOST * len(table):
        return []

    def sentence(numbered: tuple[int, _Row]) -> tuple[int, str, str]:
        index, row = numbered
        return int(str(row.number).rpartition(":")[2]) - index, row.document, row.sentence

    groups = ([row for _, row in it if row.text] for _, it in groupby(enumerate(table), sentence))
    found, labels = list(filter(None, groups)), {row.label for row in table}
    # Single words may be texts too, such as names by country. Their groups don't mix labels.
    mixed = sum(len({row.label for row in each}) > 1 for each in found)
    has_tags = len(found) > 1 and (mixed > len(found) / 2 or any(row.sentence for row in table))
    are_tags = has_tags and len(found) < len(table) / 2
    return found if are_tags or (OUTSIDE in labels and is_iob(labels)) else []


def _with_spans(file: File, text: str, cell: Any, where: str, document: str) -> Labelled:
    """Turns spans of characters into IOB2 tags. A span's end inside a word splits the word."""
    try:
        marked = [_span(each, len(text)) for each in cell]
    except (ValueError, TypeError, StopIteration):
        raise UserError(
            f"{where} has a span that is not [start, end, label] inside its text: mend it there"
        ) from None
    cuts = sorted({0, len(text), *(at for start, stop, _ in marked for at in (start, stop))})
    words = tuple(
        (offset + start, offset + stop)
        for offset, end in pairwise(cuts)
        for start, stop in word_spans(text[offset:end])
    )
    starts, tags = [start for start, _ in words], [OUTSIDE] * len(words)
    for start, stop, label in sorted(marked, key=lambda span: span[0] - span[1]):
        inside = range(bisect_left(starts, start), bisect_left(starts, stop))
        if any(tags[at] != OUTSIDE for at in inside):
            file.drop("spans that overlap a longer one")
            continue
        for at in inside:
            tags[at] = f"{'B' if at == inside[0] else 'I'}-{label}"
    return Labelled(text, tuple(tags), words, where, document)


def _span(given: Any, length: int) -> tuple[int, int, str]:
    if isinstance(given, dict):
        given = [next(given[key] for key in keys if key in given) for keys in _SPAN_KEYS]
    start, stop, label = given
    if not 0 <= int(start) < int(stop) <= length:
        raise ValueError
    return int(start), int(stop), str(label).strip()
