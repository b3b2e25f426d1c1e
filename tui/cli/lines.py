"""Lines in, from an argument or from stdin."""

import codecs
import io
import sys
from collections.abc import Iterator
from typing import cast

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.limits import MAX_LINE_CHARACTERS
from tx_tui.tui.cli.output import note

_CHUNK_BYTES = 1 << 16


def batches(text: str | None, encoding: str | None) -> Iterator[list[str]]:
    """The lines that have arrived so far: a file's in bulk, and a typist's one by one."""
    if text is not None:
        return iter([io.StringIO(text, newline=None).read().removesuffix("\n").split("\n")])
    encoding = encoding or "utf-8"
    try:
        b"a".decode(encoding, "ignore")
    except (LookupError, ValueError):
        raise UserError(f"{encoding!r} is not an encoding. Try utf-8, cp1252 or utf-16.") from None
    if sys.stdin is None:
        raise UserError("There is no text, and stdin is closed. Give the text as an argument.")
    return _from_stdin(encoding)


def _from_stdin(encoding: str) -> Iterator[list[str]]:
    if sys.stdin.isatty():
        note("Type a line and press Enter. Ctrl+D ends.")
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    done, unfinished, at_end = 0, "", False
    while not at_end:
        chunk = cast(io.BufferedIOBase, sys.stdin.buffer).read1(_CHUNK_BYTES)
        at_end = not chunk
        try:
            decoded = decoder.decode(chunk, final=at_end)
        except UnicodeError as error:
            before = chunk[: getattr(error, "start", 0)].count(b"\n")
            raise _misread(done + before + 1, encoding) from None
        if "\0" in decoded:  # as UTF-16 without a BOM has
            raise _misread(done + decoded.partition("\0")[0].count("\n") + 1, encoding)
        *lines, unfinished = (unfinished + decoded.replace("\ufeff", "")).split("\n")
        if at_end and unfinished:
            lines.append(unfinished)
        done += len(lines)
        if lines:
            yield lines
        if len(unfinished) > MAX_LINE_CHARACTERS:
            raise UserError(
                f"Line {done + 1} has over {MAX_LINE_CHARACTERS:,} characters. Break it up."
            )


def _misread(line: int, encoding: str) -> UserError:
    return UserError(
        f"Line {line} of stdin is not {encoding} text. "
        "Name its encoding with --encoding, such as cp1252 or utf-16."
    )
