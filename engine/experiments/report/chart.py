"""One chart as SVG."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from tx_tui.engine.experiments.outliers import Span, axis_top
from tx_tui.engine.experiments.report.elements import tag
from tx_tui.engine.logs.history import History
from tx_tui.engine.logs.roles import is_loss, role
from tx_tui.engine.logs.series import Series
from tx_tui.engine.logs.source import Floats

COLOURS = ("#0b62c4", "#d95f02", "#008a5e", "#8a3fc7", "#a08700", "#c4284f", "#0097a7", "#55606e")
_DASHES = ("", "6 3", "2 3", "8 3 2 3")
_WIDTH, _HEIGHT, _LEFT, _TOP, _BELOW, _RIGHT = 520, 290, 54, 16, 36, 18
_ACROSS, _DOWN = _WIDTH - _LEFT - _RIGHT, _HEIGHT - _TOP - _BELOW
_BUCKETS = 220
_HUGE = 1e300


class ReportLine(NamedTuple):
    history: History
    metric: str
    place: int
    """The line's number, which gives its colour and dashes."""


def stroke(place: int) -> dict[str, str]:
    turn, colour = divmod(place, len(COLOURS))
    return {"stroke": COLOURS[colour], "stroke_dasharray": _DASHES[turn % len(_DASHES)]}


def _reduced(series: Series) -> Floats:
    """(4, points): each bucket's step, and its mean, lowest and highest finite value."""
    kept = np.abs(series.values) <= _HUGE
    steps, values = series.steps[kept].astype(float), series.values[kept]
    if len(values) <= _BUCKETS:
        return np.array([steps, values, values, values])
    starts = np.linspace(0, len(values), _BUCKETS, endpoint=False).astype(int)
    counts = np.diff(starts, append=len(values))
    means = [np.add.reduceat(column, starts) / counts for column in (steps, values)]
    return np.array([*means, *(end.reduceat(values, starts) for end in (np.minimum, np.maximum))])


def _ticks(low: float, high: float, most: int) -> list[float]:
    power = 10.0 ** math.floor(math.log10((high - low) / most))
    spacing = next(
        power * size for size in (1, 2, 5, 10, 20) if (high - low) / power / size <= most
    )
    first, last = math.ceil(low / spacing - 1e-9), math.floor(high / spacing + 1e-9)
    return [count * spacing for count in range(first, last + 1)]


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e7 and value % 1 == 0 else f"{value:.5g}"


