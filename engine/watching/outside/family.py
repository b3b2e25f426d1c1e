"""The processes of a command: finding them, waiting for them, and ending them."""

import ctypes
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

# Each signal, and how long it is given. A script may save a checkpoint on the first.
_ESCALATION = ((signal.SIGINT, 20.0), (signal.SIGTERM, 10.0), (signal.SIGKILL, 1.0))
ECHO_SECONDS = 1.0  # `timeout` and the like pass one Ctrl+C on twice
_PR_SET_CHILD_SUBREAPER = 36
# A launcher ends its helpers with one of these, which is no failure.
_DISMISSALS = (signal.SIGHUP, signal.SIGINT, signal.SIGPIPE, signal.SIGTERM)


class Family:
    """The processes in a command's session, and those that print to its pipe.

    A daemon, such as ssh-agent or a tmux server, leaves both, so it is not waited for.
    """

    def __init__(self, session: int, pipe: int | None = None) -> None:
        self.session = session
        self._pipe = None if pipe is None else os.fstat(pipe)
        self._known: set[psutil.Process] = set()

    def add(self, pid: int) -> None:
        with suppress(psutil.Error):
            self._known.add(psutil.Process(pid))

    def living(self) -> set[psutil.Process]:
        """Returns some living processes, or none if all have ended.

        It is cheap while a known one lives.
        """
        self._known = set(filter(is_running, self._known))
        return self._known or self.search()

    def search(self, with_descendants: bool = False) -> set[psutil.Process]:
        for pid in filter(self._belongs, psutil.pids()):
            self.add(pid)
        if with_descendants:
            for process in list(self._known):
                with suppress(psutil.Error):
                    self._known.update(process.children(recursive=True))
        self._known = set(filter(is_running, self._known))
        return self._known

    def _belongs(self, pid: int) -> bool:
        with suppress(OSError):
            if os.getsid(pid) == self.session:
                return True
            streams = (Path(f"/proc/{pid}/fd/{number}") for number in (1, 2))
            if pipe := self._pipe:
                return any(os.path.samestat(stream.stat(), pipe) for stream in streams)
        return False


class Reaper:
    """Collects the return code of a command, and on Linux of the processes that it leaves behind.

    Make it before the command starts, in a process that waits for no other children.
    """

    def __init__(self) -> None:
        self.code: int | None = None
        """The return code, with -N for signal N. It is None until the command itself has ended."""
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0)

    def collect(self, command_pid: int) -> None:
        """Collects ended processes.

        If the command succeeded, the first failure among the others counts.
        """
        codes = {}
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                codes[ended[0]] = os.waitstatus_to_exitcode(ended[1])
        if self.code is None:
            self.code = codes.pop(command_pid, None)
        if self.code == 0:
            failures = (code for code in codes.values() if code and not _is_dismissal(code))
            self.code = next(failures, 0)


class Interruption:
    """Ctrl+C for a command's processes, and then harder signals for whatever is left."""

    def __init__(self, family: Family) -> None:
        self._family = family
        self._signals = list(_ESCALATION)
        self._deaf: set[psutil.Process] = set()
        self._sent_at = self._due = 0.0

    @property
    def begun(self) -> bool:
        return len(self._signals) < len(_ESCALATION)

    @property
    def over(self) -> bool:
        """Whether the interruption has begun, and no process or no signal is left."""
        is_spent = not self._signals and time.monotonic() > self._due
        return self.begun and (is_spent or not self._family.living())

    def escalate(self) -> None:
        """Sends the next signal."""
        if not self._signals or (self.begun and time.monotonic() < self._sent_at + ECHO_SECONDS):
            return
        number, seconds = self._signals.pop(0)
        self._sent_at = time.monotonic()
        self._due = self._sent_at + seconds
        members, session = self._family.search(with_descendants=True), self._family.session
        is_gentle = number == signal.SIGINT
        # A shell starts a background job with Ctrl+C ignored, so waiting for that one is useless.
        self._deaf = {p for p in members if is_gentle and p.pid != session and _ignores_ctrl_c(p)}
        groups = set()
        for process in members:
            with suppress(OSError, psutil.Error):
                # torchrun gives each rank a session of its own, and passes Ctrl+C on itself.
                is_passed_on = os.getsid(process.pid) != session and process.parent() in members
                if not (is_gentle and is_passed_on):
                    groups.add(os.getpgid(process.pid))
        for group in groups - {os.getpgrp()}:
            with suppress(OSError):
                os.killpg(group, number)

    def follow_up(self) -> None:
        if self.begun and (time.monotonic() > self._due or self._family.living() <= self._deaf):
            self.escalate()


def shell_code(return_code: int) -> int:
    """Turns a return code into a shell's, in which signal N is 128 + N."""
    return return_code if return_code >= 0 else 128 - return_code


def is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _is_dismissal(return_code: int) -> bool:
    return shell_code(return_code) - 128 in _DISMISSALS


def catches(process: psutil.Process, number: int) -> bool:
    """Whether the process has a handler for a signal."""
    return _is_in_mask(process, b"\nSigCgt:", number)


def _ignores_ctrl_c(process: psutil.Process) -> bool:
    return _is_in_mask(process, b"\nSigIgn:", signal.SIGINT)


def _is_in_mask(process: psutil.Process, heading: bytes, number: int) -> bool:
    """Whether a signal is in one of a process's signal masks. Only Linux tells."""
    with suppress(OSError, IndexError):
        mask = Path(f"/proc/{process.pid}/status").read_bytes().split(heading)[1].split()[0]
        return bool(int(mask, 16) >> (number - 1) & 1)
    return False
