"""One chart: a border with the title and the x labels, y labels, and the plot."""

from dataclasses import dataclass

from tx_tui.engine.runs.events import MarkKind
from tx_tui.tui.widgets.charts.render.canvas import Canvas, clip
from tx_tui.tui.widgets.charts.render.captions import write_captions
from tx_tui.tui.widgets.charts.render.legend import Words, heading
from tx_tui.tui.widgets.charts.render.panels import Panel
from tx_tui.tui.widgets.charts.render.plot import Plot
from tx_tui.tui.widgets.charts.render.ticks import linear_ticks, time_ticks
from tx_tui.tui.widgets.charts.render.view import ChartView, Window

# Where several share a cell, the one that comes first here shows.
MARK_SIGNS: dict[MarkKind, str] = {
    "note": "!",
    "restarted": "r",
    "lr": "l",
    "stopped": "x",
    "paused": "p",
    "continued": "c",
    "validated": "v",
    "saved": "s",
}
_AXIS_NAMES = {"steps": "step", "tokens": "tokens", "time": "time"}


@dataclass(frozen=True)
class Chart:
    canvas: Canvas
    plot_columns: range = range(0)


def draw_chart(
    panel: Panel,
    view: ChartView,
    window: Window,
    width: int,
    height: int,
    main: bool,
    note: str = "",
) -> Chart:
    """Draws a chart. The `main` one also has a row for marks, an axis name, captions and `note`."""
    canvas = Canvas(width, height)
    if width < 12 or height < 5:
        canvas.write(0, 0, clip(panel.titles[-1], width), "title")
        return Chart(canvas)
    title, *legend = heading(panel, view, width - 4, max((height - 4) // 4, 1))
    _draw_border(canvas, [(title[0][0], "main-title"), *title[1:]] if main else title)
    for row, words in enumerate(legend, 1):
        _write(canvas, 2, row, words)
    top = 1 + len(legend)
    has_axis_row = main and height - top >= 7
    rows = height - top - 1 - has_axis_row

    # The labels' width decides the plot's, and the plot's range decides the labels.
    plot = Plot(panel, view, window, width - 7, rows)
    if not plot.traces:
        text = f"no {view.axis} logged" if panel.curves else "nothing logged yet"
        text = text if len(text) <= width - 2 else "no data"
        canvas.write((width - len(text)) // 2, height // 2, text, "label")
        return Chart(canvas)
    ticks = plot.ticks()
    gutter = min(max([3 * main, *(len(label) for _, label in ticks)]), width - 8)
    if width - gutter - 3 != plot.width:
        plot = Plot(panel, view, window, width - gutter - 3, rows)
    left = gutter + 2

    inside = plot.draw()
    plot.draw_references(inside)
    if main:
        write_captions(inside, panel, plot, note)
    canvas.paste(left, top, inside)
    for row in range(rows):
        canvas.write(left - 1, top + row, "│", "frame")
    for row, label in {plot.row(level): label for level, label in ticks}.items():
        if len(label) <= gutter:
            canvas.write(1, top + row, label.rjust(gutter), "label")
            canvas.write(left - 1, top + row, "┤", "frame")
    if has_axis_row:
        _draw_axis_row(canvas, plot, left)
    _write_x_labels(canvas, plot, left, main, has_axis_row)
    return Chart(canvas, range(left, left + plot.width))


def _write(canvas: Canvas, x: int, y: int, words: Words) -> None:
    for text, pen in words:
        x = canvas.write(x, y, text, pen)


def _draw_border(canvas: Canvas, title: Words) -> None:
    canvas.draw_border()
    _write(canvas, 1, 0, [(" ", "text"), *title, (" ", "text")])


def _draw_axis_row(canvas: Canvas, plot: Plot, left: int) -> None:
    row = canvas.height - 2
    canvas.write(left - 1, row, "└" + "─" * plot.width, "frame")
    if plot.log:
        canvas.write(left - 4, row, "log", "value")
    for kind, sign in reversed(MARK_SIGNS.items()):
        for curve in plot.one_curve_a_run():
            pen = f"curve-{curve.colour}" if curve.marker.isalpha() else "value"
            for step in [mark.step for mark in curve.history.marks if mark.kind == kind]:
                if (column := plot.column_of_step(curve, step)) is not None:
                    canvas.write(left + column, row, sign, pen)
    for column, pen in ((plot.replay_column(), "replay"), (plot.cursor_column(), "cursor")):
        if column is not None and canvas.cells[row][left + column][1] == "frame":
            canvas.write(left + column, row, "▲", pen)


def _write_x_labels(canvas: Canvas, plot: Plot, left: int, main: bool, has_axis_row: bool) -> None:
    row, free = canvas.height - 1, 1
    name, whole = _AXIS_NAMES[plot.view.axis], True
    if plot.view.axis == "steps":
        names = dict.fromkeys(curve.history.step_name for curve in plot.traces)
        name = "/".join(names)[:20] or name
        whole = all(curve.series.steps.dtype.kind == "i" for curve in plot.traces)
    if main:
        free = canvas.write(1, row, name, "label") + 1
    low, high = plot.window
    most = max(plot.width // 10, min(plot.width // 7, 5), 2)
    by_time = plot.view.axis == "time"
    for x, label in (
        time_ticks(low, high, most) if by_time else linear_ticks(low, high, most, whole)
    ):
        if (column := plot.column(x)) is None:
            continue
        start = min(left + column - (len(label) - 1) // 2, canvas.width - 1 - len(label))
        if start >= free:
            free = canvas.write(start, row, label, "label") + 1
            if has_axis_row and canvas.cells[row - 1][left + column][1] == "frame":
                canvas.write(left + column, row - 1, "┬", "frame")
