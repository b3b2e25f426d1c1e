"""Labelled points on a grid of cells. No label covers a point or another label."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.text import Text

from tx_tui.engine.runs.queries import Point
from tx_tui.tui.widgets.playground.render.cells import clip, picks, shown
from tx_tui.tui.widgets.playground.render.palette import CURSOR, Palette

Cell = tuple[int, int]


@dataclass
class Placement:
    origin: Cell
    points: dict[int, Cell]
    labels: dict[int, tuple[Cell, Text]]
    """The labels by their point's index. One for which there is no room is missing."""


def _scale(values: Sequence[float], cells: int, margin: int) -> list[int]:
    low, span = min(values), max(values) - min(values)
    margin = min(margin, (cells - 1) // 2)
    reach = cells - 1 - 2 * margin
    return [margin + round(((value - low) / span if span else 0.5) * reach) for value in values]


def _around(cell: Cell) -> Iterator[Cell]:
    x, y = cell
    offsets = [(dx, dy) for dy in range(-3, 4) for dx in range(-4, 5)]
    # Rather above or below than beside: there each point keeps a row for its label.
    for dx, dy in sorted(offsets, key=lambda by: 2 * abs(by[0]) + abs(by[1]) * 1.5):
        yield x + dx, y + dy


def _label_spots(point: Cell, size: int) -> Iterator[Cell]:
    """Yields the spots for a label that touch its point, so that it is plain whose label it is."""
    x, y = point
    yield from ((x + 2, y), (x - size - 1, y), (x + 1, y), (x - size, y))
    for shift in sorted(range(-size, 2), key=lambda shift: abs(shift + size // 2)):
        yield from ((x + shift, y - 1), (x + shift, y + 1))


def place(
    points: Sequence[Point], labels: Sequence[str], chosen: int, width: int, height: int
) -> Placement:
    """Places points and labels on the grid. Points that fall on one cell are set side by side."""
    xs = _scale([0, *(point.x for point in points)], width, margin=max(1, width // 12))
    ys = _scale([0, *(-point.y for point in points)], height, margin=height // 12)
    free = {(x, y) for x in range(width) for y in range(height)}
    placement = Placement((xs[0], ys[0]), {}, {})
    for index, wanted in enumerate(zip(xs[1:], ys[1:], strict=True)):
        if cell := next((cell for cell in _around(wanted) if cell in free), None):
            placement.points[index] = cell
            free.remove(cell)

    texts = [clip(Text(shown(word) or "?"), max(4, width // 3)) for word in labels]

    def spots(index: int, room: set[Cell]) -> list[Cell]:
        size = texts[index].cell_len
        others = set(placement.points.values()) - {placement.points[index]}
        return [
            (x, y)
            for x, y in _label_spots(placement.points[index], size)
            if all((x + offset, y) in room for offset in range(size))
            and others.isdisjoint([(x - 1, y), (x + size, y)])
        ]

    # Crowded points choose first. If one is still left out, it goes first in the next round.
    order = sorted(placement.points, key=lambda index: len(spots(index, free)))
    for _ in range(4):
        room, placed = set(free), {}
        for index in order:
            for x, y in spots(index, room)[:1]:
                placed[index] = (x, y), texts[index]
                room -= {(x + offset, y) for offset in range(-1, texts[index].cell_len + 1)}
        if (chosen in placed, len(placed)) > (chosen in placement.labels, len(placement.labels)):
            placement.labels = placed
        if len(placed) == len(order):
            break
        order.sort(key=lambda index: (index in placed, index != chosen))
    return placement


def draw_scatter(
    placement: Placement, chosen: int | None, width: int, height: int, palette: Palette
) -> list[Text]:
    marks: dict[Cell, Text] = {}
    for index, cell in placement.points.items():
        glyph, style = ("◆", palette.strong) if index == chosen else ("●", palette.accent)
        marks[cell] = Text(glyph, style + picks(index))
    for index, (cell, text) in placement.labels.items():
        style = palette.strong + CURSOR + picks(index) if index == chosen else picks(index)
        marks[cell] = Text(text.plain, style)

    lines = []
    for y in range(height):
        on_axis = y == placement.origin[1]
        ground = ["┄" if on_axis else " "] * width
        ground[placement.origin[0]] = "┼" if on_axis else "┆"
        for (start, row), text in placement.labels.values():
            for beside in (start - 1, start + text.cell_len):
                if row == y and 0 <= beside < width:
                    ground[beside] = " "  # no axis runs between a point and its label
        line, x = Text(), 0
        for start in sorted(column for column, row in marks if row == y):
            line.append("".join(ground[x:start]), palette.faint).append(marks[start, y])
            x = start + marks[start, y].cell_len
        lines.append(line.append("".join(ground[x:]), palette.faint))
    return lines
