"""Tables in columns under a header, as Ultralytics, fastai and skorch print them."""

import re

from tx_tui.engine.logs.formats.printed_meaning import is_telling
from tx_tui.engine.logs.formats.printed_pairs import NUMBER

_CELL = re.compile(rf"{NUMBER}(?:/\d+|[a-z%]{{1,2}})?", re.IGNORECASE)
_WIDE_GAP = re.compile(r"\s{2,}|\t|\s*[|│]\s*")
_WHOLE_SET = "all"  # Ultralytics has a row for each class under this one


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
    """Ultralytics brackets several columns: `Box(P  R  mAP50)`."""
    return cell.count("(") != cell.count(")")


def as_pairs(line: str, header: list[str]) -> str:
    """Returns a row as `name: value | name: value`, or nothing if the line is no row."""
    cells = line.replace("|", " ").replace("│", " ").strip(" :").split()
    if len(cells) != len(header) or not (_CELL.fullmatch(cells[0]) or cells[0] == _WHOLE_SET):
        return ""
    pairs = [f"{a}: {cell}" for a, cell in zip(header, cells, strict=True) if _CELL.fullmatch(cell)]
    return " | ".join(pairs) if 2 * len(pairs) > len(cells) else ""
