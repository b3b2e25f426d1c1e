"""The inside of a chart: its curves, and all that is marked on them."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from rich.cells import cell_len

from tx_tui.engine.experiments.outliers import Span, axis_top
from tx_tui.engine.logs.roles import is_loss, role
from tx_tui.engine.logs.source import Floats, Integers
from tx_tui.tui.widgets.charts.render.canvas import Canvas, clip
from tx_tui.tui.widgets.charts.render.lines import Line, dots_per_cell, draw_lines
from tx_tui.tui.widgets.charts.render.panels import ChartCurve, Panel, task_score
from tx_tui.tui.widgets.charts.render.ticks import Tick, log_ticks, row_scale, spaced_ticks
from tx_tui.tui.widgets.charts.render.trace import Trace, nearest, reduce
from tx_tui.tui.widgets.charts.render.view import FEW_RUNS, SMOOTHING, ChartView, Window

_MARKER_SPACING = 12  # cells, on a curve with too many points to stamp each


class Plot:
    def __init__(
        self, panel: Panel, view: ChartView, window: Window, width: int, height: int
    ) -> None:
        self.view, self.window, self.width, self.height = view, window, width, height
        self.log = view.log and panel.scalable
        self._across, self._down = dots_per_cell(view.ascii_only)
        self.traces: dict[ChartCurve, Trace] = {
            curve: reduce(xs, curve.series.values, window, width * self._across, self.log)
            for curve in sorted(panel.curves, key=self._layer)
            if (xs := curve.series.along(view.axis)) is not None
        }
        self._ranges = {
            curve: [reduce(xs, end.values, window, width * self._across, self.log) for end in ends]
            for curve in self.traces
            if (ends := curve.history.ranges.get(curve.name))
            and (xs := curve.series.along(view.axis)) is not None
        }
        self._runs = len({curve.history for curve in self.traces})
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
        self.off_scale = [
            curve for curve, trace in self.traces.items() if self._is_above(trace.highs).any()
        ]

    def _layer(self, curve: ChartCurve) -> tuple[bool, bool, int]:
        """Returns a curve's place in the drawing order. Higher ones are drawn on top."""
        ranked = self.view.best_first
        rank = ranked.index(curve.history) if curve.history in ranked else len(ranked)
        return curve.history not in self.view.faint, curve.is_validation_loss, -rank

    def _is_above(self, levels: Floats) -> NDArray[np.bool_]:
        return levels > self.high + (self.high - self.low) * 1e-6

    def one_curve_a_run(self) -> list[ChartCurve]:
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
        spans = {}
        for curve, trace in self.traces.items():
            if drawn := [one for one in (trace, *self._ranges.get(curve, ())) if len(one.columns)]:
                low, high = (
                    min(one.lows.min() for one in drawn),
                    max(one.highs.max() for one in drawn),
                )
                spans[curve] = Span.of(curve.series, float(low), float(high))
        levels = [end for span in spans.values() for end in (span.low, span.high)]
        name = next((curve.name for curve in spans), "")
        if self._runs > 1 and spans and not self.log and role(name) not in ("lr", "speed", "score"):
            levels = [min(levels), axis_top(list(spans.values()), is_loss(name))]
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

    def column_of_step(self, curve: ChartCurve, step: int) -> int | None:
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
        lines = list(self._lines(smoothed, radius))
        canvas = draw_lines(lines, self.width, self.height, self.view.ascii_only)
        for place, (curve, trace) in enumerate(self.traces.items()):
            middle = smoothed[curve]
            stamp = self._stamp_once if self._runs > FEW_RUNS else self._stamp
            stamp(canvas, curve, trace.means if middle is None else middle, place)
        for curve in self.traces:
            self._mark_unplottable(canvas, curve)
            if self._runs <= FEW_RUNS:
                self._mark_best(canvas, curve)
        self._draw_cursors(canvas)
        return canvas

    def _lines(self, smoothed: dict[ChartCurve, Floats | None], radius: float) -> Iterator[Line]:
        for curve, trace in self.traces.items():
            pen = f"faint-{curve.colour}"
            if curve.history in self.view.faint:
                continue
            for end in self._ranges.get(curve, ()):
                middle = end.smoothed(radius) if curve.is_noisy else None
                yield from self._pieces(
                    end.columns, end.means if middle is None else middle, pen, "."
                )
            if smoothed[curve] is not None and curve not in self._ranges and self._runs <= FEW_RUNS:
                yield from self._pieces(*trace.outline(), pen, ".")
        # A sparse curve shows by its markers, so its line gives way to a run's plain one.
        for curve in sorted(self.traces, key=lambda curve: self._runs == 1 and not curve.marker):
            trace, middle = self.traces[curve], smoothed[curve]
            columns, levels = trace.outline() if middle is None else (trace.columns, middle)
            is_faint = curve.history in self.view.faint
            pen = f"{'faint' if is_faint else 'curve'}-{curve.colour}"
            yield from self._pieces(columns, levels, pen, "." if curve.marker or is_faint else "*")

    def _pieces(self, columns: Integers, levels: Floats, pen: str, marker: str) -> Iterator[Line]:
        """Cuts a line where it leaves the chart, so that it doesn't run along the top."""
        if self._is_above(levels).any() and (np.diff(columns) > 1).any():
            between = np.setdiff1d(np.arange(columns[0], columns[-1]), columns)
            places = np.searchsorted(columns, between)
            levels = np.insert(levels, places, np.interp(between, columns, levels))
            columns = np.insert(columns, places, between)
        above = self._is_above(levels)
        for piece in np.split(np.arange(len(levels)), np.flatnonzero(above[1:] & above[:-1]) + 1):
            if not above[piece].all():
                yield Line(columns[piece], self._dots(levels[piece]), pen, marker)

    def _stamp_once(self, canvas: Canvas, curve: ChartCurve, levels: Floats, place: int) -> None:
        """Stamps a curve's letter near its end, each letter in a column of its own."""
        inside = ~self._is_above(levels)
        if curve.marker and inside.any():
            cells = self.traces[curve].columns[inside] / self._across
            cell = max(int(cells[-1]) - 2 * curve.colour, int(cells[0]))
            row = self.row(float(np.interp(cell, cells, levels[inside])))
            canvas.write(cell, row, curve.marker, f"curve-{curve.colour}")

    def _stamp(self, canvas: Canvas, curve: ChartCurve, levels: Floats, place: int) -> None:
        trace = self.traces[curve]
        real = np.flatnonzero((trace.counts > 0) & ~self._is_above(levels))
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

    def _mark_unplottable(self, canvas: Canvas, curve: ChartCurve) -> None:
        signs = {"nan": ("×", 0), "above": ("↑", 0), "below": ("↓", self.height - 1)}
        for kind, columns in self.traces[curve].unplottable.items():
            sign, row = signs[kind]
            for column in columns.tolist():
                canvas.write(column // self._across, row, sign, "alarm")
        if curve in self.off_scale:
            trace = self.traces[curve]
            columns = np.arange(trace.columns[0], trace.columns[-1] + 1)
            above = self._is_above(np.interp(columns, trace.columns, trace.highs))
            column = int(columns[above.argmax()])
            canvas.write(column // self._across, 0, "↑", f"curve-{curve.colour}")

    def _mark_best(self, canvas: Canvas, curve: ChartCurve) -> None:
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
                if label not in named:
                    self._write_near(canvas, row, label)
                    named.add(label)
                for column in range(self.width):
                    canvas.write_behind(column, row, "┄", "frame")

    def _write_near(self, canvas: Canvas, row: int, label: str) -> None:
        """Writes a line's label beside it or, without room, further off with a sample of it."""
        for y in sorted(range(self.height), key=lambda y: abs(y - row)):
            is_far = abs(y - row) > 1
            if is_far and (self._runs < 2 or self.width < 50):
                return
            text = f" {'┄ ' * is_far}{clip(label, self.width - 4)} "
            for x in range(self.width - cell_len(text), -1, -1):
                if canvas.is_blank(x, y, cell_len(text)):
                    canvas.write(x, y, text, "label")
                    return
