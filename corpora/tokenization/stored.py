"""Reading back a prepared corpus, which may have been damaged or come from a stranger."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tx_tui.corpora.errors import UserError


@contextmanager
def stored_file(path: Path) -> Iterator[bytes]:
    """The file's content. Any failure to make sense of it becomes a `UserError`."""
    try:
        yield path.read_bytes()
    except UserError:
        raise
    except Exception as error:  # tokenizers raises nothing more specific
        if isinstance(error, OSError) and not isinstance(error, FileNotFoundError):
            raise UserError(f"Can't read {path}: {error.strerror}. Mend that first.") from error
        state = "damaged" if path.exists() else "missing"
        raise UserError(
            f"{path} is {state}: copy its folder again or, if that is in the cache, delete it"
        ) from error
