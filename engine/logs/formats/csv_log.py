"""A table with a step column: Lightning's `metrics.csv`, or any CSV or TSV."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path

import numpy as np

from tx_tui.corpora.readers.tabular.delimited import Layout, find_layout
from tx_tui.engine.logs.formats.cells import may_be_thousands, read_numbers, read_seconds
from tx_tui.engine.logs.formats.columns import NAME, SPLIT, VALUE, find_column
from tx_tui.engine.logs.formats.steps import Timeline, in_split
from tx_tui.engine.logs.roles import is_loss
from tx_tui.engine.logs.source import Change, Damage, Floats, Integers, Note, StartedOver
from tx_tui.engine.logs.tail import LineTail, TailedLog

_HEAD_CHARACTERS = 200_000


def _has_index(header: list[str]) -> bool:
    """Whether the first column is pandas's unnamed index, unlike in `| step 10 | loss 2.5`."""
    return header[:1] == [""] and any(map(is_loss, header)) and not has_values(header)


def has_values(row: list[str]) -> bool:
    if not re.search(r"\d|nan|inf", " ".join(row), re.IGNORECASE):
        return False
    from tx_tui.engine.logs.formats.printed.pairs import find_pairs, layout_of  # slow to load

    pairs = (pair for cell in row for pair in find_pairs(cell, layout_of(cell))[0])
    return any(pair.is_decimal or pair.sign for pair in pairs)


def _is_header(row: list[str], timeline: Timeline) -> bool:
    return sum(map(bool, row)) > 1 and timeline.has_axis(row)


def find_log_layout(text: str, timeline: Timeline) -> Layout | None:
    """Finds a table's layout, or None unless a row near the top names a step column and another."""
    layout = find_layout(text, lambda row: _is_header(row, timeline))
    if layout is None or _is_header(layout.header, timeline):
        return layout
    return layout if _has_index(layout.header) and not timeline.step_column else None


class CsvLog(TailedLog):
    def __init__(self, path: Path, step_column: str | None = None) -> None:
        self._tail = LineTail(path, trust_last_line=True)
        self._timeline = Timeline(step_column)
        self._start_over()

    def _start_over(self) -> None:
        self._head = ""
        self._layout: Layout | None = None
        self._header: list[str] = []
        self._timeline = self._timeline.anew()
        self._numeric: set[str] = set()

    def poll(self) -> Iterator[Change]:
        data, started_over = self._tail.read()
        if started_over:  # as Lightning does whenever a new metric needs a column
            self._start_over()
            yield StartedOver()
        time_was_metric = self._timeline.time_is_metric
        if data:
            yield from self._read(data.decode("utf-8-sig", errors="replace"))
        if self._timeline.time_is_metric != time_was_metric:
            self._tail.restart()

    def _read(self, text: str) -> Iterator[Change]:
        above = 0
        if self._layout is None:
            text = self._head + text
            self._head = text[:_HEAD_CHARACTERS]
            self._layout = find_log_layout(text, self._timeline)
            if self._layout is None:
                return
            above, self._header = self._layout.header_line, self._layout.header
            if not self._timeline.has_axis(self._header):
                self._header = ["step", *self._header[1:]]
                yield Note("The first column has no name, and is taken as the step.")
        lines = io.StringIO(text, newline="").readlines()[above:]
        reader = csv.reader(
            lines, delimiter=self._layout.delimiter, skipinitialspace=True, strict=True
        )
        if self._head:
            self._head = ""
            with suppress(csv.Error):
                next(reader)
        rows: list[list[str]] = []
        while True:
            try:
                rows += reader
                break
            except csv.Error as error:
                yield Damage(f"Rows with a misplaced quote are left out ({error}).")
        start = 0
        for at, header in self._later_headers(rows):
            yield from self._changes(rows[start:at])
            start, self._header = at + 1, header
        yield from self._changes(rows[start:])

    def _later_headers(self, rows: list[list[str]]) -> Iterator[tuple[int, list[str]]]:
        """Yields the headers that a resumed script wrote again, perhaps with other columns."""
        for at, row in enumerate(rows):
            if row and row[0][:1].isdigit():
                continue
            if not any(cell[:1].isdigit() for cell in row):
                header = [cell.strip().removeprefix("\ufeff") for cell in row]
                if _is_header(header, self._timeline):
                    yield at, header

    def _changes(self, rows: list[list[str]]) -> Iterator[Change]:
        width = len(self._header)
        if max(map(len, rows), default=0) > width:
            fitting = [row for row in rows if not any(map(str.strip, row[width:]))]
            if len(fitting) < len(rows):
                yield Damage("Rows with more cells than the header are left out.")
            rows = fitting
        cells: dict[str, Sequence[str]] = {}
        for name, column in zip(self._header, zip_longest(*rows, fillvalue=""), strict=False):
            if name in cells:
                yield Damage(f"Two columns are named {name[:40]!r}, and only the first is read.")
            elif name:
                cells[name] = column
        step, epoch, tokens, time = self._timeline.columns(self._header)
        counted = cells.get(step or "", ()) if not self._timeline.step_column else ()
        if step and (unclear := next(filter(may_be_thousands, counted), None)):
            yield Damage(f"Steps such as {unclear!r} are left out. Save them as plain digits.")
            cells[step] = ["" if may_be_thousands(cell) else cell for cell in counted]
        damage: list[Damage] = []

        def numbers(name: str) -> tuple[Integers, Floats]:
            found, values, unread = read_numbers(cells[name])
            if len(found):
                self._numeric.add(name)
            if unread and (name in self._numeric or name == (step or epoch) or is_loss(name)):
                damage.append(Damage(f"{unread[:40]!r} in column {name[:40]!r} is no number."))
            return found, values

        def axis(name: str | None) -> Floats:
            whole = np.full(len(rows), np.nan)
            if name in cells and name == time:
                whole[:] = list(map(read_seconds, cells[name]))
            elif name in cells:
                found, values = numbers(name)
                whole[found] = values
            return whole

        if not rows:
            return
        axes = self._timeline.axes(*map(axis, (step, epoch, tokens, time)))
        names = [name for name in cells if name not in (step or epoch, tokens, time)]
        labels, value, split = (find_column(names, known) for known in (NAME, VALUE, SPLIT))
        if (labels and value) or split:
            records: list[dict[str, float]] = [{} for _ in rows]
            for name in [value] if labels and value else names:
                for row, number in zip(*numbers(name), strict=True):
                    label = cells[labels][row].strip() if labels and value else name
                    records[row][in_split(label, cells[split][row].strip() if split else "")] = (
                        number
                    )
            yield from axes.spread(records)
        else:
            for name in names:
                yield from axes.points(name, *numbers(name))
        yield from damage
        yield from self._timeline.remarks()
        stepless = np.flatnonzero(np.isnan(axes.steps)).tolist()
        losses = [cells[name] for name in names if is_loss(name)]
        if not damage and any(column[row].strip() for column in losses for row in stepless):
            yield Damage("Rows with a loss but no step are left out.")
