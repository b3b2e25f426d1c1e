"""A chart's title and legend, in as many words as there is room for."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

from rich.cells import cell_len

from tx_tui.tui.widgets.charts.render.canvas import clip
from tx_tui.tui.widgets.charts.render.panels import ChartCurve, Panel
from tx_tui.tui.widgets.charts.render.ticks import exact, short
from tx_tui.tui.widgets.charts.render.trace import nearest, search
from tx_tui.tui.widgets.charts.render.view import FEW_RUNS, ChartView

_LAST = "{}, last"
Words = list[tuple[str, str]]
"""Runs of (text, pen)."""


def value_text(curve: ChartCurve, value: float) -> str:
    return f"{value:.1%}" if curve.is_share and 0 <= value <= 1 else short(value)


def width_of(words: Words) -> int:
    return sum(cell_len(text) for text, _ in words)


def heading(panel: Panel, view: ChartView, width: int, rows: int) -> list[Words]:
    """The line for the top border, then at most `rows` more."""
    curves = [curve for curve in panel.curves if curve.marker or curve.history not in view.faint]
    alone = len(curves) == 1 and not (curves[0].label or curves[0].marker)
    titles = panel.titles
    if view.cursor is None and len({curve.history for curve in panel.curves}) > 1:
        # The table beside it gives best values.
        titles = tuple(one for one in map(_LAST.format, titles) if cell_len(one) <= width) or titles
    title = next((title for title in titles if cell_len(title) <= width), titles[-1])
    forms: list[Callable[[float], str]] = [exact, partial(short, digits=5)]
    for form, labelled in product(forms, (True, False)):
        entries = [_entry(curve, view, form, labelled, alone, width) for curve in curves]
        for shorter in titles:
            line = _joined([[(shorter, "title")], *entries], " " if alone else "  ")
            if width_of(line) <= width:
                return [line]
        if alone and view.cursor is None and (room := width - width_of(entries[0]) - 1) >= 10:
            return [_joined([[(clip(title, room), "title")], *entries], " ")]
        lines = _wrapped(entries, width)
        if len(lines) <= rows and all(width_of(line) <= width for line in lines):
            break
    else:
        if view.cursor is None and len({curve.history for curve in curves}) > FEW_RUNS:
            plain = next((one for one in panel.titles if cell_len(one) <= width), titles[-1])
            return [[(clip(plain, width), "title")]]  # the table names them
        lines = _wrapped([entry for entry in entries if width_of(entry) <= width - 2], width - 2)
        lines = lines[:rows] or [[]]
        lines[-1].append((" …", "label"))
    return [[(clip(title, width), "title")], *lines]


def _entry(
    curve: ChartCurve,
    view: ChartView,
    form: Callable[[float], str],
    labelled: bool,
    alone: bool,
    width: int,
) -> Words:
    series = curve.series
    xs = series.along(view.axis)
    if view.cursor is not None and xs is not None:
        index = nearest(xs, view.cursor)
        elsewhere = "" if xs[index] == view.cursor else f" @{series.steps[index]:,}"
        value = form(float(series.values[index])) + elsewhere
    else:
        index = -1
        if view.replay_step is not None:  # what was known by then, not a later validation
            index = max(int(search(series.steps, view.replay_step + 1)) - 1, 0)
        value = value_text(curve, float(series.values[index]))
    label = clip(curve.label, max(width - len(value) - 3, 8)) if labelled else ""
    sample = "" if alone else curve.marker or ("*" if view.ascii_only else "─")
    lead = "".join(f"{part} " for part in (sample, label) if part)
    return [(lead, f"curve-{curve.colour}"), (value, "value")]


def _joined(entries: Sequence[Words], gap: str) -> Words:
    return [words for entry in entries for words in [(gap, "text"), *entry]][1:]


def _wrapped(entries: Sequence[Words], width: int) -> list[Words]:
    lines: list[Words] = []
    for entry in entries:
        if lines and width_of(longer := _joined([lines[-1], entry], "  ")) <= width:
            lines[-1] = longer
        else:
            lines.append(list(entry))
    return lines
