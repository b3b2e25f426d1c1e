"""CSV, TSV and their kin as people save them: any separator, a title above, empty rows."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice

from tx_tui.corpora.limits import MAX_LINE_CHARACTERS

DELIMITERS = "\t,;|"
_SAMPLE_CHARACTERS = 200_000
_SAMPLE_ROWS = 200
_EXCEL_HINT = re.compile(r"\A\ufeff?sep=(.)\r?$", re.I | re.M)
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_CELL_START = r"(?<![^\t\r\n])"
# In a tab-separated file a quoted cell may hold line ends or tabs, but hardly both.
_QUOTED_CELL = re.compile(rf'{_CELL_START}"(?:(?:[^"\t]++|"")*+|(?:[^"\r\n]++|"")*+)"(?![^\t\r\n])')
_STRAY_QUOTE = re.compile(f'{_CELL_START}"')

csv.field_size_limit(MAX_LINE_CHARACTERS)


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header: list[str]  # the first row below any title, stripped; it may turn out to be data
    header_line: int  # how many lines lie above it


def find_layout(
    text: str, is_header: Callable[[list[str]], bool] | None = None, delimiters: str = DELIMITERS
) -> Layout | None:
    """The layout of a table, judged from the start of `text`. None if there is no row.

    The header is the first row that `is_header` accepts, given its stripped cells. Failing that,
    it is the first row that is as wide as most rows and is not a title.
    """
    sample = text[:_SAMPLE_CHARACTERS].removeprefix("\ufeff")
    if hint := _EXCEL_HINT.match(sample):
        delimiters = hint[1]
    samples = {}
    for delimiter in delimiters:
        found: list[tuple[int, list[str]]] = []
        with suppress(csv.Error):
            found += islice(read_rows(sample, delimiter), _SAMPLE_ROWS)
        if found:
            samples[delimiter] = found
    for delimiter, rows in sorted(samples.items(), key=lambda item: -_regularity(item[1])):
        for line, row in rows:
            if is_header and is_header(row):
                return Layout(delimiter, row, line - 1)
    if not samples:
        return None
    delimiter, rows = max(samples.items(), key=lambda item: _regularity(item[1]))
    width = _usual_width(rows)
    wide_enough = [(line, row) for line, row in rows if len(row) >= width]
    # A spreadsheet pads its title with empty cells.
    filled = ((line, row) for line, row in wide_enough if sum(map(bool, row)) >= min(width, 2))
    line, row = next(filled, wide_enough[0])
    return Layout(delimiter, row, line - 1)


def read_rows(text: str, delimiter: str, skip_lines: int = 0) -> Iterator[tuple[int, list[str]]]:
    """The rows that aren't empty, as stripped cells, each with the number of its first line.

    Raises `csv.Error` at a quote that is never closed.
    """
    lines = (found[0] for found in islice(_LINE.finditer(text), skip_lines, None))
    if delimiter == "\t" and not _has_csv_quotes(text):
        rows: Iterator[tuple[int, list[str]]] = enumerate(
            (line.split("\t") for line in lines), skip_lines + 1
        )
    else:
        rows = _csv_rows(lines, delimiter, skip_lines)
    for number, row in rows:
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield number, cells


def _csv_rows(lines: Iterator[str], delimiter: str, above: int) -> Iterator[tuple[int, list[str]]]:
    # A quote that never closes swallows the rest of the file, and then this last line too.
    reader = csv.reader(chain(lines, ["\x00"]), delimiter=delimiter, skipinitialspace=True)
    number = above + 1
    for row in reader:
        if row == ["\x00"]:
            return
        if row and row[-1].endswith("\x00"):
            raise csv.Error(f"line {number} opens a quote that is never closed")
        yield number, row
        number = above + reader.line_num + 1


def _has_csv_quotes(text: str) -> bool:
    """Whether tab-separated text quotes its cells, as spreadsheets do, or means its quotes.

    It does if every cell that starts with a quote is a whole quoted cell.
    """
    return not _STRAY_QUOTE.search(_QUOTED_CELL.sub("", text))


def _usual_width(rows: list[tuple[int, list[str]]]) -> int:
    widths = Counter(len(row) for _, row in rows)
    return max(widths, key=lambda width: (widths[width], width))


def _regularity(rows: list[tuple[int, list[str]]]) -> float:
    """The share of rows that have the usual width; next to nothing if that is one cell."""
    width = _usual_width(rows)
    return sum(len(row) == width for _, row in rows) / len(rows) if width > 1 else 0
