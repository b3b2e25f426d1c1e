"""From a source as it was typed to the files that it names."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.limits import MAX_CORPUS_BYTES, MAX_FILES
from tx_tui.corpora.readers import folders
from tx_tui.corpora.readers.files import format_suffix, reading, too_large
from tx_tui.corpora.readers.registry import UNREADABLE
from tx_tui.corpora.record_types import record_type
from tx_tui.corpora.sources.catalog import CATALOG
from tx_tui.corpora.sources.download import fetch_url, is_url
from tx_tui.corpora.spec import DataSpec, Kind, Progress

HUB_PREFIX = "hub:"

_HUB_NAME = re.compile(r"[\w.-]+(/[\w.-]+)?")
_SECRET = re.compile(
    r"://[^/]*@|://.*[?&][\w-]*(?:token|password|secret|signature|sig|key)=|\bhf_[a-z0-9]{30}", re.I
)


def absolute(spec: DataSpec, kind: Kind) -> str:
    """Makes a source's paths absolute, and refuses a source that names no file."""
    parts = []
    for part in _parts(spec.source):
        if is_url(part):
            _check_url(part)
            parts.append(part)
        else:
            _matches(part, spec, kind)
            path = os.path.expanduser(part)  # noqa: PTH111 (Path's raises at an unknown ~name)
            here = Path.cwd() if os.path.lexists(path) else Path(glob.escape(str(Path.cwd())))
            parts.append(str(here / path))
    return ",".join(parts)


def local_files(spec: DataSpec, kind: Kind, progress: Progress) -> list[Path]:
    """The files of an absolute source, in order. URLs are downloaded first."""
    paths, may_be_page = [], ".html" in record_type(kind).files(spec).documents
    for part in _parts(spec.source):
        if is_url(part):
            paths.append(fetch_url(part, progress, may_be_page=may_be_page))
        else:
            paths += _matches(part, spec, kind)
    size = 0
    for path in paths:
        with reading(path):
            size += path.stat().st_size
        if size > MAX_CORPUS_BYTES:
            raise too_large(path)
    return paths


def left_out(spec: DataSpec) -> Counter[str]:
    """The documents and archives in the source's folders, which a reader might think were read."""
    matches = (match for part in _parts(spec.source) for match in _expand(part, MAX_FILES))
    return folders.left_out({path for match in matches for path in _walk(match)})


def refuse_secrets(source: str) -> None:
    """Refuses a source with a login or a token.

    A source is stored with the run and quoted in messages, where others may read it.
    """
    if _SECRET.search(source):
        raise UserError(
            "The source holds a login or a token, which would be stored with the run: download "
            "the file yourself and give its path or, for the Hub, set HF_TOKEN"
        )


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
    paths = sorted(islice(_walk(folder), MAX_FILES + 1)) if folder.is_absolute() else []
    if len(paths) > MAX_FILES:
        raise UserError(f"{folder} has over {MAX_FILES:,} files: name the dataset's own folder")
    return paths


def _parts(source: str) -> list[str]:
    """Splits a source at its commas, except those that belong to a path or a URL."""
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


def catalog_names(kind: Kind) -> list[str]:
    kinds = kind, *record_type(kind).also_takes
    return [name for name, entry in CATALOG.items() if entry.kind in kinds]


def _matches(part: str, spec: DataSpec, kind: Kind) -> list[Path]:
    matches = _expand(part, MAX_FILES + 1)
    if not matches:
        names = ", ".join(catalog_names(kind))
        raise UserError(
            f"There is no corpus or file {part!r}: choose {names}, a file, a URL or hub:NAME"
        )
    paths: dict[Path, None] = {}
    choice = record_type(kind).files(spec)
    for match in matches:
        found = list(islice(_walk(match), MAX_FILES + 1)) if match.is_dir() else [match]
        if len(found) > MAX_FILES or len(paths) >= MAX_FILES:
            raise UserError(f"{part} has over {MAX_FILES:,} files: choose fewer, with a glob")
        if match.is_dir():
            found = choice.belonging(found)
        paths |= dict.fromkeys(map(_checked, found))
    if all(map(Path.is_dir, matches)):
        choice.check_found(list(paths), part)
    return choice.in_order(paths)


def _walk(folder: Path) -> Iterator[Path]:
    for parent, inner, names in os.walk(folder):
        inner[:] = [name for name in inner if not folders.is_hidden(name)]
        paths = (Path(parent, name) for name in names if not folders.is_hidden(name))
        yield from filter(Path.is_file, paths)


def _checked(path: Path) -> Path:
    if not path.is_file():
        raise UserError(f"{path} is not a regular file: save the text to one first")
    _check_format(str(path), path)
    return path


def _check_format(name: str, path: Path) -> None:
    if format_suffix(path) in UNREADABLE:
        raise UserError(
            f"{name} is a {format_suffix(path)} file, which tx-tui can't read: "
            "unpack it, or save it as text or CSV"
        )


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise UserError(f"The URL is malformed ({error}): check it") from error
    _check_format(url, Path(parts.path))
