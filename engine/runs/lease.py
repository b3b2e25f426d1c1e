"""The right to write a run, without file locks, which fail or hang on cluster file systems.

Each claim is a numbered folder under `lock/`. A rename creates it, so of two rivals one wins, and
the highest number holds the run. A holder that finds a higher number has been replaced.
A claim carries a token, since a path can come to mean another run's claim of the same number.
"""

import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import psutil

from tx_tui.corpora.common.atomic import FOLDER_MODE, drafting, write_atomically
from tx_tui.corpora.errors import UserError

SILENT_SECONDS = 60
_DYING_SECONDS = 1.0  # a process that was just killed takes a moment to go
_OWNER, _RELEASED = "owner.json", "released.json"


class Owner(msgspec.Struct, frozen=True):
    host: str
    pid: int
    started: float
    inode: int
    """The inode of the lock folder, by which a copy of a live run is known not to be live."""
    token: str = ""


def _write_owner(claim: Path, pid: int, token: str) -> None:
    started, inode = psutil.Process(pid).create_time(), claim.parent.stat().st_ino
    owner = Owner(socket.gethostname(), pid, started, inode, token)
    write_atomically(claim / _OWNER, msgspec.json.encode(owner))


def _read_owner(claim: Path) -> Owner | None:
    """Reads a claim's owner: None if it is gone, released or damaged, `OSError` if unreadable."""
    with suppress(
        FileNotFoundError, NotADirectoryError, ValueError, RecursionError, msgspec.DecodeError
    ):
        return msgspec.json.decode((claim / _OWNER).read_bytes(), type=Owner)
    return None


def _newest(folder: Path) -> int:
    try:
        return max(
            (int(path.name) for path in folder.iterdir() if path.name.isdecimal()), default=0
        )
    except OSError:
        return 0


def _living_owner(claim: Path) -> Owner | None:
    try:
        if not (owner := _read_owner(claim)):
            return None
        beating = time.time() - (claim / _OWNER).stat().st_mtime < SILENT_SECONDS
        if owner.host != socket.gethostname():
            return owner if beating else None
        process = psutil.Process(owner.pid)
        # A process id is reused in time; a change of the clock can move a start time.
        same_process = abs(process.create_time() - owner.started) < 2 or beating
        running = same_process and process.status() != psutil.STATUS_ZOMBIE
        return owner if running and owner.inode == claim.parent.stat().st_ino else None
    except (OSError, ValueError, OverflowError, psutil.Error):
        return None


def holder(folder: Path) -> Owner | None:
    return _living_owner(folder / str(_newest(folder)))


def await_silence(folder: Path) -> Owner | None:
    """Like `holder`, but it waits to see whether a holder that can't be checked is still alive.

    A job may be started again on another host before its last heartbeat is a minute old.
    """
    first_beat, started = None, time.monotonic()
    while owner := holder(folder):
        with suppress(OSError):
            beat = (folder / str(_newest(folder)) / _OWNER).stat().st_mtime
            first_beat = first_beat or beat
            waited = time.monotonic() - started
            is_seen = waited > _DYING_SECONDS and (beat != first_beat or _is_here(owner))
            if is_seen or waited > 2 * SILENT_SECONDS:  # its clock may be ahead of ours
                return owner
        time.sleep(0.1)
    return None


def _is_here(owner: Owner) -> bool:
    with suppress(psutil.Error):
        is_local = owner.host == socket.gethostname()
        return is_local and abs(psutil.Process(owner.pid).create_time() - owner.started) < 2
    return False


