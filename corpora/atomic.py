"""Files that are either whole or absent, whenever the process dies."""

import os
import secrets
from pathlib import Path

PARTIAL_SUFFIX = ".partial"
# Whatever the umask allows, only the owner may write: a run obeys its files.
FILE_MODE, FOLDER_MODE = 0o644, 0o755


def partial_path(path: Path) -> Path:
    """A hidden sibling of `path` to build in, unique to the caller."""
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")


def _own_file(path: str, flags: int) -> int:
    return os.open(path, flags, FILE_MODE)


def write_atomically(path: Path, content: bytes, *, durable: bool = False) -> None:
    """With `durable`, the content reaches the disk before its name does."""
    partial = partial_path(path)
    try:
        with open(partial, "xb", opener=_own_file) as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
