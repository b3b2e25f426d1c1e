"""From a source as it was typed to the files that it names."""

import glob
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit

from tx_tui.corpora.catalog import CATALOG
from tx_tui.corpora.download import fetch_url, is_url
from tx_tui.corpora.errors import UserError
from tx_tui.corpora.files import (
    HTML_SUFFIXES,
    TABLE_SUFFIXES,
    XML_SUFFIXES,
    format_suffix,
    reading,
    too_large,
)
from tx_tui.corpora.limits import MAX_CORPUS_BYTES, MAX_FILES
from tx_tui.corpora.spec import Kind, Progress

HUB_PREFIX = "hub:"

_HUB_NAME = re.compile(r"[\w.-]+(/[\w.-]+)?")
_SUFFIXES_IN_FOLDERS = {
    "texts": (".txt", ".md", *XML_SUFFIXES, *HTML_SUFFIXES, *TABLE_SUFFIXES),
    "pairs": TABLE_SUFFIXES,
}
_ABOUT_THE_FOLDER = re.compile(r"(readme|licen[cs]e|copying)(\.\w+)?|__cts__\.xml", re.I)
_UNREADABLE_SUFFIXES = (
    *(".xlsx", ".xls", ".ods", ".docx", ".doc", ".odt", ".rtf", ".pdf", ".epub"),
    *(".zip", ".tar", ".tgz", ".bz2", ".xz", ".7z"),
)


def absolute(source: str, kind: Kind) -> str:
    """The same files from any working directory. Refuses a source that names none."""
    parts = []
    for part in _parts(source):
        if is_url(part):
            _check_url(part)
            parts.append(part)
        else:
            _matches(part, kind)
            path = os.path.expanduser(part)  # noqa: PTH111 (Path's raises at an unknown ~name)
            here = Path.cwd() if os.path.lexists(path) else Path(glob.escape(str(Path.cwd())))
            parts.append(str(here / path))
    return ",".join(parts)


def local_files(source: str, kind: Kind, progress: Progress) -> list[Path]:
    """The files of an absolute source, in order. URLs are downloaded first."""
    paths = []
    for part in _parts(source):
        paths += [fetch_url(part, progress)] if is_url(part) else _matches(part, kind)
    size = 0
    for path in paths:
        with reading(path):
            size += path.stat().st_size
        if size > MAX_CORPUS_BYTES:
            raise too_large(path)
    return paths


def split_hub(source: str) -> tuple[str, str | None]:
    """A dataset's name or folder, and its configuration."""
    name, _, config = source.removeprefix(HUB_PREFIX).partition(":")
    return name, config or None


def check_hub(source: str) -> str:
    name, config = split_hub(source)
    if name and (folder := Path(os.path.expanduser(name))).is_dir():  # noqa: PTH111
        return f"{HUB_PREFIX}{folder.absolute()}" + (f":{config}" if config else "")
    if not _HUB_NAME.fullmatch(name) or name.startswith("."):
        raise UserError(
            "That is neither a dataset's name nor a folder: write hub:OWNER/NAME[:CONFIG]"
        )
    return source


def hub_files(source: str) -> list[Path]:
    """The files of a dataset that is a local folder."""
    folder = Path(split_hub(source)[0])
    return sorted(_walk(folder)) if folder.is_absolute() else []


def _parts(source: str) -> list[str]:
    """Commas separate files, unless they belong to a path or a URL."""
    parts: list[str] = []
    pieces = source.split(",")
    while pieces:
        if is_url(pieces[0].strip()):
            ends = (n for n, piece in enumerate(pieces) if n and _starts_anew(piece.strip()))
            count = next(ends, len(pieces))
        else:
            ends = (n for n in range(len(pieces), 0, -1) if _expand(",".join(pieces[:n]), 1))
            count = next(ends, 1)
        part = ",".join(pieces[:count])
        parts.append(part if os.path.lexists(part) else part.strip())
        del pieces[:count]
    return parts


def _starts_anew(piece: str) -> bool:
    return is_url(piece) or os.path.lexists(piece)


def _expand(pattern: str, most: int) -> list[Path]:
    pattern = os.path.expanduser(pattern)  # noqa: PTH111
    if os.path.exists(pattern):  # noqa: PTH110 (Path's raises at a name that is too long)
        return [Path(pattern)]
    return [Path(match) for match in islice(glob.iglob(pattern, recursive=True), most)]  # noqa: PTH207


def _matches(part: str, kind: Kind) -> list[Path]:
    matches = _expand(part, MAX_FILES + 1)
    if not matches:
        names = ", ".join(name for name, entry in CATALOG.items() if entry.kind == kind)
        raise UserError(
            f"There is no corpus or file {part!r}: choose {names}, a file, a URL or hub:NAME"
        )
    paths: dict[Path, None] = {}
    for match in matches:
        found = islice(_walk(match), MAX_FILES + 1) if match.is_dir() else None
        for seen, path in enumerate([match] if found is None else found):
            if max(seen, len(paths)) >= MAX_FILES:
                raise UserError(f"{part} has over {MAX_FILES:,} files: choose fewer, with a glob")
            if found is None or _belongs(path, kind):
                paths[_checked(path)] = None
    if not paths:
        suffixes = " ".join(_SUFFIXES_IN_FOLDERS[kind])
        raise UserError(f"{part} has no file that ends in {suffixes}: name the files themselves")
    return sorted(paths)


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths = (Path(parent, name) for name in names if not name.startswith("."))
        yield from filter(Path.is_file, paths)


def _belongs(path: Path, kind: Kind) -> bool:
    known = format_suffix(path) in _SUFFIXES_IN_FOLDERS[kind]
    return known and not _ABOUT_THE_FOLDER.fullmatch(path.name)


def _checked(path: Path) -> Path:
    if not path.is_file():
        raise UserError(f"{path} is not a regular file: save the text to one first")
    if format_suffix(path) in _UNREADABLE_SUFFIXES:
        raise UserError(
            f"{path} is a {format_suffix(path)} file, which tx-tui can't read: "
            "unpack it, or save it as text or CSV"
        )
    return path


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise UserError(f"The URL is malformed ({error}): check it") from error
    # A source is stored with the run, where others may read it.
    if "@" in parts.netloc or re.search(r"token=|\bhf_\w{20}", parts.query, re.I):
        raise UserError(
            "The URL holds a login or a token, which would be stored with the run: "
            "download the file yourself and give its path"
        )
