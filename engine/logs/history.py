"""All that one run has logged so far."""

import heapq
from collections.abc import Iterator
from itertools import repeat
from operator import itemgetter

from tx_tui.corpora.printable import printable
from tx_tui.engine.logs.formats.run_events import RunEvents
from tx_tui.engine.logs.series import Series
from tx_tui.engine.logs.source import Change, Damage, MetricSource, Points, StartedOver
from tx_tui.engine.runs.events import Mark, Reference, Rewind
from tx_tui.engine.runs.folder import RunFolder

MAX_METRICS = 10_000
_ROWS_AT_ONCE = 10_000


class History:
    """Names and texts in here are `printable`. Every series has at least one point."""

    def __init__(self, name: str, source: MetricSource, run: RunFolder | None = None) -> None:
        self.name = printable(name)
        self.run = run
        self.series: dict[str, Series] = {}
        self.marks: list[Mark] = []
        self.references: dict[str, Reference] = {}
        """By the name of the metric that each belongs to."""
        self.damage = ""
        """The first part of the log that had to be left out, in one line."""
        self.revision = 0
        """Goes up with every change, whoever polled."""
        self._source = source

    @classmethod
    def of_run(cls, run: RunFolder) -> "History":
        return cls(run.name, RunEvents(run.events_path), run)

    @property
    def caught_up(self) -> bool:
        return self._source.caught_up

    @property
    def last_step(self) -> int:
        return max((int(series.steps[-1]) for series in self.series.values()), default=0)

    @property
    def best_step(self) -> int | None:
        return next((mark.step for mark in reversed(self.marks) if mark.kind == "best"), None)

    def poll(self) -> bool:
        """Read a bounded amount of what is new. True if anything changed."""
        before = self.revision
        for change in self._source.poll():
            self._apply(change)
            self.revision += 1
        return self.revision != before

    def load(self) -> None:
        """Read to the end of the log."""
        self.poll()
        while not self.caught_up:
            self.poll()

    def latest(self, name: str) -> float | None:
        return float(self.series[name].values[-1]) if name in self.series else None

    def rows(self) -> Iterator[tuple[int, str, float]]:
        """(step, name, value) by step. For a CSV, a name still needs `spreadsheet_cell`."""
        return heapq.merge(*map(self._rows_of, self.series), key=itemgetter(0))

    def _rows_of(self, name: str) -> Iterator[tuple[int, str, float]]:
        series = self.series[name]
        for start in range(0, len(series), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            yield from zip(series.steps[part].tolist(), repeat(name), series.values[part].tolist())

    def _apply(self, change: Change) -> None:
        match change:
            case Points():
                name = printable(change.name)
                if name in self.series or len(self.series) < MAX_METRICS:
                    self.series.setdefault(name, Series()).extend(change)
                else:
                    self._apply(Damage(f"Only the first {MAX_METRICS:,} metrics are read."))
            case Mark():
                self.marks.append(Mark(change.step, change.kind, printable(change.text)))
            case Reference():
                self.references[change.name] = Reference(
                    change.step, change.name, change.value, printable(change.label)
                )
            case Rewind(step=step):
                for series in self.series.values():
                    series.cut_after(step)
                self.series = {name: kept for name, kept in self.series.items() if len(kept)}
                self.marks = [mark for mark in self.marks if mark.step <= step]
                self.references = {
                    name: kept for name, kept in self.references.items() if kept.step <= step
                }
            case Damage():
                self.damage = self.damage or printable(change.text)
            case StartedOver():
                self.series, self.marks, self.references, self.damage = {}, [], {}, ""
