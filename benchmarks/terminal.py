"""A program in a real pseudo-terminal, with a stopwatch on what it writes."""

import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

import pexpect
import psutil

COLUMNS, ROWS = 160, 48
BRAILLE = rb"\xe2[\xa1-\xa3]"  # in UTF-8, the patterns with a dot in their lowest row


class Terminal:
    def __init__(self, command: Sequence[object], environment: Mapping[str, str]) -> None:
        program, *arguments = map(str, command)
        self.started = time.perf_counter()
        self._child = pexpect.spawn(program, arguments, env=environment, dimensions=(ROWS, COLUMNS))
        self._child.delaybeforesend = self._child.delayafterread = None
        self._process = psutil.Process(self._child.pid)
        self._unmatched = b""
        self.written = 0
        self.peak_bytes = 0

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        # A hang-up would make a training run go on in the background.
        with suppress(psutil.Error):
            for process in [self._process, *self._process.children(recursive=True)]:
                process.kill()
        self._child.close(force=True)

    def _read(self, patience: float) -> bytes:
        self.peak_bytes = max(self.peak_bytes, self._process.memory_info().rss)
        try:
            data = self._child.read_nonblocking(1 << 16, patience)
        except pexpect.TIMEOUT:
            return b""
        self.written += len(data)
        return data

    def wait_for(self, pattern: bytes, patience: float = 60) -> float:
        """Seconds from the launch until `pattern` is written."""
        deadline = time.perf_counter() + patience
        while not re.search(pattern, self._unmatched):
            if time.perf_counter() > deadline:
                raise TimeoutError(f"{self._child.name} did not write {pattern!r}")
            self._unmatched = self._unmatched[-200:] + self._read(0.01)
        return time.perf_counter() - self.started

    def answer_time(self, key: str, pattern: bytes) -> float:
        pressed = time.perf_counter() - self.started
        self._child.send(key)
        return self.wait_for(pattern) - pressed

    def drain(self, seconds: float) -> None:
        deadline = time.perf_counter() + seconds
        while (left := deadline - time.perf_counter()) > 0:
            self._read(left)

    def cpu_seconds(self) -> float:
        return sum(self._process.cpu_times()[:2])
