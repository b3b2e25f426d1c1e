"""The formats, by suffix. To add one, write its reader and list it here."""

import re
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

from tx_tui.corpora.readers import files
from tx_tui.corpora.readers.base import Document, File, Rows
from tx_tui.corpora.readers.tabular import spreadsheets, tables
from tx_tui.corpora.readers.text import plain, subtitles, tesserae, treebank

DocumentReader = Callable[[File], list[Document]]
TableReader = Callable[[File], Rows]

_XML_START = re.compile(rb"(\xef\xbb\xbf)?\s*<(\?xml|TEI|!DOCTYPE TEI)")
_TMX_START = re.compile(rb"(\xef\xbb\xbf)?\s*(<[!?][^>]*>\s*)*<tmx\b")


def _markup(reader: str) -> Callable[[File], Any]:
    """Returns a reader that is imported on first use, as its libraries are slow to load."""
    return lambda file: resolve_name(f"tx_tui.corpora.readers.markup.{reader}")(file)


_read_xml, _read_html = _markup("documents:read_xml"), _markup("documents:read_html")
_read_tmx = _markup("tmx:read")


DOCUMENTS: dict[str, DocumentReader] = {
    **dict.fromkeys((".txt", ".md"), plain.read),
    **dict.fromkeys((".xml", ".tei", ".xhtml"), _read_xml),
    **dict.fromkeys((".html", ".htm", ".shtml"), _read_html),
    ".tess": tesserae.read,
    **dict.fromkeys((".conllu", ".conllup", ".conll"), treebank.read),
    **dict.fromkeys((".srt", ".vtt", ".ass", ".ssa"), subtitles.read),
}
TABLES: dict[str, TableReader] = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), tables.read_delimited),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), tables.read_json),
    **dict.fromkeys((".parquet", ".arrow"), tables.read_arrow),
    **dict.fromkeys((".xlsx", ".xlsm"), spreadsheets.read),
    ".tmx": _read_tmx,
}
ARCHIVES = (".zip", ".tar")
UNREADABLE = (
    ".xls",
    ".ods",
    ".docx",
    ".doc",
    ".odt",
    ".rtf",
    ".pdf",
    ".epub",
    ".7z",
    ".rar",
    ".zst",
)


def table_reader(file: File) -> TableReader | None:
    if _TMX_START.match(file.content[:2048]):
        return _read_tmx
    return TABLES.get(files.format_suffix(file.path))


def document_reader(file: File) -> DocumentReader:
    """Chooses a reader by the file's suffix or its first tag. Any other file is plain text."""
    reader = DOCUMENTS.get(files.format_suffix(file.path), plain.read)
    if reader is not plain.read:
        return reader
    if _XML_START.match(file.content):
        return _read_xml
    return _read_html if files.is_web_page(file.content) else reader
