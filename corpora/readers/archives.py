"""Zip and tar files, read like folders. Nothing of them is ever written to the disk."""

import tarfile
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.limits import MAX_FILES
from tx_tui.corpora.readers import files, folders
from tx_tui.corpora.readers.base import File


class _Member(NamedTuple):
    name: str
    size_bytes: int
    read: Callable[[], bytes]


def members(archive: File, choice: folders.FileChoice) -> dict[Path, bytes]:
    """The content of the members that belong to the corpus, by paths below the archive's own."""
    try:
        return _members(archive, choice)
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, ValueError) as error:
        raise UserError(f"{archive.path} is not a whole archive: fetch or pack it again") from error


def _members(archive: File, choice: folders.FileChoice) -> dict[Path, bytes]:
    listed = (_zip if files.format_suffix(archive.path) == ".zip" else _tar)(archive)
    found = {
        Path(f"{archive.path}/{member.name}"): member
        for member in listed
        if not any(map(folders.is_hidden, member.name.split("/")))
    }
    chosen = _chosen(list(found), archive, choice)
    if sum(found[path].size_bytes for path in chosen) > archive.room:
        raise files.too_large(archive.path)
    contents = {}
    for path in chosen:
        archive.tick()
        contents[path] = found[path].read()
    return contents


def _chosen(paths: list[Path], archive: File, choice: folders.FileChoice) -> list[Path]:
    paths = list(filter(folders.is_content, paths))
    chosen = choice.in_order(choice.belonging(paths))
    # With no known suffix, files of one kind can only be the text, as in `wiki.train.tokens`.
    is_uniform = len(paths) == 1 or (not choice.parallel and len({p.suffix for p in paths}) == 1)
    if not chosen and is_uniform and not folders.left_out(paths):
        return sorted(paths)
    choice.check_found(chosen, archive.path)
    others = sorted({files.format_suffix(path) or path.name for path in set(paths) - set(chosen)})
    kinds = ", ".join(others[:5]) + (", …" if others[5:] else "")
    archive.drop(
        files.escaped(f"other files in {archive.label} ({kinds})"), len(paths) - len(chosen)
    )
    return chosen


def _zip(archive: File) -> list[_Member]:
    packed = zipfile.ZipFile(BytesIO(archive.content))
    _check_count(len(packed.infolist()), archive)
    files.check_zip(packed, archive.path)

    def read(info: zipfile.ZipInfo) -> bytes:
        with packed.open(info) as member:
            return member.read(info.file_size)

    return [
        _Member(info.filename.replace("\\", "/"), info.file_size, partial(read, info))
        for info in packed.infolist()
        if not info.is_dir() and info.external_attr >> 28 != 0o12  # the file type of a link
    ]


def _tar(archive: File) -> list[_Member]:
    packed = tarfile.TarFile(fileobj=BytesIO(archive.content))
    infos = list(islice(packed, MAX_FILES + 1))
    _check_count(len(infos), archive)
    archive.drop(f"links in {archive.label}", sum(i.issym() or i.islnk() for i in infos))

    def read(info: tarfile.TarInfo) -> bytes:
        member = packed.extractfile(info)
        return member.read() if member else b""

    return [_Member(info.name, info.size, partial(read, info)) for info in infos if info.isfile()]


def _check_count(count: int, archive: File) -> None:
    if count > MAX_FILES:
        raise UserError(f"{archive.path} has over {MAX_FILES:,} files: bring a part of it")