class Lease:
    def __init__(self, claim: Path, token: str) -> None:
        self._claim = claim
        self.token = token
        self._descriptor: int | None = None

    @property
    def folder(self) -> Path:
        return self._claim.parent

    @classmethod
    def claim(cls, folder: Path) -> "Lease":
        folder.mkdir(FOLDER_MODE, exist_ok=True)
        newest = _newest(folder)
        busy = f"Run {folder.parent.name!r} is already running"
        way_out = "Watch it with `tx-tui open`, or end it with `tx-tui stop`."
        if owner := _living_owner(folder / str(newest)):
            raise UserError(f"{busy} on {owner.host} (process {owner.pid}). {way_out}")
        claim, token = folder / str(newest + 1), secrets.token_hex(8)
        try:
            with drafting(claim) as draft:
                draft.mkdir(FOLDER_MODE)
                _write_owner(draft, os.getpid(), token)
                draft.rename(claim)  # fails if a rival's folder is there
        except OSError:
            if claim.exists():
                raise UserError(f"{busy}. {way_out}") from None
            raise
        return cls(claim, token)

    @classmethod
    def shared(cls, folder: Path) -> "Lease":
        """The holder's lease, for a process that writes the run together with it."""
        owner = holder(folder)
        return cls(folder / str(_newest(folder)), owner.token if owner else "")

    @property
    def number(self) -> int:
        """How many times the folder has been claimed."""
        return int(self._claim.name)

    @classmethod
    def inherit(cls, folder: Path, token: str) -> "Lease | None":
        """The lease that was passed to this process, unless it was lost on the way."""
        lease = cls(folder / str(_newest(folder)), token)
        lease.pass_to(os.getpid())
        return lease if lease.held() else None

    def pass_to(self, pid: int) -> None:
        if self._is_own(self._claim):
            _write_owner(self._claim, pid, self.token)

    def pass_to_module(
        self,
        module: str,
        log_path: Path,
        arguments: Sequence[str] = (),
        pipes: Sequence[int] = (),
        stdin: bytes = b"",
    ) -> int:
        """Starts `python -m MODULE FOLDER TOKEN ARGUMENTS…`, which is to `inherit` the lease.

        FOLDER is the log's. A session of its own lets the process outlive this terminal.
        The process inherits `pipes`. Returns its id. `ps` shows arguments to all, but not `stdin`.
        """
        # -P: nothing is imported from the working directory.
        command = [sys.executable, "-P", "-m", module, str(log_path.parent), self.token, *arguments]
        try:
            with log_path.open("ab") as log:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    pass_fds=pipes,
                    start_new_session=True,
                )
            assert process.stdin
            with process.stdin:  # the process waits for this to close
                self.pass_to(process.pid)
                process.stdin.write(stdin)
        except OSError as error:
            self.release()
            raise UserError(
                f"Can't start a process for {log_path.parent}: {error.strerror}. "
                "Mend that, then resume it."
            ) from None
        threading.Thread(target=process.wait, daemon=True).start()
        return process.pid

    def held(self) -> bool:
        successor = self._claim.with_name(str(int(self._claim.name) + 1))
        return self._is_own(self._claim) and not successor.exists()

    @contextmanager
    def tracked(self) -> Iterator[None]:
        """Keeps a file of the claim open, by which `follow_move` can find it again."""
        with (self._claim / _OWNER).open("rb") as file:
            self._descriptor = file.fileno()
            try:
                yield
            finally:
                self._descriptor = None

    def follow_move(self) -> bool:
        """Looks for a claim whose folder has moved, and returns whether it is held there."""
        if self._descriptor is None:
            return False
        for file in psutil.Process().open_files():
            claim = Path(file.path).parent
            if file.fd == self._descriptor and self._is_own(claim):
                self._claim = claim
                return self.held()
        return False

    def beat(self) -> None:
        with suppress(OSError):
            if self.held():
                os.utime(self._claim / _OWNER)

    def release(self) -> None:
        # A rename needs no free space, and leaves the folder full, so its number stays taken.
        with suppress(OSError):
            if self._is_own(self._claim):
                (self._claim / _OWNER).rename(self._claim / _RELEASED)

    def was_last(self) -> bool:
        """Whether this released lease is still the newest in its folder."""
        with suppress(OSError):
            newest = self.folder / str(_newest(self.folder))
            return self.token.encode() in (newest / _RELEASED).read_bytes()
        return False

    def _is_own(self, claim: Path) -> bool:
        owner = _read_owner(claim)
        if owner is None or owner.token != self.token:
            return False
        return owner.inode == claim.parent.stat().st_ino
