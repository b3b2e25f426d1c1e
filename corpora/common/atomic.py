"""Files that are either whole or absent, whenever the process dies."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PARTIAL_SUFFIX = ".partial"
# Whatever the umask allows, only the owner may write: a run obeys its files.
FILE_MODE, FOLDER_MODE = 0o644, 0o755
PRIVATE_MODE = 0o600


def partial_path(path: Path) -> Path:
    """A hidden sibling of `path` to build in, unique to the caller."""
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")


def discard(path: Path) -> None:
    """Removes a file or a folder, as far as that can be done."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Yields a `partial_path` to fill and rename.

    Whatever is left there after the block is removed.
    """
    draft = partial_path(path)
    try:
        yield draft
    finally:
        discard(draft)


def _own_file(path: str, flags: int) -> int:
    return os.open(path, flags, FILE_MODE)


def private_file(path: str, flags: int) -> int:
    """An `opener` for `open`. Only the owner can read a file that it creates."""
    return os.open(path, flags, PRIVATE_MODE)


def write_atomically(path: Path, content: bytes, *, durable: bool = False) -> None:
    """Writes a file whole or not at all.

    With `durable`, it reaches the disk before its name does.
    """
    with drafting(path) as draft:
        with open(draft, "xb", opener=_own_file) as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)


def append(path: Path, content: bytes, *, durable: bool = False) -> None:
    with open(path, "ab", opener=_own_file) as file:
        file.write(content)
        if durable:
            os.fsync(file.fileno())


def append_line(path: Path, line: bytes) -> None:
    """Like `append`, but it first ends a last line that a crash has cut off."""
    with open(path, "a+b", opener=_own_file) as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
        file.write(line if file.read(1) in (b"", b"\n") else b"\n" + line)
