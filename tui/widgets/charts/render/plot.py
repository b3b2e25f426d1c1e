"""The inside of a chart: its curves, and all that is marked on them."""

import math
from collections.abc import Iterator

import numpy as np
from rich.cells import cell_len

from tx_tui.engine.logs.source import Floats, Integers
from tx_tui.tui.widgets.charts.render.canvas import Canvas, clip
from tx_tui.tui.widgets.charts.render.lines import Line, dots_per_cell, draw_lines
from tx_tui.tui.widgets.charts.render.panels import Curve, Panel, task_score
from tx_tui.tui.widgets.charts.render.ticks import Tick, log_ticks, row_scale, spaced_ticks
from tx_tui.tui.widgets.charts.render.trace import Trace, nearest, reduce
from tx_tui.tui.widgets.charts.render.view import SMOOTHING, View, Window

_MARKER_SPACING = 12  # cells, on a curve with too many points to stamp each


class Plot:
    def __init__(self, panel: Panel, view: View, window: Window, width: int, height: int) -> None:
        self.view, self.window, self.width, self.height = view, window, width, height
        self.log = view.log and panel.scalable
        self._across, self._down = dots_per_cell(view.ascii_only)
        self.traces: dict[Curve, Trace] = {
            curve: reduce(xs, curve.series.values, window, width * self._across, self.log)
            for curve in sorted(panel.curves, key=lambda curve: curve.is_validation_loss)  # on top
            if (xs := curve.series.along(view.axis)) is not None
        }
        self._references = {
            level: reference.label
            for curve in self.traces
            if (reference := curve.history.references.get(curve.name))
            and (level := self._level(reference.value)) is not None
        }
        self.low, self.high = self._range(panel.from_zero and not self.log)
        self._spacing = 0.0
        if not self.log:
            overhang = (self._down - 1) / self._down / 2
            self.low, self.high, self._spacing = row_scale(self.low, self.high, height, overhang)

    def one_curve_a_run(self) -> list[Curve]:
        return list({curve.history: curve for curve in reversed(self.traces)}.values())

    def ticks(self) -> list[Tick]:
        if self.log:
            return log_ticks(self.low, self.high, max(self.height // 2, 3))
        if all(curve.is_share for curve in self.traces):
            percents = spaced_ticks(self.low * 100, self.high * 100, self._spacing * 100)
            return [(level / 100, f"{label}%") for level, label in percents]
        return spaced_ticks(self.low, self.high, self._spacing)

    def _level(self, value: float) -> float | None:
        if not math.isfinite(value) or (self.log and value <= 0):
            return None
        return math.log10(value) if self.log else value

    def _range(self, from_zero: bool) -> tuple[float, float]:
        drawn = [trace for trace in self.traces.values() if len(trace.columns)]
        levels = [float(end) for trace in drawn for end in (trace.lows.min(), trace.highs.max())]
        levels += [*self._references] if self.view.zoom is None else []
        levels += [0.0] if from_zero else []
        low, high = min(levels, default=0.0), max(levels, default=1.0)
        if high - low > max(abs(high) * 1e-9, 1e-12 if self.log else 1e-290):
            return low, high
        margin = 0.1 if self.log else abs(high) * 0.1 if abs(high) > 1e-280 else 1.0
        return (low if low == 0 and not self.log else low - margin), high + margin

    def _dots(self, levels: Floats) -> Integers:
        shares = np.clip((levels - self.low) / (self.high - self.low), 0, 1)
        return np.rint(shares * (self.height * self._down - 1)).astype(np.int64)

    def row(self, level: float) -> int:
        return self.height - 1 - int(self._dots(np.array([level]))[0]) // self._down

    def column(self, x: float) -> int | None:
        low, high = self.window
        share = (x - low) / (high - low)
        inside = -1e-9 <= share <= 1 + 1e-9
        return round(share * (self.width * self._across - 1)) // self._across if inside else None

    def column_of_step(self, curve: Curve, step: int) -> int | None:
        xs, steps = curve.series.along(self.view.axis), curve.series.steps
        if xs is None:
            return None
        return self.column(step if self.view.axis == "steps" else float(xs[nearest(steps, step)]))

    def draw(self) -> Canvas:
        radius = SMOOTHING[self.view.smoothing] * self.width * self._across
        smoothed = {
            curve: trace.smoothed(radius) if curve.is_noisy else None
            for curve, trace in self.traces.items()
        }
        lines = list(self._lines(smoothed))
        canvas = draw_lines(lines, self.width, self.height, self.view.ascii_only)
        for place, (curve, trace) in enumerate(self.traces.items()):
            middle = smoothed[curve]
            self._stamp(canvas, curve, trace.means if middle is None else middle, place)
        for curve in self.traces:
            self._mark_unplottable(canvas, curve)
            self._mark_best(canvas, curve)
        self._draw_cursors(canvas)
        return canvas

    def _lines(self, smoothed: dict[Curve, Floats | None]) -> Iterator[Line]:
        for curve, trace in self.traces.items():
            if smoothed[curve] is not None:
                columns, levels = trace.outline()
                yield Line(columns, self._dots(levels), f"faint-{curve.colour}", ".")
        for curve, trace in self.traces.items():
            middle = smoothed[curve]
            columns, levels = trace.outline() if middle is None else (trace.columns, middle)
            marker = "." if curve.marker else "*"
            yield Line(columns, self._dots(levels), f"curve-{curve.colour}", marker)

    def _stamp(self, canvas: Canvas, curve: Curve, levels: Floats, place: int) -> None:
        trace = self.traces[curve]
        real = np.flatnonzero(trace.counts)
        marker = curve.marker or ("●" if len(curve.series) == 1 else "")
        if not marker or not len(real):
            return
        cells = trace.columns[real] // self._across
        if (len(real) - 1) * max(len(self.traces), 2.5) > cells[-1] - cells[0]:
            spacing = max(_MARKER_SPACING, 3 * len(self.traces))
            # Staggered, so that curves that lie on each other all show.
            wanted = np.arange(cells[-1] - 2 * place, cells[0] - 1, -spacing)
            chosen = np.searchsorted(cells, wanted) if len(wanted) else [-1]
            real, cells = real[chosen], cells[chosen]
        for cell, level in zip(cells.tolist(), levels[real].tolist(), strict=True):
            canvas.write(cell, self.row(level), marker, f"curve-{curve.colour}")

    def _mark_unplottable(self, canvas: Canvas, curve: Curve) -> None:
        signs = {"nan": ("×", 0), "above": ("↑", 0), "below": ("↓", self.height - 1)}
        for kind, columns in self.traces[curve].unplottable.items():
            sign, row = signs[kind]
            for column in columns.tolist():
                canvas.write(column // self._across, row, sign, "alarm")

    def _mark_best(self, canvas: Canvas, curve: Curve) -> None:
        history, series = curve.history, curve.series
        judged = curve.is_validation_loss or curve.name == task_score(history.run)
        if not judged or (step := history.best_step) is None:
            return
        level = self._level(float(series.values[nearest(series.steps, step)]))
        if level is not None and (column := self.column_of_step(curve, step)) is not None:
            canvas.write(column, self.row(level), "★", "star")

    def replay_column(self) -> int | None:
        step = self.view.replay_step
        first = next(iter(self.traces), None)
        return None if step is None or first is None else self.column_of_step(first, step)

    def cursor_column(self) -> int | None:
        return None if self.view.cursor is None else self.column(self.view.cursor)

    def _draw_cursors(self, canvas: Canvas) -> None:
        cursors = ((self.cursor_column(), "│", "cursor"), (self.replay_column(), "┃", "replay"))
        for column, bar, pen in cursors:
            for row in range(self.height):
                if column is not None:
                    canvas.write_behind(column, row, bar, pen)

    def draw_references(self, canvas: Canvas) -> None:
        named = set()
        for level, label in self._references.items():
            if self.low <= level <= self.high:
                row = self.row(level)
                text = f" {clip(label, self.width - 2)} "
                length = cell_len(text)
                starts = range(self.width - length, -1, -1)
                spots = ((x, y) for y in (row, row - 1, row + 1) for x in starts)
                spot = next((spot for spot in spots if canvas.is_blank(*spot, length)), None)
                if spot and label not in named:
                    canvas.write(*spot, text, "label")
                    named.add(label)
                for column in range(self.width):
                    canvas.write_behind(column, row, "┄", "frame")
