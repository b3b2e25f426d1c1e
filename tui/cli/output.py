"""Results to stdout and everything else to stderr, with no control character in either."""

import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import TextIO

from tx_tui.corpora.common.printable import printable
from tx_tui.tui.shell.encoding import narrow_encoding

_SECONDS_BETWEEN_FRAMES = 0.08
_QUIET_SECONDS = 5  # in a pipe, work that is done sooner is not worth a line


def say(*cells: str) -> None:
    """One line of results, with tabs between the cells."""
    print("\t".join(map(printable, cells)))


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def say_json(value: object) -> None:
    """Prints JSON on one line. NaN and infinity, which JSON lacks, become null."""
    import msgspec  # not before the way in has held back a hang-up

    text = msgspec.json.encode(value).decode()
    has_unicode = not narrow_encoding(sys.stdout)

    def written(match: re.Match[str]) -> str:
        return match[0] if has_unicode and match[0].isprintable() else json.dumps(match[0])[1:-1]

    print(re.sub(r"[^ -~]", written, text))


def say_table(rows: Iterable[Sequence[str]]) -> None:
    from rich.cells import cell_len, set_cell_size

    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(set_cell_size, row, widths)).rstrip())


def abandon(stream: TextIO) -> None:
    """Points a broken stream at nowhere, or Python would try to flush it at exit, and complain."""
    with suppress(OSError), open(os.devnull, "w") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), stream.fileno())


def is_terminal(*streams: TextIO | None) -> bool:
    can_draw = os.environ.get("TERM") != "dumb"
    return can_draw and all(stream is not None and stream.isatty() for stream in streams)


@contextmanager
def progress() -> Iterator[Callable[[str, int, int], None]]:
    """Yields a progress callback that draws a bar on a terminal, and prints lines elsewhere."""
    from tx_tui.tui.cli.bar import Bar  # Rich is slow to import

    bar = Bar() if is_terminal(sys.stderr) else None
    pause = _SECONDS_BETWEEN_FRAMES if bar else _QUIET_SECONDS
    shown_at = time.monotonic()

    def report(what: str, done: int, total: int) -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at < pause:
            return
        shown_at = time.monotonic()
        if bar:
            bar.show(what, done, total)
        else:
            note(f"{what} {done / total:.0%}" if total else what)

    with bar or nullcontext():
        yield report
