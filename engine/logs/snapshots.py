"""A live run's curves as they were last read, kept in the cache for the next `tx-tui runs`.

A week's log takes seconds to parse. With a snapshot, only the lines that came since are parsed.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from tx_tui.corpora.common.atomic import discard, write_atomically
from tx_tui.corpora.common.home import cache_dir
from tx_tui.engine.logs.formats.run_events import RunEvents
from tx_tui.engine.logs.history import History
from tx_tui.engine.logs.source import Change, Damage, Points
from tx_tui.engine.logs.tail import Bookmark
from tx_tui.engine.runs.events import Mark, Reference
from tx_tui.engine.runs.folder import RunFolder

_WORTH_KEEPING_BYTES = 1 << 20


class _Curve(msgspec.Struct):
    steps: bytes
    values: bytes
    times: bytes | None


class _Snapshot(msgspec.Struct):
    """The part of a history that warnings are found from. It lacks the counts of tokens."""

    bookmark: Bookmark
    curves: dict[str, _Curve]
    marks: list[Mark]
    references: list[Reference]
    left_out: list[str]

    def changes(self) -> Iterator[Change]:
        for name, curve in self.curves.items():
            steps, values = np.frombuffer(curve.steps, np.int64), np.frombuffer(curve.values)
            times = None if curve.times is None else np.frombuffer(curve.times)
            yield Points(name, steps, values, None, times)
        yield from self.marks
        yield from self.references
        yield from map(Damage, self.left_out)


def load_history(run: RunFolder, is_live: bool) -> History:
    """Reads a run's log to its end. Only a live run's snapshot is kept."""
    source, path, start = RunEvents(run.events_path), _path(run), 0
    with suppress(OSError, ValueError, msgspec.DecodeError):
        kept = msgspec.msgpack.decode(path.read_bytes(), type=_Snapshot)
        source.go_on_from(kept.bookmark, list(kept.changes()))
        start = kept.bookmark.offset
    history = History(run.name, source, run)
    if run.events_path.is_file():  # a device would never end
        history.load()
    if is_live and abs(source.bookmark.offset - start) > _WORTH_KEEPING_BYTES:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, msgspec.msgpack.encode(_snapshot(history, source.bookmark)))
    return history


def forget(run: RunFolder) -> None:
    discard(_path(run))


def _snapshot(history: History, bookmark: Bookmark) -> _Snapshot:
    curves = {}
    for name, one in history.as_logged.items():
        times = None if one.times is None else one.times.tobytes()
        curves[name] = _Curve(one.steps.tobytes(), one.values.tobytes(), times)
    references = list(history.references.values())
    return _Snapshot(bookmark, curves, history.marks, references, history.left_out)


def _path(run: RunFolder) -> Path:
    name = hashlib.sha256(os.fsencode(run.path)).hexdigest()[:32]
    return cache_dir() / "warnings" / f"{name}.curves"
