"""The exceptions and the warning that every layer shares."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Something the user can mend. The message is one line: the cause, then the way out."""

    def __str__(self) -> str:
        # It may quote a file name that isn't UTF-8, and must fit into JSON all the same.
        return super().__str__().encode(errors="backslashreplace").decode().replace("\\udc", "\\x")


class Caution(UserWarning):
    """The work goes on, but not quite as it was asked for. The message is one line."""


class Cancelled(Exception):
    """Raised from a progress callback to abandon the work that called it."""


@contextmanager
def os_errors(what_failed: str, way_out: str = "Mend that, and try again.") -> Iterator[None]:
    """Turns an `OSError` into a `UserError`, with the system's reason between the two texts."""
    try:
        yield
    except OSError as error:
        raise UserError(f"{what_failed}: {error.strerror or error}. {way_out}") from None
