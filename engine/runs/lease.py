"""The right to write a run, without file locks, which fail or hang on cluster file systems.

Each claim is a numbered folder under `lock/`. A rename creates it, so of two rivals one wins, and
the highest number holds the run. A holder that finds a higher number has been replaced.
"""

import os
import shutil
import socket
import time
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil

from tx_tui.corpora.atomic import FOLDER_MODE, partial_path, write_atomically
from tx_tui.corpora.errors import UserError

SILENT_SECONDS = 60
_OWNER = "owner.json"


class Owner(msgspec.Struct, frozen=True):
    host: str
    pid: int
    started: float
    inode: int
    """Of the lock folder: a copy of a live run is not live."""


def _owner_for(folder: Path, pid: int) -> Owner:
    return Owner(socket.gethostname(), pid, psutil.Process(pid).create_time(), folder.stat().st_ino)


def _newest(folder: Path) -> int:
    try:
        return max(
            (int(path.name) for path in folder.iterdir() if path.name.isdecimal()), default=0
        )
    except OSError:
        return 0


def _living_owner(claim: Path) -> Owner | None:
    try:
        owner = msgspec.json.decode((claim / _OWNER).read_bytes(), type=Owner)
        beating = time.time() - (claim / _OWNER).stat().st_mtime < SILENT_SECONDS
        if owner.host != socket.gethostname():
            return owner if beating else None
        process = psutil.Process(owner.pid)
        # A process id is reused in time; a change of the clock can move a start time.
        same_process = abs(process.create_time() - owner.started) < 2 or beating
        running = same_process and process.status() != psutil.STATUS_ZOMBIE
        return owner if running and owner.inode == claim.parent.stat().st_ino else None
    except (OSError, ValueError, psutil.Error, msgspec.DecodeError):
        return None


def holder(folder: Path) -> Owner | None:
    return _living_owner(folder / str(_newest(folder)))


class Lease:
    def __init__(self, claim: Path) -> None:
        self._claim = claim

    @classmethod
    def claim(cls, folder: Path) -> "Lease":
        folder.mkdir(FOLDER_MODE, exist_ok=True)
        newest = _newest(folder)
        busy = f"Run {folder.parent.name!r} is already running"
        way_out = "Watch it with `tx-tui open`, or end it with `tx-tui stop`."
        if owner := _living_owner(folder / str(newest)):
            raise UserError(f"{busy} on {owner.host} (process {owner.pid}). {way_out}")
        claim = folder / str(newest + 1)
        draft = partial_path(claim)
        try:
            draft.mkdir(FOLDER_MODE)
            write_atomically(draft / _OWNER, msgspec.json.encode(_owner_for(folder, os.getpid())))
            draft.rename(claim)  # fails if a rival's folder is there
        except OSError:
            if claim.exists():
                raise UserError(f"{busy}. {way_out}") from None
            raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return cls(claim)

    @classmethod
    def inherit(cls, folder: Path) -> "Lease":
        """The lease that was passed to this process, or to the torchrun that started it."""
        claim = folder / str(_newest(folder))
        owner = _living_owner(claim)
        if not owner or owner.pid not in (os.getpid(), os.getppid()):
            return cls.claim(folder)
        lease = cls(claim)
        lease.pass_to(os.getpid())
        return lease

    def pass_to(self, pid: int) -> None:
        owner = _owner_for(self._claim.parent, pid)
        write_atomically(self._claim / _OWNER, msgspec.json.encode(owner))

    def held(self) -> bool:
        successor = self._claim.with_name(str(int(self._claim.name) + 1))
        return self._claim.exists() and not successor.exists()

    def beat(self) -> None:
        with suppress(OSError):
            os.utime(self._claim / _OWNER)

    def release(self) -> None:
        # A rename needs no free space, and leaves the folder full, so its number stays taken.
        with suppress(OSError):
            (self._claim / _OWNER).rename(self._claim / "released.json")
