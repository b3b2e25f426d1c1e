"""Copies the event files, tables and Trainer state that a command writes into its run."""

import math
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from tx_tui.corpora.common.printable import printable
from tx_tui.engine.logs.formats.columns import EPOCH, find_column
from tx_tui.engine.logs.history import History
from tx_tui.engine.logs.roles import is_held_out, role
from tx_tui.engine.logs.source import Log, Points
from tx_tui.engine.runs.events import Metrics
from tx_tui.engine.runs.journal import Journal
from tx_tui.engine.watching.outside.continuation import table_shift
from tx_tui.engine.watching.outside.log_search import FoundLogs, LogSearch, taken_logs
from tx_tui.engine.watching.outside.transcript import Transcript

_SEARCH_SECONDS, _POLL_SECONDS, _LAST_SEARCH_SECONDS = 1.0, 0.5, 10.0
_SEARCH_SHARE = 0.02  # of the time
_SPLITS = ("train", "val", "valid", "validation", "eval")


class OwnLogs:
    """Charts a command's own logs.

    One with a training loss replaces what was read from the output.
    """

    def __init__(self, journal: Journal, transcript: Transcript, command: Sequence[str]) -> None:
        self._journal, self._transcript = journal, transcript
        self._search = LogSearch(journal.run, command)
        self._found: deque[FoundLogs] = deque()
        self._ending = threading.Event()
        self._thread: threading.Thread | None = None
        self._logs: list[Log] = []
        self._states: list[Log] = []
        """The Trainer's states.

        They are written only with a checkpoint, so they are the last resort.
        """
        self._owners: dict[str, Log] = {}
        self._shifts: dict[Path, int] = {}
        self._last_steps: dict[str, int] = {}
        self._first_new_step = math.inf
        earlier = History.of_run(journal.run)
        if taken_logs(journal.run):
            earlier.load()
        self._earlier = earlier.series
        self._beside_output: list[Metrics] | None = []
        """The rows so far, until they have replaced the output's."""
        self._notes: list[str] = []
        self._started = self._polled = time.monotonic()

    def begin(self, session: int) -> None:
        self._thread = threading.Thread(target=self._keep_looking, args=[session], daemon=True)
        self._thread.start()

    def abandon(self) -> None:
        self._ending.set()

    def chart_some(self) -> bool:
        """Charts some of what is new in the logs, and returns whether there was anything."""
        is_behind = not all(log.source.caught_up for log in self._logs)
        if not is_behind and time.monotonic() < self._polled + _POLL_SECONDS:
            return False
        self._polled = time.monotonic()
        self._take_found()
        has_news = self._copy([row for log in self._logs for row in self._read(log)])
        if self._states and not self._transcript.has_loss and self._beside_output is not None:
            self._open(self._states.pop(0))
        return has_news

    def finish(self) -> None:
        """Charts the rest, once the command has ended."""
        self._ending.set()
        if self._thread:
            self._thread.join(_LAST_SEARCH_SECONDS)
        self._polled = -math.inf
        self.chart_some()
        while not all(log.source.caught_up for log in self._logs):
            self.chart_some()
        for log in self._states[:1] if self._beside_output is not None else ():
            rows = list(self._read(log))
            while not log.source.caught_up:
                rows += self._read(log)
            if rows and rows[-1].step >= self._journal.status.step:
                self._open(log)
                self._copy(rows)

    def _keep_looking(self, session: int) -> None:
        while True:
            is_last, started = self._ending.is_set(), time.monotonic()
            with suppress(Exception):  # the next search may fare better
                self._found.append(self._search.look(session))
            if is_last:
                return
            self._ending.wait(max(_SEARCH_SECONDS, (time.monotonic() - started) / _SEARCH_SHARE))

    def _take_found(self) -> None:
        while self._found:
            logs, contested = self._found.popleft()
            for log in logs:
                if log.path.is_dir():
                    self._states.append(log)
                else:
                    self._open(log)
            for path in contested:
                self._note(f"{_shown(path)} may be another run's. `tx-tui open` it to chart it.")

    def _open(self, log: Log) -> None:
        self._logs.append(log)
        self._note(f"Charting {_shown(log.path)}, which the command writes.")

    def _note(self, text: str) -> None:
        self._notes.append(text)
        self._journal.mark("note", text)

    def _read(self, log: Log) -> Iterator[Metrics]:
        """Yields the log's new rows by step. Of a step that is logged twice, the later counts."""
        values: defaultdict[int, dict[str, float]] = defaultdict(dict)
        seconds: dict[int, float] = {}
        news = [
            points
            for points in log.source.poll()
            if isinstance(points, Points) and points.steps.dtype.kind == "i"
        ]
        if news and log.path not in self._shifts:
            self._shifts[log.path] = self._shift(log, news)
        for points in news:
            name = self._name(log, printable(points.name))
            steps = (points.steps + self._shifts[log.path]).tolist()
            for step, value in zip(steps, points.values.tolist(), strict=True) if name else ():
                values[step][name] = value
            if points.times is not None:
                seconds.update(zip(steps, np.nan_to_num(points.times).tolist(), strict=True))
        now = time.monotonic() - self._started
        for step in sorted(values):
            if own := {n: v for n, v in values[step].items() if self._is_new(n, step, v)}:
                yield Metrics(step, round(min(seconds.get(step, now), now), 3), 0, own)

    def _shift(self, log: Log, first_news: Sequence[Points]) -> int:
        """Returns what to add to a log's steps, which may start again in each epoch."""
        for points in first_news:
            if find_column([points.name], EPOCH) and (
                earlier := self._earlier.get(self._name(log, printable(points.name)))
            ):
                return table_shift(int(points.steps[0]), points.values[0], earlier)
        return 0

    def _name(self, log: Log, name: str) -> str:
        """Returns the metric's name in the run, or "" if another format has the same metric."""
        is_table = log.path.suffix[1:].isalpha() and "tfevents" not in log.path.name
        part = printable(log.path.stem if is_table else log.path.parent.name)
        if part.lower() in _SPLITS and not (is_held_out(name) or name.startswith("train")):
            name = f"{part}/{name}"
        owner = self._owners.setdefault(name, log)
        if owner is log:
            return name
        if type(owner.source) is not type(log.source):
            return ""
        if owner.path.parent != log.path.parent:
            return f"{printable(log.path.parent.name)}/{name}"
        return f"{part}/{name}" if is_table else name  # a folder's event files are one log

    def _is_new(self, name: str, step: int, value: float) -> bool:
        """Whether a point is new.

        A resumed script's log may repeat all that earlier attempts logged.
        """
        if step <= self._last_steps.get(name, -1):
            return False
        if step <= self._first_new_step and (series := self._earlier.get(name)):
            at = min(int(np.searchsorted(series.steps, step)), len(series) - 1)
            if series.steps[at] == step and np.array_equal(series.values[at], value, True):
                return False
        self._last_steps[name], self._first_new_step = step, min(step, self._first_new_step)
        return True

    def _copy(self, rows: list[Metrics]) -> bool:
        rows.sort(key=lambda row: row.step)
        if (beside := self._beside_output) is not None:
            beside += [Metrics(row.step, row.time, 0, row.values) for row in rows]
            if any(role(name) == "train loss" for row in rows for name in row.values):
                self._transcript.stop_charting()
                rows, self._beside_output = sorted(beside, key=lambda row: row.step), None
                for text in self._notes:
                    self._journal.mark("note", text)
        self._transcript.recorder.write(rows)
        return bool(rows)


def _shown(path: Path) -> str:
    return printable(str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path))
