"""Users' files: what their names say, and their bytes within the limits."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from io import BufferedIOBase
from pathlib import Path
from typing import IO, TypeVar

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.limits import MAX_CORPUS_BYTES, MAX_FILES

_T = TypeVar("_T")

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("eval", "evaluation"), "eval"),
}

_DECOMPRESSORS: dict[str, Callable[[IO[bytes]], BufferedIOBase]] = {
    ".gz": lambda file: gzip.GzipFile(fileobj=file),
    ".tgz": lambda file: gzip.GzipFile(fileobj=file),
    ".bz2": bz2.BZ2File,
    ".xz": lzma.LZMAFile,
}
_ENCRYPTED = 0x1  # a flag of a zip file's member
_COMPRESSION = re.compile(r"\.(gz|bz2|xz)$")
_WEB_PAGE = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:<[!?][^>]*>\s*)*?<(?:!doctype html|html|head)\b", re.I
)


def too_large(name: object) -> UserError:
    return UserError(
        f"{name} takes the corpus over {MAX_CORPUS_BYTES // 10**6} MB, unpacked: bring a part of it"
    )


def format_suffix(path: Path) -> str:
    """The suffix in lower case, looking through `.gz` and its like."""
    return _suffix(path.name)


@lru_cache(MAX_FILES)  # a library's folder is listed anew for every question
def _suffix(name: str) -> str:
    return _uncompressed(Path(name)).suffix.replace(".tgz", ".tar")


def stem(path: Path) -> Path:
    """Returns what the names of parallel files share: `train` for `train.de.gz`."""
    return path.parent / _uncompressed(path).stem


def _uncompressed(path: Path) -> Path:
    return Path(_COMPRESSION.sub("", path.name.lower()))


def escaped(name: object) -> str:
    """A name for a citation or a note: a byte that isn't UTF-8 is spelt like `\\xe4`."""
    return str(name).encode(errors="surrogateescape").decode(errors="backslashreplace")


def is_web_page(content: bytes) -> bool:
    return bool(_WEB_PAGE.match(content[:2048]))


def split_named(name: str) -> str:
    """Returns the one split that a name such as `news-train.csv` speaks of, or else nothing."""
    named = {SPLIT_NAMES[it] for it in re.split(r"[^a-z]", name.lower()) if it in SPLIT_NAMES}
    return named.pop() if len(named) == 1 else ""


def by_split(paths: list[Path]) -> dict[str, list[Path]]:
    """Groups files by split if each is named for one, like `train.csv`.

    Otherwise all are `train`.
    """
    splits: dict[str, list[Path]] = {}
    for path in paths:
        if not (name := split_named(path.name)):
            return {"train": paths}
        splits.setdefault(name, []).append(path)
    return our_splits(splits) if "train" in splits else {"train": paths}


def our_splits(splits: dict[str, list[_T]]) -> dict[str, list[_T]]:
    """Maps splits to our three. `eval` becomes `val`, or joins `test` if there is a `val`."""
    ours = {name: list(splits.get(name, [])) for name in ("train", "val", "test")}
    ours["test" if ours["val"] else "val"] += splits.get("eval", [])
    return {name: items for name, items in ours.items() if items}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        if isinstance(error, OSError) and error.errno:
            raise UserError(f"{path} can't be read ({error.strerror}): check the file") from error
        packing = {".bz2": "bzip2", ".xz": "xz"}.get(path.suffix.lower(), "gzip")
        raise UserError(f"{path} is not a whole {packing} file: fetch or pack it again") from error


def read_bytes(stream: IO[bytes], path: Path, limit: int) -> bytes:
    """The content, decompressed if `path` ends in `.gz` or its like."""
    decompressor = _DECOMPRESSORS.get(path.suffix.lower())
    with decompressor(stream) if decompressor else stream as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise too_large(path)
    return content


def check_zip(packed: zipfile.ZipFile, path: Path) -> None:
    # Python unpacks other methods without regard to the size that a member declares.
    usual = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    if any(i.flag_bits & _ENCRYPTED or i.compress_type not in usual for i in packed.infolist()):
        raise UserError(f"{path} has a password or an unusual compression: unpack it yourself")
