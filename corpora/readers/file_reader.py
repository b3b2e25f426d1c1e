"""Files into records, each by the reader that its name calls for."""

from collections.abc import Sequence
from io import BytesIO
from itertools import count
from pathlib import Path

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.limits import MAX_CORPUS_BYTES
from tx_tui.corpora.readers import archives, files, registry, tables
from tx_tui.corpora.readers.base import DatasetCard, Document, File, Malformed, Rows
from tx_tui.corpora.readers.columns import UnclearColumns
from tx_tui.corpora.readers.editions import Editions
from tx_tui.corpora.readers.text import plain
from tx_tui.corpora.records import Records
from tx_tui.corpora.spec import DataSpec, Kind, Progress


class FileReader:
    """Adds to `records`, and holds all that it reads to the size limit together."""

    def __init__(self, spec: DataSpec, kind: Kind, progress: Progress, verbatim: bool = False):
        self.records = Records(verbatim=verbatim)
        self.card = DatasetCard()
        self._spec, self._kind, self._progress = spec, kind, progress
        self._editions = Editions(spec, self.records)
        self._members: dict[Path, bytes] = {}
        self._room = MAX_CORPUS_BYTES
        self._position = (0, 0)
        self._ticks = count()

    def unpack(self, paths: Sequence[Path]) -> list[Path]:
        """`paths`, with each archive replaced by its members, which stay in memory."""
        unpacked = []
        for path in paths:
            if files.format_suffix(path) in registry.ARCHIVES:
                members = archives.members(self._open(path))
                self._members |= members
                self._room -= sum(map(len, members.values()))
                unpacked += list(members)
            else:
                unpacked.append(path)
        return unpacked

    def read(self, paths: Sequence[Path], split: str = "train") -> None:
        is_table = [files.format_suffix(path) in registry.TABLES for path in paths]
        if self._kind == "texts":
            self._read_texts(paths, split, has_documents=not all(is_table))
        elif len(paths) == 1 or all(is_table):
            for done, path in enumerate(paths):
                self._report(done, len(paths))
                rows = self._rows(self._take(path))
                self.records.add_pairs(split, ((cells[0], cells[1]) for _, cells in rows))
        else:
            sources, targets = paths[::2], paths[1::2]
            stems = [list(map(files.stem, side)) for side in (sources, targets)]
            if any(is_table) or (len(paths) > 2 and stems[0] != stems[1]):
                raise UserError(
                    f"{self._spec.source} names {len(paths)} files that aren't all tables: "
                    "give tables, or two parallel files as SOURCE,TARGET"
                )
            for source, target in zip(sources, targets, strict=True):
                self._read_parallel(source, target, split)

    def _read_texts(self, paths: Sequence[Path], split: str, has_documents: bool) -> None:
        documents: list[Document] = []
        broken: dict[str, Malformed] = {}
        paths = self._editions.worth_reading(paths)
        for done, path in enumerate(paths):
            self._report(done, len(paths))
            file = self._take(path)
            try:
                documents += self._documents(file)
            except Malformed as error:
                broken[file.label] = error
            except UnclearColumns:
                if not has_documents:
                    raise
                # Editions keep their metadata beside the text, as Perseus does in .tracking.json.
                file.drop("tables with no column named text")
        if broken:
            if not any(document.texts for document in documents):
                raise next(iter(broken.values()))
            names = ", ".join(list(broken)[:3]) + ", …" * (len(broken) > 3)
            self.records.dropped[f"files of XML that isn't well-formed ({names})"] += len(broken)
        self.records.add_texts(split, ())
        for document in self._editions.choose(documents):
            self.records.add_texts(split, document.texts)

    def _documents(self, file: File) -> list[Document]:
        if registry.table_reader(file) or self._spec.columns:
            return [Document([file.placed(cells[0], where) for where, cells in self._rows(file)])]
        return registry.document_reader(file)(file)

    def _read_parallel(self, source: Path, target: Path, split: str) -> None:
        sides = []
        for done, path in enumerate((source, target)):
            self._report(done, 2)
            file = self._take(path)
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
        self.records.add_pairs(split, zip(sources, targets, strict=False))

    def _rows(self, file: File) -> Rows:
        reader = registry.table_reader(file)
        if reader is None:
            _check_is_plain(file)
        size = 0
        for where, cells in (reader or tables.read_delimited)(file):
            self._tick()
            size += sum(map(len, cells))  # Parquet and spreadsheets are compressed
            if size > file.room:
                raise files.too_large(file.path)
            yield where, cells
        self._room = min(self._room, file.room - size)

    def _take(self, path: Path) -> File:
        self._room += len(self._members.get(path, b""))  # it was counted as it was unpacked
        file = self._open(path)
        self._room -= len(file.content)
        return file

    def _open(self, path: Path) -> File:
        member = self._members.get(path)
        with files.reading(path), path.open("rb") if member is None else BytesIO(member) as stream:
            content = files.read_bytes(stream, path, self._room)
        return File(
            path=path,
            content=content,
            spec=self._spec,
            kind=self._kind,
            records=self.records,
            card=self.card,
            room=self._room,
            tick=self._tick,
        )

    def _report(self, done: int, total: int) -> None:
        self._position = (done, total)
        self._progress("Reading", done, total)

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
