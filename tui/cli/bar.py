"""A progress bar on the terminal's last line."""

from typing import Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from tx_tui.corpora.common.printable import printable


class Bar:
    """A progress bar that stays on the terminal until the block ends."""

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
