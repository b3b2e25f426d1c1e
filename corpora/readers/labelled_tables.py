"""Tables of labelled texts. In JSON or Parquet a cell may list tags, or doccano's spans."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.labelled import OUTSIDE, Labelled, is_iob, word_spans
from tx_tui.corpora.readers.base import File, Rows
from tx_tui.corpora.readers.columns import ColumnChoice, by_name

_TEXTS = ("text", "sentence", "content", "tokens", "words", "word", "token", "review", "data")
_LABELS = (
    *("label", "labels", "entities", "ner_tags", "tags", "tag"),
    *("class", "category", "sentiment", "genre", "author"),
)
_DOCUMENTS = ("document", "document_id", "doc", "doc_id", "work", "book", "file", "filename")
_SPAN_KEYS = (("start_offset", "start"), ("end_offset", "end"), ("label",))


class LabelColumns(ColumnChoice):
    counts = (2, 1, 3)
    example = "the text and its label, like text,label, and its document if there is one"
    too_few = "give the text and its label a column each"
    nested = True

    @property
    def wanted(self) -> str:
        return "the text and its label"

    def usual(self, names: Sequence[str]) -> list[list[list[int]]]:
        texts, labels = ([by_name(name, names) for name in each] for each in (_TEXTS, _LABELS))
        return [[text, label] for text in texts if text for label in labels if label]

    def is_header(self, row: Sequence[str]) -> bool:
        return super().is_header(row) or any(by_name(name, row) for name in ("label", "class"))

    def columns(self, names: Sequence[str]) -> list[int]:
        """Returns the columns of text and label, and any that is named for documents."""
        if len(self.spec.column_names) == 1:
            raise UserError(f"{self.name} is a table: give --columns {self.example}")
        chosen = super().columns(names)
        if not self.spec.columns and not self.named(names):
            is_label_first = any(chosen[0] in by_name(name, names) for name in _LABELS)
            if is_label_first or any(chosen[1] in by_name(name, names) for name in _TEXTS):
                chosen.reverse()
        documents = [at for name in _DOCUMENTS for at in by_name(name, names) if at not in chosen]
        return [*chosen, *documents][:3]


def read(file: File, rows: Rows) -> Iterator[Labelled]:
    table = list(rows)
    labels = [cells[1] for _, cells in table]
    listed = [cell for cell in labels if isinstance(cell, list) and cell]
    has_spans = any(isinstance(cell[0], list | dict) for cell in listed)
    plain = all(isinstance(cell, str) for _, cells in table for cell in cells[:2])
    if plain and OUTSIDE in labels and is_iob(labels):
        yield from _word_rows(file, table)
        return
    for number, (text, label, *rest) in table:
        where, document = f"{file.label}:{number}", "".join(map(str, rest)).strip()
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


def _word_rows(file: File, table: list[tuple[Any, list[Any]]]) -> Iterator[Labelled]:
    """Reads an IOB file that a spreadsheet has saved. An empty row ends a sentence."""

    def sentence(row: tuple[int, tuple[Any, list[Any]]]) -> int:
        index, (number, _) = row
        return int(str(number).rpartition(":")[2]) - index

    for _, rows in groupby(enumerate(table), sentence):
        numbers, cells = zip(*(row for _, row in rows), strict=True)
        words, tags = [each[0] for each in cells], [each[1] for each in cells]
        yield Labelled.of_words(words, tags, f"{file.label}:{numbers[0]}", "".join(cells[0][2:]))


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
