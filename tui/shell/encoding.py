"""Output in a locale whose encoding is not UTF-8, and so lacks most letters."""

import codecs
import io
import os
import sys
from contextlib import suppress
from functools import cache
from typing import TextIO

ADVICE = "Set LC_ALL=C.UTF-8, in a terminal that takes UTF-8."
_HANDLER = "tx-tui"


def narrow_encoding(stream: TextIO | None) -> str | None:
    """The stream's encoding, unless that has all of Unicode."""
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return None if codecs.lookup(encoding).name.startswith("utf") else encoding


def escape_what_is_lacking() -> None:
    """Makes stdout and stderr escape the letters that they lack, and draw lines in ASCII."""
    codecs.register_error(_HANDLER, _stand_in)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=_HANDLER if narrow_encoding(stream) else "backslashreplace")


def _stand_in(error: UnicodeError) -> tuple[str, int]:
    from tx_tui.tui.shell.lookalikes import lookalikes  # Rich is slow to import

    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(lookalikes())
    if not text.isascii():
        _say_so()
    return text.encode("ascii", "backslashreplace").decode(), error.end


@cache
def _say_so() -> None:
    line = (
        f"tx-tui: Letters that {sys.stdout.encoding} lacks are written as \\u escapes. {ADVICE}\n"
    )
    with suppress(OSError):
        os.write(2, line.encode())  # not through sys.stderr, which may be in the middle of a write
