"""A run's warnings, for those who don't chart it: the lists and the alerts.

A live run's log is followed. An ended run's is read once, and its warnings are kept in the cache,
so that listing runs reads no log and imports no NumPy.
"""

import hashlib
import os
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from tx_tui.corpora.atomic import write_atomically
from tx_tui.corpora.home import cache_dir
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.status import Status
from tx_tui.engine.runs.trouble import HealthWarning

if TYPE_CHECKING:
    from tx_tui.engine.logs.history import History

_WITNESS_BYTES = 1 << 14
_KEPT = msgspec.json.Decoder(list[HealthWarning])
_followed: dict[RunFolder, "History"] = {}
_reading = threading.Lock()


def run_warnings(run: RunFolder, status: Status) -> list[HealthWarning]:
    if status.live:
        return _read(run, status)
    try:
        path = _kept_path(run, status)
    except OSError:  # it has no events
        return _read(run, status)
    with suppress(OSError, ValueError, msgspec.DecodeError):
        found = _KEPT.decode(path.read_bytes())
        _followed.pop(run, None)
        return found
    found = _read(run, status)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, msgspec.json.encode(found))
    return found


def keep_warnings(run: RunFolder, status: Status) -> None:
    """Reads the log of a run that is ending, so that no list has to. It never raises."""
    with suppress(Exception):
        run_warnings(run, msgspec.structs.replace(status, state="stopped"))


def _read(run: RunFolder, status: Status) -> list[HealthWarning]:
    from tx_tui.engine.logs.health import warnings
    from tx_tui.engine.logs.history import History

    with _reading:
        history = _followed.pop(run, None) or History.of_run(run)
        if run.events_path.is_file():  # a device would never end
            history.load()
        if status.live:
            _followed[run] = history
        return warnings(history, status)


def _kept_path(run: RunFolder, status: Status) -> Path:
    """Events are only ever added, so their size and their end tell one log from another."""
    with run.events_path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - _WITNESS_BYTES, 0))
        facts = _rules(), size, status.step, status.steps, status.diverged
        digest = hashlib.sha256(repr(facts).encode() + file.read(_WITNESS_BYTES)).hexdigest()
    return cache_dir() / "warnings" / digest[:32]


@cache
def _rules() -> str:
    """Returns a digest of the code that finds warnings, so that a change to it voids the cache."""
    files = (Path(__file__).with_name(f"{name}.py") for name in ("health", "roles", "trends"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