class SvgChart:
    def __init__(self, lines: Sequence[ReportLine]) -> None:
        self._traces: dict[ReportLine, Floats] = {}
        for line in lines:
            trace = _reduced(line.history.series[line.metric])
            if ends := line.history.ranges.get(line.metric):
                low, high = map(_reduced, ends)
                if low.shape == high.shape == trace.shape:
                    trace[2:] = low[1], high[1]
            if trace.size:
                self._traces[line] = trace
        self._lines = lines
        self._references = {
            reference.label: reference.value
            for line in lines
            if (reference := line.history.references.get(line.metric))
            and abs(reference.value) <= _HUGE
        }
        spans = [
            Span.of(line.history.series[line.metric], float(trace[2].min()), float(trace[3].max()))
            for line, trace in self._traces.items()
        ]
        spans = spans or [Span(0, 0, 1)]
        top = max(span.high for span in spans)
        runs = {line.history for line in lines}
        if len(runs) > 1 and role(lines[0].metric) not in ("lr", "speed", "score"):
            top = axis_top(spans, is_loss(lines[0].metric))
        levels = [min(span.low for span in spans), top, *self._references.values()]
        margin = max((max(levels) - min(levels)) * 0.04, abs(top) * 1e-6) or 1
        self._low, self._high = min(levels) - margin, max(levels) + max(margin, 1e-290)
        steps = [line.history.series[line.metric].steps for line in lines]
        self._end = max(float(one[-1]) for one in steps)
        self._start = min(float(one[0]) for one in steps)
        if 0 < self._start <= self._end / 4:
            self._start = 0
        self._end = max(self._end, self._start + max(abs(self._start) * 1e-6, 1e-6))

    def _x(self, step: float) -> float:
        return round((step - self._start) / (self._end - self._start) * _ACROSS, 1)

    def _y(self, value: float) -> float:
        return round(max((self._high - value) / (self._high - self._low), -10) * _DOWN, 1)

    def _points(self, steps: Floats, values: Floats) -> str:
        pairs = zip(steps.tolist(), values.tolist(), strict=True)
        return " ".join(f"{self._x(step)},{self._y(value)}" for step, value in pairs)

    def svg(self, title: str) -> Element:
        clipped = tag("svg", *self._bands(), *self._curves(), width=_ACROSS, height=_DOWN)
        place = f"translate({_LEFT} {_TOP})"
        plot = tag(
            "g", *self._axes(), clipped, *self._baselines(), *self._alarms(), transform=place
        )
        return tag("svg", plot, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=title)

    def _axes(self) -> Iterator[Element]:
        for level in _ticks(self._low, self._high, 7):
            y = self._y(level)
            yield tag("line", x2=_ACROSS, y1=y, y2=y, class_="grid")
            yield tag("text", _number(level), x=-6, y=y + 4, text_anchor="end")
        name = self._lines[0].history.step_name
        for step in _ticks(self._start, self._end, 6):
            if name != "step" or step % 1 == 0:
                yield tag(
                    "text", _number(step), x=self._x(step), y=_DOWN + 16, text_anchor="middle"
                )
        yield tag("text", name, x=_ACROSS / 2, y=_DOWN + 32, text_anchor="middle")

    def _baselines(self) -> Iterator[Element]:
        for label, level in self._references.items():
            y = self._y(level)
            yield tag("line", x2=_ACROSS, y1=y, y2=y, class_="reference")
            if y < _DOWN / 3:  # a loss falls from the top left
                yield tag("text", label, x=_ACROSS, y=y - 4, text_anchor="end")
            else:
                yield tag("text", label, x=4, y=y + 14)

    def _bands(self) -> Iterator[Element]:
        for line, (steps, _, lows, highs) in self._traces.items():
            if (lows != highs).any():
                outline = f"{self._points(steps, lows)} {self._points(steps[::-1], highs[::-1])}"
                yield tag("polygon", points=outline, fill=stroke(line.place)["stroke"])

    def _curves(self) -> Iterator[Element]:
        """Draws the lines in reverse order, so that the best run is on top."""
        for line, (steps, means, _, _) in reversed(self._traces.items()):
            pen, name = stroke(line.place), f"{line.history.name}: {line.metric}"
            yield tag("polyline", tag("title", name), points=self._points(steps, means), **pen)
            if len(steps) <= 25 and len(self._traces) <= 3 or len(steps) == 1:  # noqa: RUF021
                for step, mean in zip(steps.tolist(), means.tolist(), strict=True):
                    hint = tag("title", f"{name} {mean:.5g} at {_number(step)}")
                    x, y = self._x(step), self._y(mean)
                    yield tag("circle", hint, cx=x, cy=y, r=2.5, fill=pen["stroke"])

    def _alarms(self) -> Iterator[Element]:
        """Marks where a curve first leaves the chart, or is first not a number."""
        for line in self._lines:
            series = line.history.series[line.metric]
            if len(off := np.flatnonzero(~(series.values <= self._high))):
                is_nan = math.isnan(series.values[off[0]])
                hint = tag("title", f"{line.history.name}: {'NaN' if is_nan else 'off the scale'}")
                x, fill = self._x(series.steps[off[0]].item()), stroke(line.place)["stroke"]
                sign = "×" if is_nan else "↑"
                yield tag("text", sign, hint, x=x, y=-3, style=f"fill:{fill}", class_="alarm")
