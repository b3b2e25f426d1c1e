"""A log on standard input, copied to a file so that it is read and followed like any other."""

import atexit
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from threading import Thread

from tx_tui.corpora.errors import UserError


class PipedLog:
    def __init__(self) -> None:
        if sys.stdin is None or sys.stdin.isatty():
            raise UserError("`-` reads a log from a pipe, as in `cat train.log | tx-tui open -`.")
        folder = tempfile.mkdtemp(prefix="tx-tui-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        self.path = Path(folder).resolve() / "stdin"
        self.path.touch()
        # Its own descriptor, as the app gives number 0 back to the keyboard.
        self._copying = Thread(target=self._copy, args=[os.dup(sys.stdin.fileno())], daemon=True)
        self._copying.start()

    def _copy(self, pipe: int) -> None:
        with suppress(OSError), self.path.open("ab") as file:
            while data := os.read(pipe, 1 << 16):
                file.write(data)
                file.flush()
        os.close(pipe)

    def has_ended(self, wait_seconds: float | None = 0) -> bool:
        self._copying.join(wait_seconds)
        return not self._copying.is_alive()
