"""A widget that shows a canvas in the theme's colours, and repaints only the rows that changed."""

from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from tx_tui.tui.widgets.charts.render.canvas import CanvasRow
from tx_tui.tui.widgets.charts.render.panels import COLOURS

# Hues that stay apart for most colour-blind eyes, on a dark and on a light ground.
_ON_DARK = ("#5cb3ff", "#ffa94d", "#4cd4a0", "#d99bff", "#f2dc5d", "#ff7f96", "#5fe0e6", "#b8c0cc")
_ON_LIGHT = ("#0b62c4", "#c25400", "#007a55", "#8a3fc7", "#857000", "#c4284f", "#007d8a", "#55606e")
_HEAT_ON_DARK = (
    "#4b4fa8",
    "#6a51b8",
    "#9150b5",
    "#b8519f",
    "#dc5f7e",
    "#f3805c",
    "#fcae4b",
    "#f6e05a",
)
_HEAT_ON_LIGHT = (
    "#d9b44a",
    "#e8962f",
    "#e57334",
    "#d3524a",
    "#b23a63",
    "#8a2a76",
    "#5e1f7d",
    "#2d1560",
)
_PENS = (
    *("border", "frame", "label", "title", "main-title", "value"),
    *("star", "alarm", "cursor", "replay"),
)


def curve_colour(index: int, dark: bool) -> str:
    return (_ON_DARK if dark else _ON_LIGHT)[index % COLOURS]


class Surface(Widget):
    COMPONENT_CLASSES = {f"chart--{pen}" for pen in _PENS}
    DEFAULT_CSS = """
    Surface {
        width: 1fr;
        height: 1fr;
        & > .chart--border, & > .chart--frame { color: $foreground 30%; }
        &:focus > .chart--border { color: $border; }
        & > .chart--label { color: $foreground 65%; }
        & > .chart--title, & > .chart--main-title { color: $foreground; text-style: bold; }
        &:focus > .chart--main-title { color: $text-primary; text-style: bold underline; }
        & > .chart--value { color: $foreground; }
        & > .chart--star { color: $text-warning; text-style: bold; }
        & > .chart--alarm { color: $text-error; text-style: bold; }
        & > .chart--cursor { color: $foreground; text-style: bold; }
        & > .chart--replay { color: $text-success; text-style: bold; }
    }
    """
    ALLOW_SELECT = False

    def __init__(self) -> None:
        self._rows: list[CanvasRow] = []
        self._pens: dict[str, Style] = {}
        super().__init__()

    def show(self, rows: list[CanvasRow]) -> int:
        """Shows these rows, and returns how many of them changed."""
        changed = [y for y, row in enumerate(rows) if [row] != self._rows[y : y + 1]]
        self._rows = rows
        if changed:
            self.refresh(*(Region(0, y, self.size.width, 1) for y in changed))
        return len(changed)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._pens.clear()

    def render_line(self, y: int) -> Strip:
        row = self._rows[y] if y < len(self._rows) else ()
        strip = Strip([Segment(text, self._style(pen)) for text, pen in row])
        return strip.adjust_cell_length(self.size.width, self._style("blank"))

    def _style(self, pen: str) -> Style:
        if pen not in self._pens:
            kind, _, index = pen.partition("-")
            style = self.get_component_rich_style(f"chart--{pen}") if pen in _PENS else Style()
            if kind == "heat":
                ramp = _HEAT_ON_DARK if self.app.current_theme.dark else _HEAT_ON_LIGHT
                style = Style(color=ramp[int(index)])
            elif index.isdecimal():
                ground = self.background_colors[1]
                colour = ground.parse(curve_colour(int(index), self.app.current_theme.dark))
                faded = colour.blend(ground, 0.58 if kind == "faint" else 0)
                style = Style(color=faded.hex6)
            self._pens[pen] = self.rich_style + style
        return self._pens[pen]
