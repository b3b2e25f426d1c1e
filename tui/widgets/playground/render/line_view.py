"""A scrolling area of lines that are drawn for the room there is."""

from rich.style import Style
from rich.text import Text
from textual import events
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from tx_tui.tui.widgets.playground.render.cells import window
from tx_tui.tui.widgets.playground.render.palette import Palette


class LineView(ScrollView, can_focus=True):
    ALLOW_MAXIMIZE = True
    DEFAULT_CSS = """
    LineView {
        height: 1fr;
        overflow: hidden auto;
        scrollbar-size-vertical: 1;
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self.auto_links = False
        self.lines: list[Text] = []
        self._fixed = 0

    def draw_head(self, width: int, height: int, palette: Palette) -> list[Text]:
        """Lines that stay at the top while the rest scrolls."""
        return []

    def draw_body(self, width: int, height: int, palette: Palette) -> list[Text]:
        raise NotImplementedError

    def pick(self, index: int) -> None:
        """Handles a click on item `index`."""

    def redraw(self, to_cursor: bool = False) -> None:
        width, height = self.size
        if not (self.is_attached and self.display and width > 1 and height):
            return
        palette = Palette.of(self)
        for room in (width, width - 1):  # the second time, beside a scrollbar
            head = self.draw_head(room, height, palette)[: height - 1]
            lines = head + self.draw_body(room, height - len(head), palette)
            if len(lines) <= height:
                break
        lines = [Text.assemble(line) for line in lines]  # a line's own style becomes a span
        if lines != self.lines:
            self.lines, self._fixed = lines, len(head)
            self.virtual_size = Size(0, len(lines))
            self.refresh()
        if to_cursor:
            self._scroll_to_anchor(height)

    def _scroll_to_anchor(self, height: int) -> None:
        rows = [row for row, line in enumerate(self.lines) if row >= self._fixed and anchors(line)]
        if rows:
            top = min(rows[0] - self._fixed, max(self.scroll_offset.y, rows[-1] + 1 - height))
            self.scroll_to(y=top, animate=False)

    def render_line(self, y: int) -> Strip:
        row = y if y < self._fixed else y + self.scroll_offset.y
        line = self.lines[row] if row < len(self.lines) else Text()
        strip = Strip(line.render(self.app.console))
        return strip.adjust_cell_length(self.size.width).apply_style(self.rich_style)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.call_later(self.redraw))

    def on_resize(self) -> None:
        self.redraw()

    def on_click(self, event: events.Click) -> None:
        if "pick" in event.style.meta:
            self.pick(event.style.meta["pick"])


def anchors(line: Text) -> bool:
    styles = (span.style for span in line.spans)
    return any(isinstance(style, Style) and "anchor" in style.meta for style in styles)


def around_anchor(lines: list[Text], room: int) -> list[Text]:
    """Keeps the word in question in sight, in a passage that is longer than its room."""
    at = next((row for row, line in enumerate(lines) if anchors(line)), 0)
    return [lines[row] for row in window(len(lines), room, at)]
