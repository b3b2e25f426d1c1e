"""What a command printed, as the lines that a terminal would have been left with."""

import codecs
import os
import re
import signal
from contextlib import suppress
from pathlib import Path

from tx_tui.corpora.common.printable import printable

MAX_LINE_CHARACTERS = 5000
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")
_ERROR = re.compile(r"\w*(?:Error|Exception)\b:|(?i:\b(?:error|fatal)\b:)")
_LAUNCHER_ERROR = "ChildFailedError"  # torchrun's, which says only that a rank failed
_TOLD_LINES, _TOLD_CHARACTERS = 3, 300


def visible(line: str) -> str:
    """Returns what a terminal would show of a line: the last drawing of a progress bar."""
    last = line.rstrip("\r").rpartition("\r")[2][:MAX_LINE_CHARACTERS]
    return printable(_ESCAPE.sub("", last).expandtabs()).rstrip()


class OutputReader:
    """Follows the file from about `most_bytes` before its end."""

    def __init__(self, path: Path, most_bytes: int) -> None:
        self._path, self._most_bytes = path, most_bytes
        self._offset = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = ""
        self.skipped = False

    @property
    def last_line(self) -> str:
        """The line that has not ended yet."""
        return visible(self._unfinished)

    def read(self) -> list[str]:
        """The lines that have ended since the last call."""
        data = b""
        if not os.access(self._path, os.R_OK) and os.path.lexists(self._path):
            self._unfinished = "Only the run's owner can read its output."
        with suppress(OSError), self._path.open("rb") as file:
            start = max(self._offset, self._path.stat().st_size - self._most_bytes)
            self.skipped |= start > self._offset
            file.seek(start)
            data = file.read(self._most_bytes)
            self._offset = start + len(data)
        *lines, rest = (self._unfinished + self._decoder.decode(data)).split("\n")
        self._unfinished = rest[-2 * MAX_LINE_CHARACTERS :]
        return list(map(visible, lines))


def failure_cause(return_code: int, last_output: bytes) -> str:
    """Says in one line why a command failed, from its exit code and its last error or lines."""
    if return_code < 0:
        names = {each.value: each.name for each in signal.Signals}
        hint = ", perhaps for lack of memory" if -return_code == signal.SIGKILL else ""
        how = (
            f"Ended by {names.get(-return_code, 'a signal')}{hint} (exit code {128 - return_code})."
        )
    else:
        how = f"Exit code {return_code}."
    shown = map(visible, last_output.decode(errors="replace").split("\n"))
    lines = [line.strip() for line in shown if re.search(r"\w", line)]
    errors = [line for line in lines if _ERROR.search(line) and _LAUNCHER_ERROR not in line]
    is_traceback = return_code > 0 and any("Traceback" in line for line in lines)
    if errors and (is_traceback or errors[-1] == lines[-1]):
        return f"{how} {errors[-1][:_TOLD_CHARACTERS]}"
    last = " | ".join(lines[-_TOLD_LINES:])[-_TOLD_CHARACTERS:]
    return f"{how} Last lines: {last}" if last else f"{how} It printed nothing."
