"""Opening a source's files, for a record type to read."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import count
from pathlib import Path
from typing import Generic

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.limits import MAX_CORPUS_BYTES
from tx_tui.corpora.readers import archives, files, registry
from tx_tui.corpora.readers.base import DatasetCard, File, Rows
from tx_tui.corpora.readers.columns import ColumnChoice
from tx_tui.corpora.readers.editions import Editions
from tx_tui.corpora.readers.folders import FileChoice
from tx_tui.corpora.readers.tabular import tables
from tx_tui.corpora.readers.text import plain
from tx_tui.corpora.records import R, Records
from tx_tui.corpora.spec import DataSpec, Progress


class FileReader(Generic[R]):
    """Reads a source's files into `records`, and holds them all to one size limit."""

    def __init__(
        self, spec: DataSpec, columns: type[ColumnChoice], progress: Progress, verbatim: bool
    ):
        self.spec, self.card = spec, DatasetCard()
        self.records: Records[R] = Records(verbatim=verbatim)
        self.editions = Editions(spec, self.records)
        self._columns, self._progress = columns, progress
        self._members: dict[Path, bytes] = {}
        self._room = MAX_CORPUS_BYTES
        self._position = (0, 0)
        self._ticks = count()

    def unpack(self, paths: Sequence[Path], choice: FileChoice) -> list[Path]:
        """`paths`, with each archive replaced by its members, which stay in memory."""
        unpacked = []
        for path in paths:
            if files.format_suffix(path) in registry.ARCHIVES:
                members = archives.members(self._open(path), choice)
                self._members |= members
                self._room -= sum(map(len, members.values()))
                unpacked += list(members)
            else:
                unpacked.append(path)
        return unpacked

    def opened(self, paths: Sequence[Path]) -> Iterator[File]:
        for done, path in enumerate(paths):
            self._position = (done, len(paths))
            self._progress("Reading", *self._position)
            self._room += len(self._members.get(path, b""))  # it was counted as it was unpacked
            file = self._open(path)
            self._room -= len(file.content)
            yield file

    def parallel_lines(self, source: Path, target: Path) -> Iterator[tuple[str, str]]:
        sides = []
        for file in self.opened((source, target)):
            _check_is_plain(file)
            sides.append(file.lines())
        sources, targets = sides
        # Empty lines at the end of only one file don't misalign anything.
        counts = [_without_blank_end(lines) for lines in sides]
        ends = [len(lines) - (not lines[-1]) for lines in sides]
        if max(counts) > min(ends):
            raise UserError(
                f"{source} has {counts[0]:,} lines but {target} has {counts[1]:,}: "
                "each line must translate the same line of the other file"
            )
        return zip(sources, targets, strict=False)

    def rows(self, file: File) -> Rows:
        """The chosen cells of a table, or of a plain file with separators in its lines."""
        reader = registry.table_reader(file)
        if reader is None:
            _check_is_plain(file)
        size = 0
        for where, cells in (reader or tables.read_delimited)(file):
            self._tick()
            size += sum(len(str(cell)) for cell in cells)  # Parquet and spreadsheets are compressed
            if size > file.room:
                raise files.too_large(file.path)
            yield where, cells
        self._room = min(self._room, file.room - size)

    def _open(self, path: Path) -> File:
        member = self._members.get(path)
        with files.reading(path), path.open("rb") if member is None else BytesIO(member) as stream:
            content = files.read_bytes(stream, path, self._room)
        return File(
            path=path,
            content=content,
            spec=self.spec,
            choice=self._columns(self.spec, str(path)),
            records=self.records,
            card=self.card,
            room=self._room,
            tick=self._tick,
        )

    def _tick(self) -> None:
        if next(self._ticks) % 5000 == 0:
            self._progress("Reading", *self._position)


def _check_is_plain(file: File) -> None:
    if registry.document_reader(file) is not plain.read:
        raise UserError(
            f"{file.path} is running text, which has no columns or aligned lines: give it to the "
            "masked model without --columns, or bring a table or parallel plain files"
        )


def _without_blank_end(lines: list[str]) -> int:
    return next((n for n in range(len(lines), 0, -1) if lines[n - 1].strip()), 0)
