"""A chart's title and legend, in as many words as there is room for."""

from collections.abc import Sequence

from rich.cells import cell_len

from tx_tui.tui.widgets.charts.canvas import clip
from tx_tui.tui.widgets.charts.panels import Curve, Panel
from tx_tui.tui.widgets.charts.ticks import exact, short
from tx_tui.tui.widgets.charts.trace import nearest
from tx_tui.tui.widgets.charts.view import View

Words = list[tuple[str, str]]
"""Runs of (text, pen)."""

_GAP = ("  ", "text")


def value_text(curve: Curve, value: float) -> str:
    return f"{value:.1%}" if curve.is_share and 0 <= value <= 1 else short(value)


def width_of(words: Words) -> int:
    return sum(cell_len(text) for text, _ in words)


def heading(panel: Panel, view: View, step: int | None, width: int, rows: int) -> list[Words]:
    """The line for the top border, then at most `rows` more. `step` is the cursor's."""
    values = [_value(curve, view, step) for curve in panel.curves]
    alone = len(panel.curves) == 1 and not panel.curves[0].label

    def entries(labelled: bool) -> list[Words]:
        found = []
        for curve, value in zip(panel.curves, values, strict=True):
            pen = f"curve-{curve.colour}"
            label = clip(curve.label, width - len(value) - 3) if labelled else ""
            sample = "" if alone else curve.marker or ("*" if view.ascii_only else "─")
            lead = "".join(f"{part} " for part in (sample, label) if part)
            found.append([(lead, pen), (value, "value")])
        return found

    for labelled in (True, False):
        for title in panel.titles:
            line = _joined([[(title, "title")], *entries(labelled)], " " if alone else "  ")
            if width_of(line) <= width:
                return [line]
        lines = _wrapped(entries(labelled), width)
        if len(lines) <= rows and not (alone and view.cursor is None):
            break
    title = next((title for title in panel.titles if cell_len(title) <= width), panel.titles[-1])
    if alone and view.cursor is None and width - len(values[0]) >= 12:
        title = clip(title, width - len(values[0]) - 1)
        return [[(title, "title"), (f" {values[0]}", "value")]]
    if len(lines) > rows > 0:
        lines[rows - 1] = _with_ellipsis(lines[rows - 1], width)
    return [[(clip(title, width), "title")], *lines[:rows]]


def _value(curve: Curve, view: View, step: int | None) -> str:
    series = curve.series
    xs = series.along(view.axis)
    if view.cursor is not None and xs is not None:
        index = nearest(xs, view.cursor)
        own = int(series.steps[index])
        return exact(float(series.values[index])) + ("" if own == step else f" @{own:,}")
    index = -1 if view.replay_step is None else nearest(series.steps, view.replay_step)
    return value_text(curve, float(series.values[index]))


def _joined(entries: Sequence[Words], gap: str) -> Words:
    return [words for entry in entries for words in [(gap, "text"), *entry]][1:]


def _wrapped(entries: Sequence[Words], width: int) -> list[Words]:
    lines: list[Words] = []
    for entry in entries:
        if lines and width_of([*lines[-1], _GAP, *entry]) <= width:
            lines[-1] += [_GAP, *entry]
        elif width_of(entry) <= width:
            lines.append(list(entry))
        else:
            (lead, pen), (value, _) = entry
            lines.append(
                [(lead, pen), (value[: max(width - cell_len(lead) - 1, 0)] + "…", "value")]
            )
    return lines


def _with_ellipsis(line: Words, width: int) -> Words:
    return [*line, (" …", "label")] if width_of(line) + 2 <= width else line
