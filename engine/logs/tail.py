"""Following a file that grows, is cut short, or is replaced by another."""

from pathlib import Path
from typing import BinaryIO, NamedTuple

from tx_tui.corpora.limits import MAX_LINE_CHARACTERS

CHUNK_BYTES = 1 << 18  # some ten milliseconds of parsing
_WITNESS_BYTES = 4096


class Chunk(NamedTuple):
    data: bytes = b""
    started_over: bool = False
    """Whether `data` is the start of the file, and all that came before is void."""


class Bookmark(NamedTuple):
    """How far a file was read, with the first and the last bytes of that, to know it again."""

    offset: int
    first: bytes
    last: bytes
    unfinished_line: bytes = b""


class Tail:
    """Follows a file by content, not by inode, so a longer copy from rsync is simply read on."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.caught_up = False
        self.restart()

    def restart(self) -> None:
        self._offset = 0
        self._first = self._last = b""
        self._stamp: tuple[int, int, int] | None = None

    @property
    def bookmark(self) -> Bookmark:
        return Bookmark(self._offset, self._first, self._last)

    def go_to(self, bookmark: Bookmark) -> None:
        self._offset, self._first, self._last, _ = bookmark

    def read(self) -> Chunk:
        try:
            stat = self.path.stat()
            stamp = (stat.st_size, stat.st_mtime_ns, stat.st_ino)
            if stamp == self._stamp:
                return Chunk()
            rewritten = self._stamp is not None and stat.st_size <= self._stamp[0]
            with self.path.open("rb") as file:
                started_over = rewritten or not self._has_what_was_read(file)
                if started_over:
                    self.restart()
                file.seek(self._offset)
                data = file.read(CHUNK_BYTES)
        except OSError:  # gone for now: what was read stays
            self.caught_up = True
            return Chunk()
        self._offset += len(data)
        self._first += data[: _WITNESS_BYTES - len(self._first)]
        self._last = (self._last + data[-_WITNESS_BYTES:])[-_WITNESS_BYTES:]
        self.caught_up = len(data) < CHUNK_BYTES
        self._stamp = stamp if self.caught_up else None
        return Chunk(data, started_over)

    def _has_what_was_read(self, file: BinaryIO) -> bool:
        first = file.read(len(self._first))
        file.seek(self._offset - len(self._last))
        return first == self._first and file.read(len(self._last)) == self._last


class LineTail:
    """Follows a file, and gives whole lines only.

    A file saved by hand may lack its last line end. With `trust_last_line` such a line is read,
    until the file is seen to grow: then it is a log whose writer is in the middle of a line.
    """

    def __init__(self, path: Path, trust_last_line: bool = False) -> None:
        self._tail = Tail(path)
        self._held = b""
        self._trusting = trust_last_line
        self._gave_unfinished = self._reached_end = self._restarted = False

    @property
    def caught_up(self) -> bool:
        return self._tail.caught_up and not self._restarted

    def restart(self) -> None:
        self._tail.restart()
        self._restarted = True

    @property
    def bookmark(self) -> Bookmark:
        return self._tail.bookmark._replace(unfinished_line=self._held)

    def go_to(self, bookmark: Bookmark) -> None:
        """Continues at a bookmark.

        Call it before the first `read`, which starts over if the file is another.
        """
        self._tail.go_to(bookmark)
        self._held = bookmark.unfinished_line

    def read(self) -> Chunk:
        data, started_over = self._tail.read()
        started_over, self._restarted = started_over or self._restarted, False
        if started_over:
            self._held = b""
            self._gave_unfinished = self._reached_end = False
        elif data and self._reached_end:
            self._trusting = False
            if self._gave_unfinished:
                self._tail.restart()
                data, started_over = self._tail.read().data, True
                self._gave_unfinished = False
        elif not data and self._reached_end:
            return Chunk()
        self._reached_end = self._tail.caught_up
        data = self._held + data
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if self._trusting and self._reached_end:
            self._gave_unfinished, end = end < len(data), len(data)
        self._held = data[end:] if len(data) - end <= MAX_LINE_CHARACTERS else b""
        return Chunk(data[:end], started_over)


class TailedLog:
    """The base of a `MetricSource` that reads one file."""

    _tail: Tail | LineTail

    @property
    def caught_up(self) -> bool:
        return self._tail.caught_up
