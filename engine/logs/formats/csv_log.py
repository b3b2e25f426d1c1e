"""A table with a step column: Lightning's `metrics.csv`, or any CSV or TSV."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path

import numpy as np

from tx_tui.corpora.readers.delimited import Layout, find_layout
from tx_tui.engine.logs.formats.cells import may_be_thousands, read_numbers
from tx_tui.engine.logs.formats.columns import NAME, STEP, TIME, TOKENS, VALUE, find_column
from tx_tui.engine.logs.source import Change, Clock, Damage, Floats, Integers, RowAxes, StartedOver
from tx_tui.engine.logs.tail import LineTail

_HEAD_CHARACTERS = 200_000


def find_log_layout(text: str) -> Layout | None:
    """None unless a row near the top names a step column and another."""

    def is_header(row: list[str]) -> bool:
        return sum(map(bool, row)) > 1 and find_column(row, STEP) is not None

    layout = find_layout(text, is_header)
    return layout if layout and is_header(layout.header) else None


class CsvLog:
    def __init__(self, path: Path) -> None:
        self._tail = LineTail(path, trust_last_line=True)
        self._start_over()

    def _start_over(self) -> None:
        self._head = ""
        self._layout: Layout | None = None
        self._clock = Clock()
        self._numeric: set[str] = set()

    @property
    def caught_up(self) -> bool:
        return self._tail.caught_up

    def poll(self) -> Iterator[Change]:
        data, started_over = self._tail.read()
        if started_over:  # as Lightning does whenever a new metric needs a column
            self._start_over()
            yield StartedOver()
        if not data:
            return
        text, above = data.decode("utf-8-sig", errors="replace"), 0
        if self._layout is None:
            text = self._head + text
            self._head, self._layout = text[:_HEAD_CHARACTERS], find_log_layout(text)
            if self._layout is None:
                return
            above = self._layout.header_line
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
        yield from self._changes(self._layout, rows)

    def _changes(self, layout: Layout, rows: list[list[str]]) -> Iterator[Change]:
        width = len(layout.header)
        rows = [row for row in rows if row != layout.header]  # a resumed script writes it again
        if max(map(len, rows), default=0) > width:
            fitting = [row for row in rows if not any(map(str.strip, row[width:]))]
            if len(fitting) < len(rows):
                yield Damage("Rows with more cells than the header are left out.")
            rows = fitting
        cells: dict[str, Sequence[str]] = {}
        for name, column in zip(layout.header, zip_longest(*rows, fillvalue=""), strict=False):
            if name in cells:
                yield Damage(f"Two columns are named {name[:40]!r}, and only the first is read.")
            elif name:
                cells[name] = column
        damage: list[Damage] = []
        step = find_column(cells, STEP)
        if step and (unclear := next(filter(may_be_thousands, cells[step]), None)):
            yield Damage(f"Steps such as {unclear!r} are left out. Save them as plain digits.")
            cells[step] = ["" if may_be_thousands(cell) else cell for cell in cells[step]]

        def numbers(name: str) -> tuple[Integers, Floats]:
            found, values, unread = read_numbers(cells[name])
            if len(found):
                self._numeric.add(name)
            if unread and name in self._numeric:
                damage.append(Damage(f"{unread[:40]!r} in column {name[:40]!r} is no number."))
            return found, values

        def axis(known: tuple[str, ...]) -> Floats | None:
            name = find_column(layout.header, known)
            if name is None or name not in cells:
                return None
            found, values = numbers(name)
            del cells[name]
            whole = np.full(len(rows), np.nan)
            whole[found] = values
            return whole if len(found) else None

        steps, tokens, times = axis(STEP), axis(TOKENS), axis(TIME)
        if steps is None:
            return
        if (steps[np.isfinite(steps)] % 1).any():
            yield Damage("Rows whose step is not a whole number are left out.")
        axes = RowAxes(steps, tokens, None if times is None else self._clock.elapsed(times))
        name_column, value_column = find_column(cells, NAME), find_column(cells, VALUE)
        if name_column and value_column:
            records: list[dict[str, float]] = [{} for _ in rows]
            for row, value in zip(*numbers(value_column), strict=True):
                records[row][cells[name_column][row].strip()] = value
            yield from axes.spread(records)
        else:
            for name in cells:
                yield from axes.points(name, *numbers(name))
        yield from damage
