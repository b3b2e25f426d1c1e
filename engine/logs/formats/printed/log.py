"""A file that holds what a training script printed."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from tx_tui.engine.logs.formats.printed.axis import PlacedValues
from tx_tui.engine.logs.formats.printed.lines import PrintedLines
from tx_tui.engine.logs.formats.printed.patterns import LinePattern
from tx_tui.engine.logs.formats.printed.shapes import ShapeReport
from tx_tui.engine.logs.source import Change, Note, RowAxes, StartedOver
from tx_tui.engine.logs.tail import LineTail, TailedLog
from tx_tui.engine.runs.events import Rewind


def has_printed_rows(text: str, step_column: str | None, at_least: int) -> bool:
    parser, count = PrintedLines(step_column), 0
    for line in text.splitlines():
        count += sum(isinstance(row, PlacedValues) for row in parser.read(line))
        if count >= at_least:
            return True
    return count + len(parser.flush()) >= at_least


def has_match(text: str, patterns: Sequence[str]) -> bool:
    return any(any(map(LinePattern(pattern).match, text.splitlines())) for pattern in patterns)


class PrintedLog(TailedLog):
    def __init__(
        self,
        path: Path,
        step_column: str | None = None,
        patterns: Sequence[str] = (),
        whole_steps: bool = False,
    ) -> None:
        self.shapes: list[ShapeReport] = []
        """The shapes of the lines that have been read so far."""
        self._tail = LineTail(path, trust_last_line=True)
        self._new_parser = partial(PrintedLines, step_column, whole_steps, patterns)
        self._parser = self._new_parser()

    def poll(self) -> Iterator[Change]:
        data, started_over = self._tail.read()
        if started_over:
            self._parser = self._new_parser()
            yield StartedOver()
        if not data:
            return
        found = self._parser.read(data.decode("utf-8-sig", errors="replace"))
        if self.caught_up:
            found += self._parser.flush()
        self.shapes = self._parser.shapes()
        for kind, group in groupby(found, type):
            if kind is Rewind:
                yield StartedOver()
            else:
                rows = [row for row in group if isinstance(row, PlacedValues)]
                axes = RowAxes(np.array([row.step for row in rows], float), fractions=True)
                yield from axes.spread(row.values for row in rows)
        yield from map(Note, self._parser.notes)
