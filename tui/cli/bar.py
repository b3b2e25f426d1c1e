"""Progress on stderr: a bar on a terminal, and plain lines anywhere else."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from tx_tui.corpora.printable import printable
from tx_tui.corpora.spec import Progress
from tx_tui.tui.cli.output import is_terminal, note

_SECONDS_BETWEEN_FRAMES = 0.08
_QUIET_SECONDS = 5  # in a pipe, work that is done sooner is not worth a line


class Bar:
    """The terminal's last line, until the block ends."""

    def __init__(self, ascii_only: bool = False) -> None:
        self._console = Console(stderr=True)
        self._live = Live(
            console=self._console, auto_refresh=False, transient=True, redirect_stdout=False
        )
        self._glyphs = "#-" if ascii_only or self._console.options.ascii_only else "━─"
        self._drawn = Text()

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def print_above(self, line: str) -> None:
        self._console.print(Text(printable(line)))

    def show(self, label: str, done: int, total: int, figures: str = "") -> None:
        text = Text(printable(label), no_wrap=True, overflow="crop")
        if total:
            share = min(1, done / total)
            width = min(40, max(8, self._console.width - 68))
            filled = round(share * width)
            text.append(f" {self._glyphs[0] * filled}", "cyan")
            text.append(self._glyphs[1] * (width - filled), "dim")
            text.append(f" {share:.0%}")
        text.append(f"  {figures}")
        if text != self._drawn:
            self._drawn = text
            self._live.update(text, refresh=True)


@contextmanager
def progress() -> Iterator[Progress]:
    """For downloading, tokenizing and scoring."""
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
