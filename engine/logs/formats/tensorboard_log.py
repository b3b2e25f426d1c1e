"""TensorBoard's scalars. All event files in one folder are one run, as they are to TensorBoard."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from tx_tui.engine.logs.formats.event_records import Column, RecordReader
from tx_tui.engine.logs.source import Change, Clock, Damage, RowAxes, StartedOver
from tx_tui.engine.logs.tail import Tail
from tx_tui.engine.runs.events import Rewind


def is_event_file(name: str) -> bool:
    # rsync's unfinished copies are hidden files.
    return "tfevents" in name and not name.startswith(".")


class TensorBoardLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._start_over()

    def _start_over(self) -> None:
        self._files: dict[Path, tuple[Tail, RecordReader]] = {}
        self._clock = Clock()
        self.caught_up = False

    def poll(self) -> Iterator[Change]:
        for path in self._paths():
            if path not in self._files:
                self._files[path] = Tail(path), RecordReader()
            tail, reader = self._files[path]
            data, started_over = tail.read()
            if started_over:
                self._start_over()
                yield StartedOver()
                return
            if data:
                yield from self._changes(reader.feed(data))
                if reader.damaged:
                    yield Damage(f"Damaged records in {path.name} are left out.")
            if not tail.caught_up:
                self.caught_up = False
                return
        self.caught_up = True

    def _paths(self) -> list[Path]:
        """Oldest first: a name starts with its time."""
        with suppress(OSError):
            if self._path.is_dir():
                named = (path for path in self._path.iterdir() if is_event_file(path.name))
                return sorted(filter(Path.is_file, named))
            return [self._path]
        return []

    def _changes(self, columns: list[Column]) -> Iterator[Change]:
        if stamps := [column.times for column in columns]:
            self._clock.elapsed(np.concatenate(stamps))  # the earliest of any tag is the origin
        parts: defaultdict[str, list[Column]] = defaultdict(list)
        purges: list[tuple[int, int]] = []
        for column in sorted(columns, key=lambda column: column.offsets[0]):
            if column.tag is None:
                purges += zip(column.offsets.tolist(), column.steps.tolist(), strict=True)
            else:
                parts[column.tag].append(column)
        if purges:
            yield Rewind(min(step for _, step in purges) - 1)
        for tag, pieces in parts.items():
            offsets, steps, times, values = map(
                np.concatenate, zip(*(piece[1:] for piece in pieces), strict=True)
            )
            rows = np.argsort(offsets)
            for offset, step in purges:
                rows = rows[(offsets[rows] > offset) | (steps[rows] < step)]
            axes = RowAxes(steps.astype(float), times=self._clock.elapsed(times))
            yield from axes.points(tag, rows, values[rows])
