import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import pexpect
import psutil
import pyte
import pytest

from tests.waiting import wait_until
from tx_tui.engine.runs import lease
from tx_tui.engine.runs.store.collection import list_runs

COMMAND = str(Path(sys.executable).with_name("tx-tui"))


class Terminal:
    def __init__(self, *arguments, size=(80, 24), command=COMMAND, **environment):
        self._screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self._screen)
        self.received = b""
        environment = os.environ | {"TERM": "xterm-256color"} | environment
        for name in "COLUMNS", "LINES":
            environment.pop(name, None)
        self.child = pexpect.spawn(command, list(arguments), dimensions=size[::-1], env=environment)
        self.send = self.child.send

    @property
    def text(self):
        if self._screen.dirty:  # `display` is slow, and tests ask at every look
            self._text = "\n".join(self._screen.display)
            self._screen.dirty.clear()
        return self._text

    def read(self, timeout=0.05):
        try:
            data = self.child.read_nonblocking(1 << 16, timeout)
        except (pexpect.TIMEOUT, pexpect.EOF):
            return b""
        self.received += data
        self._stream.feed(data)
        return data

    def until(self, condition):
        def holds():
            while self.read(timeout=0.01):
                pass
            return condition()

        wait_until(holds, lambda: self.text)

    def sees(self, *texts):
        self.until(lambda: all(map(self.text.__contains__, texts)))

    def ends(self):
        self.until(lambda: not self.child.isalive())
        while self.read():
            pass
        return self.child.exitstatus

    def hang_up(self):
        """As when the connection drops. Pexpect's own `close` would kill the process."""
        nowhere = os.open(os.devnull, os.O_RDWR)
        os.dup2(nowhere, self.child.child_fd)
        os.close(nowhere)


@pytest.fixture
def terminal():
    opened = []

    def open_terminal(*arguments, **options):
        opened.append(Terminal(*arguments, **options))
        return opened[-1]

    yield open_terminal
    for one in opened:
        if one.child.isalive():
            one.child.kill(signal.SIGKILL)
        one.child.close(force=True)
    for run in list_runs():
        if owner := lease.holder(run.lock_dir):
            with suppress(psutil.Error):
                psutil.Process(owner.pid).kill()
