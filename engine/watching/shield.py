"""Keeps our faults from a script."""

import sys
from contextlib import suppress

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.printable import printable
from tx_tui.engine.runs.journal import Replaced


class Shield:
    """In a `with`, an exception becomes a line on stderr, once for each kind."""

    def __init__(self) -> None:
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
        kind = cause if isinstance(error, Replaced | OSError) else type(error)
        self.say(kind, f"Training goes on, but watching it failed: {cause[:300].rstrip('.')}.")

    def say(self, topic: object, text: str) -> None:
        """Once for each topic."""
        if topic not in self._said:
            self._said.add(topic)
            with suppress(OSError, ValueError, AttributeError):
                sys.stderr.write(f"tx-tui: {printable(text)}\n")
