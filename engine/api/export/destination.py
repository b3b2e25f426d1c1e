"""The folder of an export: it is whole or absent, and replaces nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError

from tx_tui.corpora.common.atomic import drafting
from tx_tui.corpora.errors import UserError


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, SafetensorError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"Can't write {folder}: {cause}. Choose another place.") from None


def free_folder(typed: str | os.PathLike[str]) -> Path:
    folder = Path(os.path.realpath(os.path.expanduser(typed)))  # noqa: PTH111 (never raises)
    with _writing(folder):
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UserError(
                f"{folder} is already there, and is not an empty folder. Name a new one."
            )
        if folder == Path.cwd():  # a shell would be left in the folder that was replaced
            raise UserError(f"{folder} is the working directory. Name a new folder inside it.")
    return folder


@contextmanager
def building(folder: Path) -> Iterator[Path]:
    """A hidden folder that becomes `folder` if the block ends well."""
    with _writing(folder), drafting(folder) as draft:
        draft.mkdir(parents=True)
        yield draft
        draft.rename(folder)  # fails if someone has filled the folder since
