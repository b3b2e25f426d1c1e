"""The engine's side of a run folder: it appends events and keeps the status current."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from tx_tui.corpora.common.atomic import append, write_atomically
from tx_tui.engine.privacy.credentials import hide_in_text
from tx_tui.engine.runs import events
from tx_tui.engine.runs.attempts import end_attempt
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.inbox.control import Control
from tx_tui.engine.runs.lease import Lease
from tx_tui.engine.runs.status import Activity, State

_T = TypeVar("_T")

_STATUS_SECONDS = 0.25
_RESERVE, _RESERVE_BYTES = ".reserve", 64 * 1024


class Replaced(Exception):
    """The folder is gone, or another engine has taken it, so this one must write nothing more."""


class Journal:
    """Writes a run's folder.

    Any thread may `write`, `log` and `sync`. The status belongs to the engine's thread.
    """

    def __init__(self, run: RunFolder, lease: Lease) -> None:
        self.run = run
        """The run's folder. It changes if the folder is moved, so write to it through `write`."""
        self.moved = False
        self.status = run.status()
        self._lease, self._lock_dir = lease, lease.folder
        self._published = 0.0

    def begin(self) -> None:
        """Sets aside the room in which a full disk can still be reported."""
        self._drop_reserve()
        filling = os.urandom(_RESERVE_BYTES)  # it can't be compressed
        self.write(lambda run: write_atomically(run.path / _RESERVE, filling))

    def check_lease(self) -> None:
        if not (self._lease.held() or self._lease.follow_move()):
            raise Replaced
        if (lock_dir := self._lease.folder) != self._lock_dir:  # whichever thread has followed it
            self.run, self.moved = RunFolder(lock_dir.parent), True
            self._lock_dir = lock_dir

    def write(self, change: Callable[[RunFolder], _T]) -> _T:
        """Changes the folder only while it is ours, and again if it was moved meanwhile."""
        self.check_lease()
        run = self.run
        try:
            return change(run)
        except OSError:
            self.check_lease()
            if self.run == run:
                raise
        return change(self.run)

    def take_commands(self, control: Control) -> None:
        """Reads the inbox.

        A moved run stops instead, as the old inbox now belongs to another run.
        """
        self.check_lease()
        if self.moved:
            control.stop = True
        else:
            control.listen()

    def log(self, *entries: events.Event) -> None:
        self._append(b"".join(map(events.encode, entries)))

    def mark(self, kind: events.MarkKind, text: str) -> None:
        self.log(events.Mark(self.status.step, kind, text))

    def rewind(self, step: int) -> None:
        """Takes back what was logged after `step`, and ends a line that was cut off."""
        self._append(b"")  # the file may have been deleted
        with self.run.events_path.open("rb") as file:
            if not file.seek(0, os.SEEK_END):
                return
            file.seek(-1, os.SEEK_END)
            line_end = b"" if file.read() == b"\n" else b"\n"
        self._append(line_end + events.encode(events.Rewind(step)))

    def sync(self) -> None:
        """Flushes the events before a checkpoint, so that a power cut leaves no gap in them."""
        self._append(b"", durable=True)

    def working_on(self, text: str, done: int = 0, total: int = 0) -> None:
        is_new = self.status.activity is None or self.status.activity.text != text
        self.status.activity = Activity(text, done, total)
        self.publish(now=is_new)

    def publish(self, now: bool = True) -> None:
        if now or time.monotonic() - self._published > _STATUS_SECONDS:
            self.status.progressed_at = time.time()
            self.write(lambda run: run.write_status(self.status))
            self._published = time.monotonic()

    def end(self, state: State, cause: str = "") -> None:
        self.status.state, self.status.cause = state, hide_in_text(cause)
        self.status.activity = self.status.eta_seconds = None
        # If even this can't be written, the run shows as interrupted.
        with suppress(OSError, Replaced):
            self._drop_reserve()
        with suppress(OSError, Replaced):
            self.publish()
        with suppress(OSError, Replaced):
            self.write(lambda run: end_attempt(run, self._lease.token, self.status))

    def _drop_reserve(self) -> None:
        self.write(lambda run: (run.path / _RESERVE).unlink(missing_ok=True))

    def _append(self, content: bytes, durable: bool = False) -> None:
        self.write(lambda run: append(run.events_path, content, durable=durable))
