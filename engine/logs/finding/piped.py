"""A log on standard input, copied to a file so that it is read and followed like any other."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from threading import Thread

from tx_tui.corpora.common.atomic import append
from tx_tui.corpora.errors import UserError

# It gets a line on stdin if the pipe has ended. If not, we have quit or were killed, and it reads
# on: a writer whose pipe has no reader is ended by SIGPIPE. The last `cat` is for a lost terminal.
_STANDBY = """exec 3<&1 >&2 2>/dev/null
read -r _ || { echo "$0"; cat <&3; exec cat <&3 >/dev/null; }"""
_NOTICE = "tx-tui: The pipe's writer goes on, and its output follows. Ctrl+C ends it."


class PipedLog:
    def __init__(self) -> None:
        if sys.stdin is None or sys.stdin.isatty():
            raise UserError("`-` reads a log from a pipe, as in `cat train.log | tx-tui open -`.")
        folder = tempfile.mkdtemp(prefix="tx-tui-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        self.path = Path(folder).resolve() / "stdin"
        self.path.touch()
        self._error: OSError | None = None
        self._standby = subprocess.Popen(
            ["/bin/sh", "-c", _STANDBY, _NOTICE],
            stdin=subprocess.PIPE,
            stdout=sys.stdin.fileno(),
            stderr=None if os.isatty(2) else subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        # Its own descriptor, as the app gives number 0 back to the keyboard.
        self._copying = Thread(target=self._copy, args=[os.dup(sys.stdin.fileno())], daemon=True)
        self._copying.start()

    def _copy(self, pipe: int) -> None:
        """Copies the pipe.

        It reads to the end even when the disk is full, so that the writer goes on.
        """
        with suppress(OSError):
            while data := os.read(pipe, 1 << 16):
                try:
                    if not self._error:
                        append(self.path, data)
                except OSError as error:
                    self._error = error
        os.close(pipe)
        self._standby.communicate(b"\n")

    def has_ended(self, wait_seconds: float | None = 0) -> bool:
        """Whether the input has ended.

        Waiting without a limit raises an error if a part was lost.
        """
        self._copying.join(wait_seconds)
        if self._error and wait_seconds is None:
            raise UserError(
                f"Can't keep the input in {self.path.parent}: {self._error.strerror}. "
                "Set TMPDIR to a folder with room."
            )
        return bool(self._error) or not self._copying.is_alive()
