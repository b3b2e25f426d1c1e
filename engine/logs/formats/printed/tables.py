"""Printed tables: columns under a header, or a box with a name and its value in each row."""

import re

from tx_tui.engine.logs.formats.printed.meaning import is_telling
from tx_tui.engine.logs.formats.printed.pairs import NUMBER

_CELL = re.compile(rf"{NUMBER}(?:/\d+|[a-z%]{{1,2}})?", re.IGNORECASE)
_WIDE_GAP = re.compile(r"\s{2,}|\t|\s*[|│]\s*")
_WHOLE_SET = "all"  # Ultralytics has a row for each class under this one
_MOST_BOX_ROWS = 200
BOX_ROW = re.compile(r"\| +([\w/.@-]+) *\| +([^\s|]*) *\| *")


def header_of(line: str) -> list[str]:
    """Returns the names of the columns, or nothing if the line is no header."""
    if "  " not in line and "\t" not in line:
        return []
    cells = _WIDE_GAP.split(line.strip(" \t|│:"))
    if len(cells) < 2 or any(cell.count(" ") > 2 or ":" in cell for cell in cells):
        return []
    names = [
        cell.rpartition("(")[2].rstrip(")") if _is_unbalanced(cell) else cell for cell in cells
    ]
    return names if any(map(is_telling, names)) and not any(map(_CELL.fullmatch, names)) else []


def _is_unbalanced(cell: str) -> bool:
    """Whether a cell has an unmatched bracket. Ultralytics brackets columns: `Box(P R mAP50)`."""
    return cell.count("(") != cell.count(")")


def as_pairs(line: str, header: list[str]) -> str:
    """Returns a row as `name: value | name: value`, or nothing if the line is no row."""
    cells = line.replace("|", " ").replace("│", " ").strip(" :").split()
    if len(cells) != len(header) or not (_CELL.fullmatch(cells[0]) or cells[0] == _WHOLE_SET):
        return ""
    pairs = [f"{a}: {cell}" for a, cell in zip(header, cells, strict=True) if _CELL.fullmatch(cell)]
    if 2 * len(pairs) <= len(cells):
        return ""
    return "val | " * (cells[0] == _WHOLE_SET) + " | ".join(pairs)


class Box:
    """Gathers the rows between two lines of dashes, as Stable-Baselines3 prints them."""

    def __init__(self) -> None:
        self._pairs: list[str] = []
        self._section = ""

    def add(self, name: str, value: str) -> None:
        if not value:
            self._section = name if name.endswith("/") else ""
        elif len(self._pairs) < _MOST_BOX_ROWS:
            self._pairs.append(f"{self._section}{name}: {value}")

    def close(self) -> str:
        """Returns all rows as one line."""
        line, self._pairs, self._section = " | ".join(self._pairs), [], ""
        return line
