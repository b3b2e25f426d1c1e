"""Finds the logs that a command writes, and tells them from those of other jobs."""

import json
import os
import re
import socket
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from tx_tui.corpora.common.atomic import write_atomically
from tx_tui.corpora.common.home import runs_dir
from tx_tui.corpora.errors import UserError
from tx_tui.engine.logs.finding.registry import logs_in_file
from tx_tui.engine.logs.formats.json_logs import CHECKPOINT, TRAINER_STATE, JsonDocumentLog
from tx_tui.engine.logs.formats.tensorboard_log import is_event_file
from tx_tui.engine.logs.source import Log
from tx_tui.engine.runs.attempts import attempts
from tx_tui.engine.runs.folder import RunFolder, read_stored
from tx_tui.engine.runs.store.collection import last_active, list_runs
from tx_tui.engine.watching.outside.family import Family

_TAKEN = "logs.json"
_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson")
_NOT_SEARCHED = {"node_modules", "site-packages", "__pycache__"}
_MOST_ENTRIES, _MOST_IN_FOLDER, _MOST_LOGS = 50_000, 5000, 50
_RECENT_SECONDS = 600
_CLOCK_TICK_SECONDS = 0.02  # a file's time lags the clock by up to so much
_WITNESS_BYTES = 256
_WRITER = re.compile(r"tfevents\.\d+\.(?P<host>.+)\.(?P<pid>\d+)\.\d+")


class FoundLogs(NamedTuple):
    logs: list[Log]
    contested: list[Path]
    """Logs that another run may just as well have written."""


def taken_logs(run: RunFolder) -> list[Path]:
    """Returns the command's own logs that the run charts, those of earlier attempts too."""
    with suppress(UserError):
        return list(map(Path, read_stored(run.path / _TAKEN, list[str])))
    return []


class LogSearch:
    """Searches for a command's logs, judging each once. Make it before the command starts."""

    def __init__(self, run: RunFolder, command: Sequence[str]) -> None:
        self._run, self._folder, self._command = run, Path.cwd(), command
        self._started = time.time() - _CLOCK_TICK_SECONDS
        self._taken: list[Path] = []
        self._judged: set[Path] = set()
        self._stamps: dict[Path, float] = {}
        self._recent_ends: dict[Path, tuple[int, bytes]] = {}
        self._pids: set[int] = set()

    def look(self, session: int) -> FoundLogs:
        """Returns the logs that have appeared since the last call."""
        found, open_files = FoundLogs([], []), self._open_files(session)
        roots, taken_before = _roots(self._folder, self._command), list(self._taken)
        for path in dict.fromkeys([*filter(_may_be_log, sorted(open_files)), *_walk(roots)]):
            with suppress(OSError, UserError):
                if len(self._taken) == _MOST_LOGS or not (log := self._changed_log(path)):
                    continue
                self._judged.add(log.path)
                is_ours = self._is_ours(path, log.path, open_files, roots, taken_before)
                if is_ours:
                    found.logs.append(log)
                    self._taken.append(log.path)
                elif is_ours is None:
                    found.contested.append(log.path)
        if found.logs:
            paths = map(str, dict.fromkeys([*taken_logs(self._run), *self._taken]))
            with suppress(OSError):
                write_atomically(self._run.path / _TAKEN, json.dumps(list(paths)).encode())
        return found

    def _open_files(self, session: int) -> set[Path]:
        self._pids.add(session)
        paths = set[Path]()
        for process in Family(session).search(with_descendants=True):
            self._pids.add(process.pid)
            with suppress(psutil.Error, OSError):
                files = process.open_files()
                paths.update(Path(file.path) for file in files if getattr(file, "mode", "r") != "r")
        return paths

    def _changed_log(self, path: Path) -> Log | None:
        place = path
        if path.name == TRAINER_STATE:  # the reader follows a folder from checkpoint to checkpoint
            place = path.parents[1 if CHECKPOINT.fullmatch(path.parent.name) else 0]
        if place in self._judged:
            return None
        stat = path.stat()
        if self._stamps.get(path) == stat.st_mtime:
            return None
        self._stamps[path] = stat.st_mtime
        if stat.st_mtime < self._started:
            if stat.st_mtime > self._started - _RECENT_SECONDS:
                self._recent_ends[path] = stat.st_size, _bytes_before(path, stat.st_size)
            return None
        if place != path:
            return Log(place, JsonDocumentLog(place, None))
        return next(iter(logs_in_file(path, None, is_named=is_event_file(path.name))), None)

    def _is_ours(
        self, path: Path, place: Path, open_files: set[Path], roots: list[Path], taken: list[Path]
    ) -> bool | None:
        """Whether our command wrote a log, or None if that can't be told.

        `taken` are earlier finds.
        """
        writer = _WRITER.search(path.name)
        pid = int(writer["pid"]) if writer and writer["host"] == socket.gethostname() else None
        if path in open_files or pid in self._pids or place in taken_logs(self._run):
            return True
        if pid is not None and psutil.pid_exists(pid):
            return False
        size, end = self._recent_ends.get(path, (0, b""))
        if end and path.stat().st_size > size and _bytes_before(path, size) == end:
            return False  # it was growing before the command started
        depth = _depth(place, roots)  # 0 behind a link
        is_named = depth not in (0, len(self._folder.parts))
        if taken and not (is_named or any(place.is_relative_to(each.parent) for each in taken)):
            return False
        verdicts = [self._beats(rival, place, depth) for rival in self._rivals()]
        return False if False in verdicts else None if None in verdicts else True

    def _rivals(self) -> Iterator[RunFolder]:
        for run in list_runs():
            is_active = last_active(run) > self._started or run.is_live()
            if is_active and run.path.resolve() != self._run.path.resolve() and run.script():
                yield run

    def _beats(self, rival: RunFolder, place: Path, depth: int) -> bool | None:
        """Whether a log is ours rather than a rival run's.

        The command naming the nearest folder wins.
        """
        theirs = taken_logs(rival)
        if place in theirs:
            return False
        if not (start := next((each.start() for each in attempts(rival)[-1:]), None)):
            return True
        their_depth = _depth(place, _roots(Path(start.folder), start.command))
        if their_depth != depth:
            return their_depth < depth
        return True if theirs or start.time < self._started - _RECENT_SECONDS else None


