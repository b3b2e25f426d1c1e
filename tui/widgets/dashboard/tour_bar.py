"""The lines under the header that offer a tour, and then tell it."""

import math
import re

from textual.content import Content
from textual.geometry import Size
from textual.widget import Widget

from tx_tui.engine.tasks.tour import TourStop
from tx_tui.tui.shell.phrases import joined, muted, plain

_MARKED = re.compile(r"(`[^`]+`|\*[^*]+\*)")
_STYLES = {"`": "bold $accent", "*": "italic"}
_TEXT_CELLS = 3 * 78  # three lines of an 80-column screen


def styled(text: str) -> Content:
    """Styles Markdown's code and emphasis, and nothing else of it."""
    pieces = (
        plain(piece[1:-1], _STYLES[piece[0]]) if at % 2 else plain(piece)
        for at, piece in enumerate(_MARKED.split(text))
    )
    return joined("", pieces)


class TourBar(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = """
    TourBar {
        display: none;
        dock: top;
        height: auto;
        margin-top: 2;
        padding: 0 1;
        background: $surface;
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self._stop: TourStop | None = None
        self._count = self._keys = self._offer = ""

    def offer(self, text: str) -> None:
        self._stop, self._offer, self.display = None, text, True
        self.refresh(layout=True)

    def show_stop(self, stop: TourStop, count: str, keys: str) -> None:
        if (stop, count, keys, True) != (self._stop, self._count, self._keys, self.display):
            self._stop, self._count, self._keys, self.display = stop, count, keys, True
            self.refresh(layout=True)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        """Returns the same height at every stop, so that the panels below stay still."""
        needed = super().get_content_height(container, viewport, width)
        return max(needed, 1 + math.ceil(_TEXT_CELLS / max(width, 1))) if self._stop else needed

    def render(self) -> Content:
        if not (stop := self._stop):
            return styled(self._offer)
        keys = styled(self._keys)
        room = max(0, self.size.width - keys.cell_length - 2)
        heading = Content.assemble(muted(f"{self._count} "), plain(stop.title, "bold $primary"))
        cited = Content.assemble(heading, muted(f" · notebook {stop.cells}"))
        heading = cited if stop.cells and cited.cell_length <= room else heading
        heading = heading.truncate(room, ellipsis=True, pad=True)
        return Content.assemble(heading, "  ", keys, "\n", styled(stop.text))
