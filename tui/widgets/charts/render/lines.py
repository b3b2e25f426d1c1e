"""The one place that calls plotext.

It gets only finite points that are already scaled and clipped to its dots: it raises on
infinities, hangs on a point far outside its limits, and writes tick labels that don't fit.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import plotext

from tx_tui.engine.logs.source import Integers
from tx_tui.tui.widgets.charts.render.canvas import Canvas

_COLOURED = re.compile(r"\x1b\[38;5;(\d+)m([^\x1b]*)|\x1b\[[\d;]*m|([^\x1b]+)")
_FIRST_COLOUR = 16  # the first of those that plotext writes as numbers


class Line(NamedTuple):
    xs: Integers
    ys: Integers
    """The heights in dots, from the bottom."""
    pen: str
    ascii_marker: str


def dots_per_cell(ascii_only: bool) -> tuple[int, int]:
    return (1, 1) if ascii_only else (2, 4)


def draw_lines(lines: Sequence[Line], width: int, height: int, ascii_only: bool) -> Canvas:
    """Draws lines on a new canvas. Later lines cover earlier ones."""
    canvas = Canvas(width, height)
    lines = [line for line in lines if len(line.xs)]
    if not lines:
        return canvas
    across, down = dots_per_cell(ascii_only)
    pens = list(dict.fromkeys(line.pen for line in lines))
    plotext.clear_figure()
    plotext.limit_size(False, False)
    plotext.plot_size(width, height)
    plotext.theme("clear")
    plotext.frame(False)
    plotext.xticks([])
    plotext.yticks([])
    plotext.xlim(0, width * across - 1)
    plotext.ylim(0, height * down - 1)
    for xs, ys, pen, ascii_marker in lines:
        moved = np.r_[True, (np.diff(xs) != 0) | (np.diff(ys) != 0)]
        plotext.plot(
            xs[moved].tolist(),
            ys[moved].tolist(),
            marker=ascii_marker if ascii_only else "braille",
            color=_FIRST_COLOUR + pens.index(pen),
        )
    for cells, text in zip(canvas.cells, plotext.build().split("\n"), strict=False):
        x = 0
        for colour, drawn, blank in _COLOURED.findall(text):
            if drawn:
                pen = pens[int(colour) - _FIRST_COLOUR]
                cells[x : x + len(drawn)] = [(character, pen) for character in drawn]
            x += len(drawn or blank)
    return canvas
