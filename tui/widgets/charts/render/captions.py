"""The few words that stand inside the main chart."""

from collections.abc import Iterator

from rich.cells import cell_len

from tx_tui.tui.widgets.charts.render.canvas import Canvas, clip
from tx_tui.tui.widgets.charts.render.legend import value_text
from tx_tui.tui.widgets.charts.render.panels import ChartCurve, Panel, task_score, title_of
from tx_tui.tui.widgets.charts.render.plot import Plot
from tx_tui.tui.widgets.charts.render.ticks import duration
from tx_tui.tui.widgets.charts.render.trace import nearest
from tx_tui.tui.widgets.charts.render.view import ChartView


def _cursor_step(panel: Panel, view: ChartView) -> float | None:
    if view.cursor is None:
        return None
    near = [
        (abs(float(xs[index]) - view.cursor), curve.series.steps[index].item())
        for curve in panel.curves
        if (xs := curve.series.along(view.axis)) is not None
        for index in [nearest(xs, view.cursor)]
    ]
    return min(near)[1] if near else None


def _captions(panel: Panel, plot: Plot) -> Iterator[tuple[str, str]]:
    view, runs, step = plot.view, plot.one_curve_a_run(), _cursor_step(panel, plot.view)
    if view.cursor is not None and step is not None:
        also = {"time": f", {duration(view.cursor)}", "tokens": f", {view.cursor:,.0f} tokens"}
        name = panel.curves[0].history.step_name
        yield f"{name} {step:,}{also.get(view.axis, '')}", "cursor"
        marks = (mark for curve in runs for mark in curve.history.marks if mark.step == step)
        yield from ((mark.text or mark.kind, "label") for mark in marks)
    elif view.replay_step is not None:
        yield f"replay: step {view.replay_step:,}", "replay"
    elif len(runs) == 1 and any(curve.is_validation_loss for curve in panel.curves):
        history = runs[0].history
        score = task_score(history.run)
        if score in history.series and (best := history.best_step) is not None:
            curve = ChartCurve(history, score, "", 0)
            value = float(curve.series.values[nearest(curve.series.steps, best)])
            yield f"★ {title_of(score)} {value_text(curve, value)}", "star"
    if plot.off_scale:
        letters = dict.fromkeys(curve.marker.lower() for curve in plot.off_scale if curve.marker)
        yield " ".join(["↑", *letters, "off the scale"]), "alarm"
    if any(len(at) for trace in plot.traces.values() for at in trace.unplottable.values()):
        signs = {"nan": "× NaN", "above": "↑ inf", "below": "↓ 0 or less" if plot.log else "↓ -inf"}
        kinds = {
            k for trace in plot.traces.values() for k, at in trace.unplottable.items() if len(at)
        }
        yield "  ".join(text for kind, text in signs.items() if kind in kinds), "alarm"


def write_captions(inside: Canvas, panel: Panel, plot: Plot, note: str) -> None:
    """Writes each caption in the first free corner, so as to cover no curve if possible."""
    captions = [*_captions(panel, plot), *([(note, "label")] if note else [])]
    for place, (text, pen) in enumerate(captions[: inside.height // 2]):
        text = clip(text, inside.width - 1)
        length = cell_len(text)
        right = inside.width - length - 1
        rows = range(inside.height)
        spots = [*((right, row) for row in rows), *((1, row) for row in reversed(rows))]
        free = (spot for spot in spots if inside.is_blank(*spot, length))
        inside.write(*next(free, (right, place)), text, pen)
