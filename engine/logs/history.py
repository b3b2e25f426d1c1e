"""All that one run has logged so far."""

import heapq
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import repeat
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from tx_tui.corpora.common.printable import printable
from tx_tui.corpora.errors import UserError
from tx_tui.engine.logs.alignment import BY_TIME, placed_by_time
from tx_tui.engine.logs.formats.run_events import RunEvents
from tx_tui.engine.logs.series import Series
from tx_tui.engine.logs.source import Change, Damage, MetricSource, Note, Points, Purge, StartedOver
from tx_tui.engine.runs.events import Mark, Reference, Rewind
from tx_tui.engine.runs.folder import RunFolder

if TYPE_CHECKING:
    from tx_tui.engine.logs.formats.printed.shapes import ShapeReport

MAX_METRICS = 10_000
_ROWS_AT_ONCE = 10_000
_MOST_REMARKS = 5


class History:
    """A run's metrics and marks. Names and texts are `printable`, and no series is empty."""

    def __init__(
        self,
        name: str,
        source: MetricSource,
        run: RunFolder | None = None,
        read_settings: Callable[[], dict[str, Any]] = dict,
        step_column: str | None = None,
    ) -> None:
        self.name = printable(name)
        self.run = run
        self.series: dict[str, Series] = {}
        self.marks: list[Mark] = []
        self.references: dict[str, Reference] = {}
        """The charts' reference levels, by the name of the metric that each belongs to."""
        self.ranges: dict[str, tuple[Series, Series]] = {}
        """The lowest and highest values, where `series` are the means of several runs."""
        self.left_out: list[str] = []
        """The first few parts of the log that couldn't be read, a line for each."""
        self.notes: list[str] = []
        """What had to be guessed, a line for each."""
        self.standing_notes: list[str] = []
        """Like `notes`, but about how the log was found, so they outlast a rewriting."""
        self.revision = 0
        """A number that goes up with every change, whoever polled."""
        self._restarted_at = -1
        self._source = source
        self._as_logged: dict[str, Series] = {}  # of the series that were placed by time
        self._is_aligned = True
        self._read_settings = read_settings
        self._step_column = step_column

    @classmethod
    def of_run(cls, run: RunFolder) -> "History":
        return cls(run.name, RunEvents(run.events_path), run)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The run's settings as plain values by dotted key. They are read when first asked for."""
        try:
            return self.run.settings() if self.run else self._read_settings()
        except UserError as error:  # the curves are still readable
            self._apply(Damage(str(error)))
            return {}

    @property
    def caught_up(self) -> bool:
        return self._source.caught_up

    @property
    def shapes(self) -> "list[ShapeReport] | None":
        """The shapes of a printed log's lines. Any other log has None."""
        return getattr(self._source, "shapes", None)

    @property
    def as_logged(self) -> dict[str, Series]:
        """The series, with none of them placed by time."""
        return self.series | self._as_logged

    @property
    def damage(self) -> str:
        return next(iter(self.left_out), "")

    @property
    def step_name(self) -> str:
        """What the x axis counts."""
        is_whole = all(series.steps.dtype.kind == "i" for series in self.series.values())
        return printable(self._step_column or ("step" if is_whole else "epoch"))

    @property
    def last_step(self) -> float:
        """The last step logged. It is an `int`, unless the log counts in fractions of an epoch."""
        return max((series.steps[-1].item() for series in self.series.values()), default=0)

    @property
    def best_step(self) -> int | None:
        return next((mark.step for mark in reversed(self.marks) if mark.kind == "best"), None)

    def poll(self) -> bool:
        """Read a bounded amount of what is new. True if anything changed."""
        before = self.revision
        for change in self._source.poll():
            self.series.update(self._as_logged)
            self._as_logged, self._is_aligned = {}, False
            self._apply(change)
            self.revision += 1
        if self.caught_up and not self._is_aligned:
            self._is_aligned = True
            if (moved := placed_by_time(self.series)) and (not self.run or self.run.script()):
                self._as_logged = {name: self.series[name] for name in moved}
                self.series.update(moved)
                self._apply(Note(BY_TIME))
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
        """Yields (step, name, value) by step. For a CSV, a name still needs `spreadsheet_cell`."""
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
                if name in self.series and change.steps.min() <= self._restarted_at:
                    # What a restarted script logs again replaces its earlier attempt's value.
                    self.series[name].drop(change.steps[change.steps <= self._restarted_at])
                if name in self.series or len(self.series) < MAX_METRICS:
                    self.series.setdefault(name, Series()).extend(change)
                else:
                    self._apply(Damage(f"Only the first {MAX_METRICS:,} metrics are read."))
            case Mark():
                self.marks.append(Mark(change.step, change.kind, printable(change.text)))
                if change.kind == "restarted":
                    self._restarted_at = change.step
            case Reference():
                self.references[change.name] = Reference(
                    change.step, change.name, change.value, printable(change.label)
                )
            case Rewind(step=step):
                for series in self.series.values():
                    series.cut_after(step)
                self.series = {name: kept for name, kept in self.series.items() if len(kept)}
                # The mark of a restart moves back to the step from which training goes on.
                self.marks = [
                    Mark(min(mark.step, max(step, 0)), mark.kind, mark.text)
                    for mark in self.marks
                    if mark.step <= step or mark.kind == "restarted"
                ]
                self._restarted_at = min(self._restarted_at, step)
                self.references = {
                    name: kept for name, kept in self.references.items() if kept.step <= step
                }
            case Purge():
                for name in self.series.keys() & map(printable, change.names):
                    self.series[name].cut_after(change.step)
                self.series = {name: kept for name, kept in self.series.items() if len(kept)}
            case Damage() | Note():
                said = self.notes if isinstance(change, Note) else self.left_out
                if len(said) < _MOST_REMARKS and printable(change.text) not in said:
                    said.append(printable(change.text))
            case StartedOver():
                self.series, self.marks, self.references = {}, [], {}
                self.left_out, self.notes, self._restarted_at = [], [], -1
