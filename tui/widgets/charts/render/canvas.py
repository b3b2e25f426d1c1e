"""A grid of characters, each with the name of the pen that it is drawn in."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from rich.cells import cell_len, set_cell_size, split_graphemes

CanvasRow = tuple[tuple[str, str], ...]
"""Runs of (text, pen)."""

_ASCII = str.maketrans("╭╮╰╯└┬┤─│┃┄●◆■▲▼○□◇★×↑↓…", "++++++|-|#-o#=^v0%&*X^v~")
_BLANK = (" ", "blank")
_WIDE_TAIL = ""  # the second cell of a wide character


def clip(text: str, width: int) -> str:
    """Shortens a name in the middle, since metrics and runs differ at either end."""
    if cell_len(text) <= width:
        return text
    if width < 1:
        return ""
    end = text[len(text) - (width - 1) // 2 :]
    while cell_len(end) > (width - 1) // 2:
        end = end[1:]
    return f"{set_cell_size(text, width - 1 - cell_len(end))}…{end}"


class Canvas:
    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self.cells = [[_BLANK] * width for _ in range(height)]

    def write(self, x: int, y: int, text: str, pen: str) -> int:
        """Writes text, cut off at the canvas's edge, and returns the column after it."""
        cells = [(character, pen) for character in _cells(text)]
        if 0 <= y < self.height and 0 <= x < self.width:
            fitting = cells[: self.width - x]
            self.cells[y][x : x + len(fitting)] = fitting
        return x + len(cells)

    def draw_border(self) -> None:
        rule, last = "─" * (self.width - 2), self.height - 1
        self.write(0, 0, f"╭{rule}╮", "border")
        self.write(0, last, f"╰{rule}╯", "border")
        for cells in self.cells[1:last]:
            cells[0] = cells[-1] = ("│", "border")

    def is_blank(self, x: int, y: int, length: int = 1) -> bool:
        inside = 0 <= y < self.height and 0 <= x <= self.width - length
        return inside and all(cell is _BLANK for cell in self.cells[y][x : x + length])

    def write_behind(self, x: int, y: int, character: str, pen: str) -> None:
        if self.is_blank(x, y):
            self.cells[y][x] = (character, pen)

    def paste(self, x: int, y: int, other: "Canvas") -> None:
        for row, cells in enumerate(other.cells, y):
            self.cells[row][x : x + other.width] = cells

    def rows(self, ascii_only: bool = False) -> list[CanvasRow]:
        table = _ASCII if ascii_only else {}
        return [
            tuple(
                ("".join(map(itemgetter(0), run)).translate(table), pen)
                for pen, run in groupby(cells, itemgetter(1))
            )
            for cells in self.cells
        ]


def _cells(text: str) -> Iterator[str]:
    if text.isascii():
        yield from text
        return
    for start, end, width in split_graphemes(text)[0]:
        if width:
            yield text[start:end]
            yield from [_WIDE_TAIL] * (width - 1)
