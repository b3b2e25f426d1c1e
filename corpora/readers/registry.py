"""Files into records, each by the reader that its name calls for."""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.limits import MAX_CORPUS_BYTES
from tx_tui.corpora.readers import files, tables
from tx_tui.corpora.readers.columns import Choice, UnclearColumns
from tx_tui.corpora.records import Records
from tx_tui.corpora.spec import DataSpec, Kind, Progress

_XML_START = re.compile(rb"(\xef\xbb\xbf)?\s*<(\?xml|TEI|!DOCTYPE TEI)")
_MARKUP_SUFFIXES = (*files.XML_SUFFIXES, *files.HTML_SUFFIXES)


class FileReader:
    """Adds to `records`, and holds all that it reads to the size limit together."""

    def __init__(self, spec: DataSpec, kind: Kind, progress: Progress, verbatim: bool = False):
        self.records = Records(verbatim=verbatim)
        self._spec, self._kind, self._progress = spec, kind, progress
        self._room = MAX_CORPUS_BYTES
        self._position = (0, 0)
        self._ticks = count()

    def read(self, paths: Sequence[Path], split: str = "train") -> None:
        is_table = [files.format_suffix(path) in files.TABLE_SUFFIXES for path in paths]
        if self._kind == "pairs" and len(paths) > 1 and not all(is_table):
            sources, targets = paths[::2], paths[1::2]
            stems = [list(map(files.stem, side)) for side in (sources, targets)]
            if any(is_table) or (len(paths) > 2 and stems[0] != stems[1]):
                raise UserError(
                    f"{self._spec.source} names {len(paths)} files that aren't all tables: "
                    "give tables, or two parallel files as SOURCE,TARGET"
                )
            for source, target in zip(sources, targets, strict=True):
                self._read_parallel(source, target, split)
            return
        has_documents = not all(is_table)
        for done, path in enumerate(paths):
            self._position = (done, len(paths))
            self._progress("Reading", *self._position)
            if self._kind == "pairs":
                self.records.add_pairs(split, ((row[0], row[1]) for row in self._rows(path)))
            elif is_table[done] or self._spec.columns:
                self._read_column(path, split, is_beside_text=has_documents)
            else:
                self.records.add_texts(split, self._texts(path))

    def _read_column(self, path: Path, split: str, is_beside_text: bool) -> None:
        try:
            self.records.add_texts(split, (row[0] for row in self._rows(path)))
        except UnclearColumns:
            if not is_beside_text:
                raise
            # Editions keep their metadata beside the text, as Perseus does in .tracking.json.
            self.records.dropped["tables with no column named text"] += 1

    def _read_parallel(self, source: Path, target: Path, split: str) -> None:
        sides = []
        for done, path in enumerate((source, target)):
            self._progress("Reading", done, 2)
            sides.append(files.split_lines(self._decode(self._bytes(path), path), path))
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

    def _texts(self, path: Path) -> list[str]:
        content, suffix = self._bytes(path), files.format_suffix(path)
        is_xml = suffix in files.XML_SUFFIXES or bool(_XML_START.match(content))
        is_html = suffix in files.HTML_SUFFIXES or (not is_xml and files.is_web_page(content))
        if not (is_html or is_xml):
            text = self._decode(content, path)
            return [text] if self.records.verbatim else files.split_lines(text, path)

        from tx_tui.corpora.readers import markup

        encoding = markup.encoding_of(content, self._spec.encoding, is_html)
        text = files.decode(content, encoding, path)
        if is_html:
            return markup.html_texts(text, str(path), self._tick)
        return markup.xml_texts(text, str(path), self.records.dropped, self._tick)

    def _rows(self, path: Path) -> Iterator[list[str]]:
        suffix, choice = files.format_suffix(path), Choice(self._spec, self._kind, str(path))
        room, size = self._room, 0
        if suffix in files.ARROW_SUFFIXES:
            rows = tables.arrow_rows(self._bytes(path), suffix, choice)
        elif suffix in files.JSON_SUFFIXES:
            rows = tables.json_rows(self._decode(self._bytes(path), path), choice)
        else:
            text = self._decode(self._bytes(path), path)
            if suffix in _MARKUP_SUFFIXES or text.startswith("<?xml"):
                raise UserError(
                    f"{path} is markup, which has no columns: give it to the masked model "
                    "without --columns, or bring a table"
                )
            rows = tables.delimited_rows(text, suffix, choice, self.records.dropped)
        for row in rows:
            self._tick()
            size += sum(map(len, row))  # Parquet is compressed
            if size > room:
                raise files.too_large(path)
            yield row
        self._room = min(self._room, room - size)

    def _bytes(self, path: Path) -> bytes:
        content = files.read_bytes(path, self._room)
        self._room -= len(content)
        return content

    def _decode(self, content: bytes, path: Path) -> str:
        return files.decode(content, self._spec.encoding, path)

    def _tick(self) -> None:
        if next(self._ticks) % 5000 == 0:
            self._progress("Reading", *self._position)


def _without_blank_end(lines: list[str]) -> int:
    return next((n for n in range(len(lines), 0, -1) if lines[n - 1].strip()), 0)
