"""A run's warnings, for those who don't chart it: the lists and the alerts.

A live run's log is followed. A run that ends keeps its warnings in its folder, so that listing runs
reads no log and imports no NumPy. Any other run's log is read once, into the cache.
"""

import hashlib
import os
import threading
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from tx_tui.corpora.common.atomic import write_atomically
from tx_tui.corpora.common.home import cache_dir
from tx_tui.corpora.common.printable import printable
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.status import Status
from tx_tui.engine.runs.trouble import HealthWarning

if TYPE_CHECKING:
    from tx_tui.engine.logs.history import History


class _Kept(msgspec.Struct):
    digest: str
    """A digest of the log and the rules from which the warnings were found."""
    warnings: list[HealthWarning]


_WITNESS_BYTES = 1 << 14
_KEPT = msgspec.json.Decoder(_Kept)
_followed: dict[RunFolder, "History"] = {}
_reading = threading.Lock()


def run_warnings(run: RunFolder, status: Status) -> list[HealthWarning]:
    if status.live:
        return _read(run, status)
    try:
        digest = _digest(run, status)
    except OSError:  # it has no events
        return _read(run, status)
    cached = cache_dir() / "warnings" / digest
    for path in run.warnings_path, cached:
        with suppress(OSError, ValueError, RecursionError, msgspec.DecodeError):
            if (kept := _KEPT.decode(path.read_bytes())).digest == digest:
                _followed.pop(run, None)
                return [replace(one, text=printable(one.text)) for one in kept.warnings]
    found = _read(run, status)
    with suppress(OSError):
        cached.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(cached, msgspec.json.encode(_Kept(digest, found)))
    return found


def keep_warnings(run: RunFolder, status: Status) -> None:
    """Reads the log of a run that is ending, so that no list has to. It never raises."""
    with suppress(Exception):
        status = msgspec.structs.replace(status, state="stopped")
        kept = _Kept(_digest(run, status), _read(run, status))
        write_atomically(run.warnings_path, msgspec.json.encode(kept))


def _read(run: RunFolder, status: Status) -> list[HealthWarning]:
    from tx_tui.engine.logs.health import warnings
    from tx_tui.engine.logs.snapshots import forget, load_history

    with _reading:
        if (history := _followed.pop(run, None)) is None:
            history = load_history(run, status.live)
        elif run.events_path.is_file():
            history.load()
        if status.live:
            _followed[run] = history
        else:
            forget(run)
        return warnings(history, status)


def _digest(run: RunFolder, status: Status) -> str:
    """Identifies a log by its size and its end, which is enough as events are only ever added."""
    with run.events_path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - _WITNESS_BYTES, 0))
        facts = _rules(), size, status.step, status.steps, status.diverged
        digest = hashlib.sha256(repr(facts).encode() + file.read(_WITNESS_BYTES)).hexdigest()
    return digest[:32]


@cache
def _rules() -> str:
    """Returns a digest of the code that finds warnings, so that a change to it voids the cache."""
    files = (Path(__file__).with_name(f"{name}.py") for name in ("health", "roles", "trends"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
