"""Keeps our faults from a script."""

import sys
from collections.abc import Callable
from contextlib import suppress

from tx_tui.corpora.common.printable import printable
from tx_tui.corpora.errors import UserError
from tx_tui.engine.runs.journal import Replaced


def to_stderr(text: str) -> None:
    with suppress(OSError, ValueError, AttributeError):
        sys.stderr.write(f"tx-tui: {printable(text)}\n")


class Shield:
    """A context in which an exception becomes a line for `tell`, once for each kind."""

    def __init__(self, tell: Callable[[str], None] = to_stderr) -> None:
        self._tell = tell
        self._said: set[object] = set()

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> bool:
        if isinstance(error, Exception):
            self.report(error)
        return isinstance(error, Exception)

    def report(self, error: Exception) -> None:
        if isinstance(error, Replaced | FileNotFoundError):
            cause = "the run's folder has gone"
        elif isinstance(error, OSError | UserError):
            cause = getattr(error, "strerror", None) or str(error)
        else:
            cause = f"{type(error).__name__}: {error}"
        # A disk that is full or gone fails in several ways, which are one fault to the user.
        is_of_disk = isinstance(error, Replaced | OSError) or isinstance(error.__context__, OSError)
        kind = OSError if is_of_disk else type(error)
        self.say(kind, f"Training goes on, but watching it failed: {cause[:300].rstrip('.')}.")

    def say(self, topic: object, text: str) -> None:
        """Tells `text`, but only once for each topic."""
        if topic not in self._said:
            self._said.add(topic)
            self._tell(text)
