"""Many curves as one chart: a row for each, whose cells rise and warm with its value."""

import numpy as np
from rich.cells import cell_len

from tx_tui.engine.logs.source import Floats
from tx_tui.tui.widgets.charts.render.canvas import Canvas, clip
from tx_tui.tui.widgets.charts.render.chart import Chart
from tx_tui.tui.widgets.charts.render.panels import ChartCurve, Panel
from tx_tui.tui.widgets.charts.render.ticks import linear_ticks, short, time_ticks
from tx_tui.tui.widgets.charts.render.trace import nearest, search
from tx_tui.tui.widgets.charts.render.view import ChartView, Window

LEVELS = 8
_GLYPHS, _ASCII_GLYPHS = "▁▂▃▄▅▆▇█", "._-=+*#@"
_VALUE_WIDTH = 7
_MOST_DECADES = 5


def cells_of(curve: ChartCurve, view: ChartView, window: Window, width: int) -> Floats:
    """Each column's highest value, or the nearest sample's. -1 stands for none, inf for a NaN."""
    xs, cells = curve.series.along(view.axis), np.full(width, -1.0)
    if xs is None:
        return cells
    values = np.nan_to_num(curve.series.values, nan=np.inf, posinf=np.inf)
    edges = np.linspace(*window, width + 1)
    edges[-1] = np.nextafter(edges[-1], np.inf)
    bounds = search(xs, edges)
    filled = np.flatnonzero(np.diff(bounds))
    if len(filled):
        cells[filled] = np.maximum.reduceat(values[: bounds[-1]], bounds[filled])
    middles = (edges[1:] + edges[:-1]) / 2
    between = (np.diff(bounds) == 0) & (xs[0] < middles) & (middles < xs[-1])
    closest = np.rint(np.interp(middles[between], xs, np.arange(len(xs)))).astype(int)
    cells[between] = values[closest]
    return cells


def draw_heat_map(panel: Panel, view: ChartView, window: Window, width: int, height: int) -> Chart:
    """Draws a heat map. If rows are too few, neighbours share one, which shows their highest."""
    canvas = Canvas(width, height)
    if width < 28 or height < 4:
        canvas.write(0, 0, clip(panel.titles[-1], width), "title")
        return Chart(canvas)
    canvas.draw_border()
    curves, rows = panel.curves, min(height - 2, len(panel.curves))
    if not any(curve.series.along(view.axis) is not None for curve in curves):
        canvas.write(1, 0, f" {clip(panel.titles[-1], width - 4)} ", "title")
        canvas.write((width - 7) // 2, height // 2, "no data", "label")
        return Chart(canvas)

    places = np.array_split(np.arange(len(curves)), rows)
    labels = _labels([curve.label for curve in curves], places, min(width // 4, 32))
    left = max(map(cell_len, labels)) + 2
    columns = width - left - _VALUE_WIDTH - 2
    each = np.array([cells_of(curve, view, window, columns) for curve in curves])
    cells = np.array([each[some].max(axis=0) for some in places])  # [rows, columns]
    low, high = _scale(cells)
    shares = np.log(np.clip(cells, low, high) / low) / np.log(high / low)
    levels = np.minimum(shares * LEVELS, LEVELS - 1).astype(int)

    glyphs = _ASCII_GLYPHS if view.ascii_only else _GLYPHS
    thickness = (height - 2) // rows
    top = 1 + (height - 2 - rows * thickness) // 2
    for row, some in enumerate(places):
        bottom = top + (row + 1) * thickness - 1
        canvas.write(left - 1 - cell_len(labels[row]), bottom, labels[row], "label")
        for column in np.flatnonzero(cells[row] >= 0).tolist():
            level = int(levels[row, column])
            for above in range(thickness):
                if np.isinf(cells[row, column]):
                    canvas.write(left + column, bottom - above, "×", "alarm")
                elif (eighths := (level + 1) * thickness - above * LEVELS) > 0:
                    glyph = glyphs[min(eighths, LEVELS) - 1]
                    canvas.write(left + column, bottom - above, glyph, f"heat-{level}")
        value = float(np.max([_value_at_cursor(curves[at], view) for at in some]))
        canvas.write(left + columns, bottom, short(value, 2).rjust(_VALUE_WIDTH), "value")
    _write_heading(canvas, panel, glyphs, low, high)
    _write_x_labels(canvas, view, window, range(left, left + columns))
    return Chart(canvas, range(left, left + columns))


def _scale(cells: Floats) -> tuple[float, float]:
    """Returns the ends of a logarithmic scale, which the lowest few cells don't stretch."""
    seen = cells[np.isfinite(cells) & (cells > 1e-30)]
    high = float(seen.max()) if len(seen) else 1.0
    low = float(np.quantile(seen, 0.02)) if len(seen) else 0.0
    return min(max(low, high / 10**_MOST_DECADES), high / 2), high


def _labels(names: list[str], places: list[np.ndarray], width: int) -> list[str]:
    labels = []
    for some in places:
        label, last = names[some[0]], names[some[-1]]
        if len(some) > 1:
            stack, _, number = last.rpartition(".")
            is_stack = number.isdecimal() and label.rpartition(".")[0] == stack
            label += f"-{number}" if is_stack else f"+{len(some) - 1}"
        parts = label.split(".")
        while cell_len(".".join(parts)) > width and len(parts) > 1 + parts[-1][:1].isdecimal():
            # `encoder` and `decoder` tell two stacks apart; `layer` and `transformer` don't.
            parts.pop(next((at for at, part in enumerate(parts[:-1]) if "coder" not in part), 0))
        labels.append(clip(".".join(parts), width))
    return labels


def _value_at_cursor(curve: ChartCurve, view: ChartView) -> float:
    xs = curve.series.along(view.axis)
    at = -1 if view.cursor is None or xs is None else nearest(xs, view.cursor)
    return float(curve.series.values[at])


def _write_heading(canvas: Canvas, panel: Panel, glyphs: str, low: float, high: float) -> None:
    ends = f"{short(low, 1)} ", f" {short(high, 2)} "
    room = canvas.width - 4 - sum(map(len, ends)) - LEVELS // 2
    title = next((title for title in panel.titles if len(title) < room), panel.titles[-1])
    x = canvas.write(1, 0, f" {clip(title, max(room, 4))} ", "title")
    x = canvas.write(x, 0, ends[0], "label")
    for level in range(0, LEVELS) if room - len(title) > LEVELS // 2 else range(1, LEVELS, 2):
        x = canvas.write(x, 0, glyphs[level], f"heat-{level}")
    canvas.write(x, 0, ends[1], "label")


def _write_x_labels(canvas: Canvas, view: ChartView, window: Window, columns: range) -> None:
    (low, high), row, most = window, canvas.height - 1, max(len(columns) // 10, 2)

    def column(x: float) -> int:
        return columns[min(int((x - low) / (high - low) * len(columns)), len(columns) - 1)]

    by_time = view.axis == "time"
    ticks = time_ticks(low, high, most) if by_time else linear_ticks(low, high, most, True)
    free = canvas.write(1, row, view.axis.replace("steps", "step"), "label") + 1
    if view.cursor is not None and low <= view.cursor <= high:
        ticks = []
        text, at = f"{view.cursor:,.0f}", column(view.cursor)
        canvas.write(at, row, "▲", "cursor")
        canvas.write(
            at + 1 if at + len(text) + 2 < canvas.width else at - len(text), row, text, "cursor"
        )
    for x, label in ticks:
        if (start := column(x) - (len(label) - 1) // 2) >= free:
            free = canvas.write(start, row, label, "label") + 1
