"""A command's `output.log`, and the metrics that are read from it."""

import time
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from tx_tui.corpora.common.atomic import private_file
from tx_tui.engine.logs.formats.printed.axis import PlacedValues
from tx_tui.engine.logs.formats.printed.lines import PrintedLines
from tx_tui.engine.logs.formats.printed.script_output import stored_patterns
from tx_tui.engine.logs.roles import with_role
from tx_tui.engine.runs.events import Metrics, Rewind
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.journal import Journal
from tx_tui.engine.watching.outside.continuation import Continuation
from tx_tui.engine.watching.recorder import Recorder

_SLICE_BYTES = 1 << 15
_LONGEST_LINE_BYTES = 1 << 14
_MOST_UNPLACED = 50  # rows


class _Span(NamedTuple):
    """A stretch of the file, and when it was printed."""

    start: int
    end: int
    seconds: float


class Transcript:
    """Writes a command's output, and reads metrics from the file behind it, as that is slower."""

    def __init__(self, journal: Journal) -> None:
        self.missing_bytes = 0
        """How much output was lost since the last write that succeeded."""
        self.has_loss = False
        """Whether a training loss has been read."""
        self._journal = journal
        self.recorder = Recorder(journal)
        self._continuation = Continuation(journal)
        self._unplaced: list[Metrics] = []
        """A resumed attempt's rows wait here for its first training line."""
        self._parser: PrintedLines | None = PrintedLines(
            whole_steps=True, patterns=stored_patterns(journal.run)
        )
        self._uncharted: deque[_Span] = deque()
        self._unfinished = b""
        self._told_notes: set[str] = set()
        self._started = time.monotonic()

    @property
    def is_behind(self) -> bool:
        return bool(self._uncharted)

    @property
    def uncharted_bytes(self) -> int:
        return sum(span.end - span.start for span in self._uncharted)

    def append(self, data: bytes) -> None:
        gap = f"\ntx-tui: Up to {self.missing_bytes:,} bytes could not be written here.\n"

        def write(run: RunFolder) -> int:
            with open(run.output_path, "ab", opener=private_file) as file:
                file.write(gap.encode() + data if missing else data)
                file.flush()
                return file.tell()

        missing = self.missing_bytes
        self.missing_bytes += len(data)
        end = self._journal.write(write)
        self.missing_bytes = 0
        if missing:
            self._unfinished = b""
        if self._parser:
            self._uncharted.append(_Span(max(end - len(data), 0), end, self._seconds()))

    def chart_some(self) -> None:
        """Reads the next slice, which takes some milliseconds."""
        if not (self._parser and self._uncharted):
            return
        start, end, seconds = self._uncharted.popleft()
        if end - start > _SLICE_BYTES:
            self._uncharted.appendleft(_Span(start + _SLICE_BYTES, end, seconds))

        def read(run: RunFolder) -> bytes:
            with run.output_path.open("rb") as file:
                file.seek(start)
                return file.read(min(end - start, _SLICE_BYTES))

        data = self._unfinished + self._journal.write(read)
        cut = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        self._unfinished = data[cut:][-_LONGEST_LINE_BYTES:]
        self._record(self._parser.read(data[:cut].decode(errors="replace")), seconds)

    def chart_last_line(self) -> None:
        if parser := self._parser:
            found = parser.read(self._unfinished.decode(errors="replace"))
            self._record([*found, *parser.flush()], self._seconds(), is_last=True)

    def stop_charting(self) -> None:
        """Takes back what was read from the output, as a better source replaces it."""
        self._parser = None
        self._uncharted.clear()
        self._continuation.take_back()
        self.recorder.rewind()

    def _seconds(self) -> float:
        return round(time.monotonic() - self._started, 3)

    def _record(
        self, found: Iterable[PlacedValues | Rewind], seconds: float, is_last: bool = False
    ) -> None:
        rows, self._unplaced = self._unplaced, []
        for each in found:
            if isinstance(each, Rewind):
                rows.clear()
                self._told_notes.clear()
                self._continuation.take_back()
                self.recorder.rewind()
            else:
                rows.append(Metrics(int(each.step), seconds, 0, each.values))
        self.has_loss = self.has_loss or any(with_role(row.values, "train loss") for row in rows)
        landmarks = self._parser.landmarks if self._parser else []
        may_wait = self._continuation.has_earlier and len(rows) < _MOST_UNPLACED and not is_last
        if may_wait and not landmarks:
            self._unplaced = rows
            return
        shift = self._continuation.shift(landmarks)
        for row in rows if shift else ():
            row.step = max(row.step + shift, 0)
        self.recorder.write(rows)
        self._continuation.keep(landmarks)
        for note in self._parser.notes if self._parser else ():
            if note not in self._told_notes:
                self._told_notes.add(note)
                self._journal.mark("note", note)
