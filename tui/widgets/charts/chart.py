"""One chart: a border with the title and the x labels, y labels, and the plot."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich.cells import cell_len

from tx_tui.engine.events import MarkKind
from tx_tui.tui.widgets.charts.canvas import Canvas, clip
from tx_tui.tui.widgets.charts.legend import Words, heading, value_text
from tx_tui.tui.widgets.charts.panels import Curve, Panel, task_score, title_of
from tx_tui.tui.widgets.charts.plot import Plot
from tx_tui.tui.widgets.charts.ticks import duration, linear_ticks, time_ticks
from tx_tui.tui.widgets.charts.trace import nearest
from tx_tui.tui.widgets.charts.view import View, Window

# Where several share a cell, the one that comes first here shows.
MARK_SIGNS: dict[MarkKind, str] = {
    "note": "!",
    "lr": "l",
    "paused": "p",
    "stopped": "x",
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
    panel: Panel, view: View, window: Window, width: int, height: int, main: bool, note: str = ""
) -> Chart:
    """The main chart has a row for marks, names the x axis, and has captions, `note` among them."""
    canvas = Canvas(width, height)
    if width < 12 or height < 5:
        canvas.write(0, 0, clip(panel.titles[-1], width), "title")
        return Chart(canvas)
    step = _cursor_step(panel, view)
    title, *legend = heading(panel, view, step, width - 4, max((height - 4) // 4, 1))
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
        _write_captions(inside, [*_captions(panel, plot, step), *([(note, "label")] * bool(note))])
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
    rule, last = "─" * (canvas.width - 2), canvas.height - 1
    canvas.write(0, 0, f"╭{rule}╮", "border")
    canvas.write(0, last, f"╰{rule}╯", "border")
    for cells in canvas.cells[1:last]:
        cells[0] = cells[-1] = ("│", "border")
    _write(canvas, 1, 0, [(" ", "text"), *title, (" ", "text")])


def _draw_axis_row(canvas: Canvas, plot: Plot, left: int) -> None:
    row = canvas.height - 2
    canvas.write(left - 1, row, "└" + "─" * plot.width, "frame")
    if plot.log:
        canvas.write(left - 4, row, "log", "value")
    for kind, sign in reversed(MARK_SIGNS.items()):
        for curve in _one_curve_a_run(plot):
            pen = f"curve-{curve.colour}" if curve.marker.isalpha() else "value"
            for step in [mark.step for mark in curve.history.marks if mark.kind == kind]:
                if (column := plot.column_of_step(curve, step)) is not None:
                    canvas.write(left + column, row, sign, pen)
    for column, pen in ((plot.replay_column(), "replay"), (plot.cursor_column(), "cursor")):
        if column is not None and canvas.cells[row][left + column][1] == "frame":
            canvas.write(left + column, row, "▲", pen)


def _one_curve_a_run(plot: Plot) -> list[Curve]:
    return list({curve.history: curve for curve in reversed(plot.traces)}.values())


def _write_x_labels(canvas: Canvas, plot: Plot, left: int, main: bool, has_axis_row: bool) -> None:
    row, free = canvas.height - 1, 1
    if main:
        free = canvas.write(1, row, _AXIS_NAMES[plot.view.axis], "label") + 1
    low, high = plot.window
    most = max(plot.width // 10, min(plot.width // 7, 5), 2)
    by_time = plot.view.axis == "time"
    for x, label in time_ticks(low, high, most) if by_time else linear_ticks(low, high, most, True):
        if (column := plot.column(x)) is None:
            continue
        start = min(left + column - (len(label) - 1) // 2, canvas.width - 1 - len(label))
        if start >= free:
            free = canvas.write(start, row, label, "label") + 1
            if has_axis_row and canvas.cells[row - 1][left + column][1] == "frame":
                canvas.write(left + column, row - 1, "┬", "frame")


def _cursor_step(panel: Panel, view: View) -> int | None:
    if view.cursor is None:
        return None
    near = [
        (abs(float(xs[index]) - view.cursor), int(curve.series.steps[index]))
        for curve in panel.curves
        if (xs := curve.series.along(view.axis)) is not None
        for index in [nearest(xs, view.cursor)]
    ]
    return min(near)[1] if near else None


def _captions(panel: Panel, plot: Plot, step: int | None) -> Iterator[tuple[str, str]]:
    view, runs = plot.view, _one_curve_a_run(plot)
    if view.cursor is not None and step is not None:
        also = {"time": f", {duration(view.cursor)}", "tokens": f", {view.cursor:,.0f} tokens"}
        yield f"step {step:,}{also.get(view.axis, '')}", "cursor"
        marks = (mark for curve in runs for mark in curve.history.marks if mark.step == step)
        yield from ((mark.text or mark.kind, "label") for mark in marks)
    elif view.replay_step is not None:
        yield f"replay: step {view.replay_step:,}", "replay"
    elif len(runs) == 1 and any(curve.is_validation_loss for curve in panel.curves):
        history = runs[0].history
        score = task_score(history.run)
        if score in history.series and (best := history.best_step) is not None:
            curve = Curve(history, score, "", 0)
            value = float(curve.series.values[nearest(curve.series.steps, best)])
            yield f"★ {title_of(score)} {value_text(curve, value)}", "star"
    if any(len(at) for trace in plot.traces.values() for at in trace.unplottable.values()):
        signs = {"nan": "× NaN", "above": "↑ inf", "below": "↓ 0 or less" if plot.log else "↓ -inf"}
        kinds = {
            k for trace in plot.traces.values() for k, at in trace.unplottable.items() if len(at)
        }
        yield "  ".join(text for kind, text in signs.items() if kind in kinds), "alarm"


def _write_captions(inside: Canvas, captions: list[tuple[str, str]]) -> None:
    """Each in the first corner that is free, so that no curve is covered if that can be helped."""
    for place, (text, pen) in enumerate(captions[: inside.height // 2]):
        text = clip(text, inside.width - 1)
        length = cell_len(text)
        right = inside.width - length - 1
        rows = range(inside.height)
        spots = [*((right, row) for row in rows), *((1, row) for row in reversed(rows))]
        free = (spot for spot in spots if inside.is_blank(*spot, length))
        inside.write(*next(free, (right, place)), text, pen)
