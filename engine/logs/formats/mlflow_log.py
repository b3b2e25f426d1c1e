"""MLflow's local stores: the folders of `mlruns`, and the SQLite database."""

import math
import re
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tx_tui.corpora.errors import UserError
from tx_tui.engine.logs.alignment import Numbering
from tx_tui.engine.logs.settings import flatten, from_text
from tx_tui.engine.logs.source import Change, Clock, Damage, Log, RowAxes, StartedOver
from tx_tui.engine.logs.tail import LineTail

_ROWS_AT_ONCE = 10_000
_RUNS = "SELECT run_uuid, name FROM runs WHERE lifecycle_stage = 'active' ORDER BY start_time"
_METRICS = """SELECT rowid, key, timestamp, value, step, is_nan FROM metrics
    WHERE run_uuid = ? AND rowid > ? ORDER BY rowid LIMIT ?"""

_Point = tuple[str, float, float, float]
"""A name, milliseconds since 1970, a value and a step."""


def _changes(points: list[_Point], clock: Clock) -> Iterator[Change]:
    if points:
        times, steps = np.array([(point[1], point[3]) for point in points], float).T
        axes = RowAxes(steps, times=clock.elapsed(times))
        yield from axes.spread({name: value} for name, _, value, _ in points)


def _files(folder: Path) -> dict[str, Path]:
    """Returns a folder's files by MLflow's keys, in which a slash stands for a subfolder."""
    found = sorted(filter(Path.is_file, folder.rglob("[!.]*")))
    return {path.relative_to(folder).as_posix(): path for path in found}


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace")
    return ""


def folder_logs(folder: Path) -> Iterator[Log]:
    def settings() -> dict[str, Any]:
        params = _files(folder / "params")
        return flatten({key: from_text(_text(path)) for key, path in params.items()})

    if not re.search(r"^lifecycle_stage: deleted", _text(folder / "meta.yaml"), re.MULTILINE):
        name = _text(folder / "tags" / "mlflow.runName").strip()
        yield Log(folder, MlflowFolder(folder), name, settings)


class MlflowFolder:
    """An MLflow run's folder: a file for each metric, with lines of `timestamp value step`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / "metrics"
        self._tails: dict[str, LineTail] = {}
        self._clock, self._numbering = Clock(), Numbering()
        self.caught_up = False

    def poll(self) -> Iterator[Change]:
        points: list[_Point] = []
        self.caught_up = False
        with suppress(OSError):
            for name, path in _files(self._folder).items():
                self._tails.setdefault(name, LineTail(path, trust_last_line=True))
        for name, tail in self._tails.items():
            data, started_over = tail.read()
            if started_over:
                self._tails, self._clock, self._numbering = {}, Clock(), Numbering()
                yield StartedOver()
                return
            for line in filter(bytes.strip, data.splitlines()):
                try:
                    time, value, step = map(float, [*line.split(), b"0"][:3])
                    points.append((name, time, value, step))
                except ValueError:
                    yield Damage(f"Damaged lines of the metric {name[:40]!r} are left out.")
            if not tail.caught_up:
                break
        else:
            self.caught_up = True
        yield from self._numbering.mend(_changes(points, self._clock))


def _select(path: Path, query: str, *values: object) -> list[Any]:
    import sqlite3

    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=0.2)) as store:
            return store.execute(query, values).fetchall()
    except sqlite3.Error as error:
        raise UserError(f"{path} can't be read as MLflow's database: {error}.") from None


def database_logs(path: Path) -> Iterator[Log]:
    def settings(run: str) -> dict[str, Any]:
        params = _select(path, "SELECT key, value FROM params WHERE run_uuid = ?", run)
        return flatten({key: from_text(str(value)) for key, value in params})

    for run, name in _select(path, _RUNS):
        yield Log(path / str(run), MlflowRows(path, run), name or "", partial(settings, run))


class MlflowRows:
    """One run's rows of the table `metrics`."""

    def __init__(self, path: Path, run: str) -> None:
        self._path, self._run = path, run
        self._last_row = 0
        self._stamps: list[int] = []
        self._clock, self._numbering = Clock(), Numbering()
        self.caught_up = False

    def poll(self) -> Iterator[Change]:
        self.caught_up = True
        try:
            files = filter(Path.exists, [self._path, Path(f"{self._path}-wal")])
            if (stamps := [file.stat().st_mtime_ns for file in files]) == self._stamps:
                return
            rows = _select(self._path, _METRICS, self._run, self._last_row, _ROWS_AT_ONCE)
        except (UserError, OSError) as error:
            if not self._last_row:  # else its writer holds it for a moment
                yield Damage(str(error))
            return
        self.caught_up = len(rows) < _ROWS_AT_ONCE
        self._stamps = stamps if self.caught_up else []
        self._last_row = rows[-1][0] if rows else self._last_row
        points = [(key, time, _value(value, nan), step) for _, key, time, value, step, nan in rows]
        yield from self._numbering.mend(_changes(points, self._clock))


def _value(stored: float, is_nan: bool) -> float:
    """Decodes a stored value. The table holds NaN as a flag, and infinity as the largest float."""
    if is_nan:
        return math.nan
    return stored * math.inf if abs(stored) == sys.float_info.max else stored
