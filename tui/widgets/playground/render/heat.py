"""Heat maps: a large one with labels and numbers, and a thumbnail."""

from collections.abc import Sequence

from rich.style import Style
from rich.text import Text

from tx_tui.tui.widgets.playground.render.cells import clip, picks, widest, window
from tx_tui.tui.widgets.playground.render.labels import beyond, column_labels, lines_for, row_label
from tx_tui.tui.widgets.playground.render.palette import CURSOR, Palette

Matrix = Sequence[Sequence[float]]


def _cell(row: Sequence[float], column: int, size: int, numbered: bool, palette: Palette) -> Text:
    weight = row[column]
    if not palette.blends and weight >= 0.02:
        return Text(palette.shade(weight) * size, palette.accent)
    if weight < 0.095:
        # A weight of exactly 0 is blank: the mask forbids it.
        mark = palette.glyph("·", "'") if weight > 0 and numbered else ""
        return Text(f"{mark:^{size}}", palette.tint(weight) + palette.faint)
    # Two numbers that touch would read as one.
    before, after = (row[at] if 0 <= at < len(row) else 0 for at in (column - 1, column + 1))
    crowded = size < 3 and (before >= weight or after > weight)
    mark = "•" if crowded else f"{min(99, weight * 100):.0f}"
    return Text(f"{mark * numbered:^{size}}", palette.tint(weight))


def draw_heat(
    weights: Matrix,
    rows: Sequence[str],
    columns: Sequence[str],
    cursor: int,
    centre: int,
    width: int,
    height: int,
    palette: Palette,
) -> list[Text]:
    """Draws as much of a heat map as fits, around row `cursor` and column `centre`."""
    margin = widest(rows, max(3, min(16, width // 5))) + 1
    room = max(2, width - margin)
    size = max(2, min(8, room // len(columns)))
    seen = window(len(columns), room // size, centre)
    # Labels may take the lines that the rows leave, and else up to a third.
    most = max(min(4, height // 3), min(8, height - len(rows) - (len(seen) < len(columns))))
    depth = lines_for(columns, size, most)
    cut = len(seen) < len(columns) or len(rows) > height - depth
    tall = max(1, min(size // 2, (height - depth - cut) // len(rows)))
    seen_rows = window(len(rows), (height - depth - cut) // tall, cursor)

    strongest = max(range(len(columns)), key=weights[cursor].__getitem__)
    labels = column_labels(columns, seen, size, depth, room, strongest, palette)
    lines = [Text.assemble(" " * margin, line) for line in labels]
    for row in seen_rows:
        style = picks(row) + (CURSOR + palette.strong if row == cursor else None)
        for level in range(tall):
            middle = level == (tall - 1) // 2
            name = row_label(rows[row] if middle else "", margin - 1, style)
            cells = (_cell(weights[row], column, size, middle, palette) for column in seen)
            lines.append(Text.assemble(name, " ", *cells))
    lines += beyond(seen_rows, len(rows), seen, len(columns), width, palette)
    return [clip(line, width) for line in lines]


def _shrink(weights: Matrix, height: int, width: int) -> list[list[float]]:
    """Shrinks a matrix.

    Each part keeps its largest weight, so that a thin diagonal stays bright.
    """

    def parts(total: int, count: int) -> list[slice]:
        edges = [part * total // count for part in range(count + 1)]
        return [slice(edges[at], max(edges[at] + 1, edges[at + 1])) for at in range(count)]

    spans = parts(len(weights[0]), width)
    return [
        [max(max(row[span]) for row in weights[band]) for span in spans]
        for band in parts(len(weights), height)
    ]


def draw_thumbnail(weights: Matrix, width: int, height: int, palette: Palette) -> list[Text]:
    if not palette.blends:
        empty = (palette.glyph("·", "'"), palette.faint)
        return [
            Text.assemble(*((palette.shade(w), palette.accent) if w >= 0.1 else empty for w in row))
            for row in _shrink(weights, height, width)
        ]
    colours = [
        [palette.tint(0.02 + 0.98 * weight).bgcolor for weight in row]
        for row in _shrink(weights, 2 * height, width)
    ]
    return [
        Text.assemble(*(("▀", Style.from_color(a, b)) for a, b in zip(up, down, strict=True)))
        for up, down in zip(colours[::2], colours[1::2], strict=True)
    ]
