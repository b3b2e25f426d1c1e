"""The edges of a matrix: its columns' names, and how much of it is out of sight."""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text

from tx_tui.tui.widgets.playground.render.cells import clip, first_that_fits, shown
from tx_tui.tui.widgets.playground.render.palette import BOLD, Palette

_LONGEST = 16


def lines_for(words: Sequence[str], size: int, most: int) -> int:
    """Returns the fewest lines on which the words stand whole, over columns of `size` cells."""
    longest = min(_LONGEST, max(cell_len(shown(word)) for word in words))
    return max(1, min(most, len(words), -(-(longest + 1) // size)))


def column_labels(
    words: Sequence[str],
    seen: range,
    size: int,
    depth: int,
    width: int,
    marked: int,
    palette: Palette,
) -> list[Text]:
    """Draws the columns' names. Those wider than a column go down in steps, with a line to it."""
    lines = [Text() for _ in range(depth)]
    for place, at in enumerate(seen):
        level, last = place % depth, place + depth >= len(seen)
        style = palette.strong + BOLD if at == marked else Style()
        word, line = Text(shown(words[at]), style), lines[level]
        foot = place * size + (size - 1) // 2
        if depth == 1:
            start = place * size + max(0, size - word.cell_len) // 2
            room = width - start if last else size - (size > 3 or word.cell_len > size)
        else:
            start, room = foot, width if last else depth * size - 1
        if last:  # at the right edge, a word reaches back instead
            start = max(line.cell_len + bool(line), min(start, width - word.cell_len))
            room = width - start
        line.append(" " * (start - line.cell_len)).append(clip(word, max(1, room)))
        for below in lines[level + 1 :]:
            if below.cell_len < foot or not below:
                stem = ("│", palette.strong if at == marked else palette.faint)
                below.append(" " * (foot - below.cell_len)).append(*stem)
    return lines


def row_label(word: str, width: int, style: Style | str = "") -> Text:
    """Draws a row's name in exactly `width` cells, aligned to the right."""
    name = clip(Text(shown(word), style), width)
    return Text.assemble(" " * (width - name.cell_len), name)


def beyond(
    rows: range, all_rows: int, columns: range, all_columns: int, width: int, palette: Palette
) -> list[Text]:
    """A line that counts what is cut off on each side, if anything is."""
    sides = (
        (columns.start, "←", "left"),
        (all_columns - columns.stop, "→", "right"),
        (rows.start, "↑", "above"),
        (all_rows - rows.stop, "↓", "below"),
    )
    if not (hidden := [side for side in sides if side[0] > 0]):
        return []
    wordings = (
        "  ".join(f"{arrow} {count} more {where}" for count, arrow, where in hidden),
        "  ".join(f"{arrow} {count} more" for count, arrow, _ in hidden),
        "more " + " ".join(f"{arrow}{count}" for count, arrow, _ in hidden),
    )
    return [first_that_fits([Text(text, palette.warning) for text in wordings], width)]
