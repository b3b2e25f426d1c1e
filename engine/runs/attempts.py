"""Each start of a run: where it began, from which code, and how it ended. None of it is shared."""

import os
import socket
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NamedTuple, TypeVar

import msgspec

from tx_tui.corpora.common.atomic import FOLDER_MODE, write_atomically
from tx_tui.corpora.common.printable import printable
from tx_tui.engine.privacy.credentials import hide_in_command
from tx_tui.engine.runs import lease
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.status import Status

_T = TypeVar("_T")

_START, _END = "start.json", "end.json"
# Of Slurm, PBS, LSF and Grid Engine.
_JOB_VARIABLES = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "JOB_ID")
_GIT_SECONDS = 3
_KILLED = "It was killed, or its machine went down."


class Start(msgspec.Struct, frozen=True, kw_only=True):
    time: Annotated[float, msgspec.Meta(ge=0, le=1e11)]
    command: tuple[str, ...]
    folder: str
    commit: str | None
    dirty: bool | None
    """Whether a tracked file differed from the commit. None if git didn't say."""
    host: str
    job: str | None
    token: str
    """The token of the attempt's lease."""
    logged_bytes: int
    """How much of `events.jsonl` the earlier attempts wrote."""


class Attempt(NamedTuple):
    run: RunFolder
    number: int

    @property
    def path(self) -> Path:
        return self.run.attempts_dir / str(self.number)

    def start(self) -> Start | None:
        return _read(self.path / _START, Start)

    def end(self) -> Status | None:
        """Returns its last status, or None while it goes on."""
        owner, start = lease.holder(self.run.lock_dir), self.start()
        is_running = owner and (start is None or start.token == owner.token)
        if (written := _read(self.path / _END, Status)) or is_running:
            return written
        status = self.run.status()
        if status.live or self.number < max((one.number for one in attempts(self.run)), default=0):
            return Status(state="interrupted", cause=_KILLED)
        return status

    def record_start(self, command: Sequence[str], token: str) -> None:
        folder = Path.cwd()
        scripts = [Path(word).parent for word in command if word.endswith((".py", ".sh"))]
        commit, dirty = _git_state([folder, *scripts[:1]])
        start = Start(
            time=time.time(),
            command=tuple(hide_in_command(list(map(printable, command)))),
            folder=printable(str(folder)),
            commit=commit,
            dirty=dirty,
            host=socket.gethostname(),
            job=next(filter(None, (printable(os.getenv(key, "")) for key in _JOB_VARIABLES)), None),
            token=token,
            logged_bytes=self.run.events_path.stat().st_size
            if self.run.events_path.exists()
            else 0,
        )
        for path in self.run.attempts_dir, self.path:
            path.mkdir(FOLDER_MODE, exist_ok=True)
        write_atomically(self.path / _START, msgspec.json.encode(start))

    def record_end(self, status: Status) -> None:
        with suppress(OSError):  # it is then taken from the run's status
            write_atomically(self.path / _END, msgspec.json.encode(status))


def settle_attempt(run: RunFolder, status: Status) -> None:
    """Records how a killed attempt ended, before its status, which is all it left, is replaced."""
    for attempt in attempts(run)[-1:]:
        if not (attempt.path / _END).exists():
            if status.live:  # as the lease is held again
                step = max(status.step, run.last_logged_step())
                status = Status(state="interrupted", step=step, cause=_KILLED)
            attempt.record_end(status)


def next_attempt(run: RunFolder) -> Attempt:
    settle_attempt(run, run.status())
    return Attempt(run, max((attempt.number for attempt in attempts(run)), default=0) + 1)


def end_attempt(run: RunFolder, token: str, status: Status) -> None:
    for attempt in attempts(run)[-1:]:
        if (start := attempt.start()) and start.token == token:
            attempt.record_end(status)


def attempts(run: RunFolder) -> list[Attempt]:
    """Lists a run's attempts, oldest first. Runs of the first release have none."""
    with suppress(OSError):
        names = [path.name for path in run.attempts_dir.iterdir()]
        return [Attempt(run, number) for number in sorted(map(int, filter(str.isdecimal, names)))]
    return []


def _read(path: Path, kind: type[_T]) -> _T | None:
    with suppress(OSError, ValueError, RecursionError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=kind)
    return None


def _git_state(folders: Sequence[Path]) -> tuple[str | None, bool | None]:
    """Returns the commit of the first folder that has one, and whether the work tree differs."""
    for folder in folders:
        if commit := _git(folder, "rev-parse", "--verify", "HEAD"):
            changes = _git(folder, "status", "--porcelain", "--untracked-files=no")
            return commit, None if changes is None else bool(changes)
    return None, None


def _git(folder: Path, *arguments: str) -> str | None:
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        return subprocess.check_output(
            ["git", "--no-optional-locks", *arguments],  # so the user's own git is never locked out
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=_GIT_SECONDS,
            errors="replace",
        ).strip()
    return None