def _roots(folder: Path, command: Sequence[str]) -> list[Path]:
    """Returns the working folder, after the folders and logs that the arguments name."""
    names = filter(None, (word.rpartition("=")[2] for word in command[1:]))
    paths = (os.path.realpath(folder / name) for name in names if "\0" not in name)
    named = [Path(path) for path in paths if os.path.isdir(path) or _may_be_log(Path(path))]  # noqa: PTH112 (never raises)
    return list(dict.fromkeys([*(path for path in named if path != path.parent), folder]))


def _depth(path: Path, roots: Iterable[Path]) -> int:
    return max((len(root.parts) for root in roots if path.is_relative_to(root)), default=0)


def _may_be_log(path: Path) -> bool:
    return _is_log_name(path.name) and not path.is_relative_to(runs_dir().resolve())


def _is_log_name(name: str) -> bool:
    return name == TRAINER_STATE or name.lower().endswith(_TABLES) or is_event_file(name)


def _walk(roots: Sequence[Path]) -> Iterator[Path]:
    """Yields possible logs breadth first, up to a limit, as a data set may lie among them."""
    yield from filter(_may_be_log, roots)
    folders, left = deque(map(str, roots)), _MOST_ENTRIES
    seen = {*folders, str(runs_dir().resolve())}
    while folders and left > 0:
        with suppress(OSError), os.scandir(folders.popleft()) as entries:
            for _, entry in zip(range(_MOST_IN_FOLDER), entries, strict=False):
                left -= 1
                if entry.name.startswith(".") or entry.name in _NOT_SEARCHED:
                    continue
                if entry.is_dir():  # on a cluster, often a link to a scratch disk
                    path = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
                    folders += [] if path in seen else [path]
                    seen.add(path)
                elif _is_log_name(entry.name) and entry.is_file():
                    yield Path(entry.path)


def _bytes_before(path: Path, end: int) -> bytes:
    with path.open("rb") as file:
        return file.read(end - file.seek(max(end - _WITNESS_BYTES, 0)))
