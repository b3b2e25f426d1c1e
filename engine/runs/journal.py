"""The engine's side of a run folder: it appends events and keeps the status current."""

import os
import time
from contextlib import suppress

from tx_tui.corpora.atomic import write_atomically
from tx_tui.engine.runs import events
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.lease import Lease
from tx_tui.engine.runs.status import Activity, State

_STATUS_SECONDS = 0.25
_RESERVE_BYTES = 64 * 1024


class Replaced(Exception):
    """Another engine has taken the run, so this one must write nothing more."""


class Journal:
    def __init__(self, run: RunFolder, lease: Lease) -> None:
        self.run = run
        self.status = run.status()
        self._lease = lease
        self._published = 0.0
        self._reserve = run.path / ".reserve"

    def begin(self) -> None:
        """Sets aside the room in which a full disk can still be reported."""
        self._reserve.unlink(missing_ok=True)
        write_atomically(
            self._reserve, os.urandom(_RESERVE_BYTES)
        )  # random: it can't be compressed

    def check_lease(self) -> None:
        if not self._lease.held():
            raise Replaced

    def log(self, *entries: events.Event) -> None:
        self._append(b"".join(map(events.encode, entries)))

    def mark(self, kind: events.MarkKind, text: str) -> None:
        self.log(events.Mark(self.status.step, kind, text))

    def rewind(self, step: int) -> None:
        """Takes back what was logged after `step`, and ends a line that was cut off."""
        with self.run.events_path.open("rb") as file:
            if not file.seek(0, os.SEEK_END):
                return
            file.seek(-1, os.SEEK_END)
            line_end = b"" if file.read() == b"\n" else b"\n"
        self._append(line_end + events.encode(events.Rewind(step)))

    def sync(self) -> None:
        """Before a checkpoint, so that a power cut leaves no gap in the curves."""
        self._append(b"", durable=True)

    def working_on(self, text: str, done: int = 0, total: int = 0) -> None:
        is_new = self.status.activity is None or self.status.activity.text != text
        self.status.activity = Activity(text, done, total)
        self.publish(now=is_new)

    def publish(self, now: bool = True) -> None:
        if now or time.monotonic() - self._published > _STATUS_SECONDS:
            self.check_lease()
            self.status.progressed_at = time.time()
            self.run.write_status(self.status)
            self._published = time.monotonic()

    def end(self, state: State, cause: str = "") -> None:
        self.status.state, self.status.cause = state, cause
        self.status.activity = self.status.eta_seconds = None
        # If even this can't be written, the run shows as interrupted.
        with suppress(OSError, Replaced):
            self.check_lease()
            self._reserve.unlink(missing_ok=True)
            self.publish()

    def _append(self, content: bytes, durable: bool = False) -> None:
        self.check_lease()
        with self.run.events_path.open("ab") as file:
            file.write(content)
            if durable:
                os.fsync(file.fileno())
