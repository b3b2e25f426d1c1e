"""Writing a report or a pack, which overwrites no file of another kind."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tx_tui.corpora.common.atomic import drafting
from tx_tui.corpora.errors import UserError, os_errors


@contextmanager
def replacing(path: Path, kind: str, is_same_kind: Callable[[Path], bool]) -> Iterator[Path]:
    """Gives a file to write, which becomes `path` once it is whole."""
    with os_errors(f"Can't write {path}", "Check the path, rights and free space."):
        may_go = path.is_file() and (not path.stat().st_size or is_same_kind(path))
        if path.exists() and not may_go:
            raise UserError(f"{path} exists, and is not a {kind}. Choose another name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with drafting(path.with_name(kind)) as draft:
            yield draft
            draft.replace(path)
