"""Drawing the app in ASCII: with `--ascii`, or where the terminal's encoding is not UTF-8."""

import codecs
from collections.abc import Callable

from rich.cells import cell_len
from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

from tx_tui.tui.shell.lookalikes import lookalikes


class AsciiFilter(LineFilter):
    """Turns drawing characters into ASCII of the same width. Letters that `encoding` has stay."""

    def __init__(
        self, encoding: str = "utf-8", on_loss: Callable[[], object] = lambda: None
    ) -> None:
        """`on_loss` is called once, when the first letter has to be drawn as `?`."""
        super().__init__()
        self._encoding, self._on_loss, self._has_lost = encoding, on_loss, False

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(self._plain(text), style, control) for text, style, control in segments]

    def _plain(self, text: str) -> str:
        text = text.translate(lookalikes())
        return text if text.isascii() else "".join(map(self._encodable, text))

    def _encodable(self, letter: str) -> str:
        if letter.encode(self._encoding, "ignore"):
            return letter
        if not self._has_lost:
            self._has_lost = True
            self._on_loss()
        return "?" * cell_len(letter)


def read_keys_as(encoding: str) -> None:
    """Makes Textual read keys in `encoding`.

    It knows only UTF-8, and would crash on a Latin-1 `é`.
    """
    from textual.drivers import linux_driver

    decoder = codecs.getincrementaldecoder(encoding)
    vars(linux_driver)["getincrementaldecoder"] = lambda _: lambda: decoder("replace")
