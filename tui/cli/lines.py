"""Lines in, from an argument or from stdin."""

import io
import sys
from collections.abc import Iterator
from typing import cast

from tx_tui.corpora.readers.decoding import Decoder, check_encoding
from tx_tui.tui.cli.output import note

_CHUNK_BYTES = 1 << 16


def batches(text: str | None, encoding: str | None) -> Iterator[list[str]]:
    """The lines that have arrived so far: a file's in bulk, and a typist's one by one."""
    if text is not None:
        return iter([_lines(io.StringIO(text, newline=None).read())])
    return _from_stdin(Decoder(check_encoding(encoding or "utf-8"), "stdin"))


def _from_stdin(decoder: Decoder) -> Iterator[list[str]]:
    if sys.stdin.isatty():
        note("Type a line and press Enter. Ctrl+D ends.")
    at_end = False
    while not at_end:
        chunk = cast(io.BufferedIOBase, sys.stdin.buffer).read1(_CHUNK_BYTES)
        at_end = not chunk
        if text := decoder.decode(chunk, final=at_end):
            yield _lines(text)


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n")
