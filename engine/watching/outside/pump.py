"""Keeps a command's pipe empty, whatever else fails or lags. A full pipe would halt the script."""

import fcntl
import os
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tx_tui.engine.watching.outside.relay import Backlog, Output, Relay

_PIPE_BYTES = 1 << 20  # the most that Linux gives an ordinary user
_TAIL_BYTES = 1 << 14
_GATHERING_SECONDS = 0.002
_DRAINING_SECONDS = 1.0
_HUNG_DISK_SECONDS = 10.0
# It gets a line on stdin if the supervisor ends well. The last `cat` is for a full disk.
_STANDBY = """umask 077; exec 3<&1 >/dev/null
read -r _ || (kill -0 "$1" && printf '\\n%s\\n' "$2"; cat <&3) >>"$0"
exec cat <&3"""


class Pump:
    """A thread that copies the pipe to the relay, and to a backlog for the disk."""

    def __init__(self, pipe: int, relay: Relay) -> None:
        self.for_disk = Backlog()
        self.dropped_bytes = 0
        """How much never entered `for_disk`, because the disk hung."""
        self.tail = b""
        self.has_ended = False
        self._pipe, self._relay = pipe, relay
        with suppress(OSError, AttributeError):  # only Linux has it
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._thread = threading.Thread(target=self._copy, daemon=True)
        self._thread.start()

    def drain(self) -> None:
        """Takes what is left in the pipe, which a process beyond our reach may still hold open."""
        self._relay.backlog.lift_limit()
        self.for_disk.lift_limit()
        self._thread.join(_DRAINING_SECONDS)
        self.has_ended = True

    def _copy(self) -> None:
        while not self.has_ended and (data := os.read(self._pipe, _PIPE_BYTES)):
            self._relay.send(Output(data))
            self.tail = (self.tail + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]
            if not self.for_disk.put(data, _HUNG_DISK_SECONDS):
                self.dropped_bytes += len(data)
            if len(data) < _TAIL_BYTES:  # a write that must wake its reader is several times slower
                time.sleep(_GATHERING_SECONDS)
        self.has_ended = True
        self.for_disk.add(b"")  # wakes whoever waits for more


@contextmanager
def standby(pipe: int, pid: int, output: Path) -> Iterator[None]:
    """A second reader of the command's pipe, which begins when this process ends or is killed."""
    notice = f"tx-tui: Watching was killed. Process {pid} goes on, and prints to this file."
    try:
        shell = subprocess.Popen(
            ["/bin/sh", "-c", _STANDBY, str(output), str(pid), notice],
            stdin=subprocess.PIPE,
            stdout=pipe,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
    except OSError:
        shell = None
    yield
    if shell and shell.stdin:
        with suppress(OSError), shell.stdin:
            shell.stdin.write(b"\n")
