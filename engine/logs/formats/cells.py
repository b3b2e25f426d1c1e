"""A table's column as numbers, however a spreadsheet has spelled them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import compress

import numpy as np

from tx_tui.engine.logs.source import Floats, Integers

_NO_VALUE = {"", "na", "n/a", "#n/a", "null", "none", "-"}
_GROUPING = r"[ '’\u00a0\u202f]"
# A number with a decimal point, and one with a decimal comma; either may group its thousands.
_POINT = re.compile(rf"[-+]?(?:[1-9]\d{{0,2}}(?:(?:,|{_GROUPING})\d{{3}})+|\d+)(?:\.\d+)?")
_COMMA = re.compile(rf"[-+]?(?:[1-9]\d{{0,2}}(?:(?:\.|{_GROUPING})\d{{3}})+|\d+)(?:,\d+)?")


def read_numbers(cells: Sequence[str], decimal_commas: bool) -> tuple[Integers, Floats, str]:
    """The rows that hold a number, those numbers, and the first other cell that isn't empty."""
    if not decimal_commas:
        with suppress(ValueError):
            values = np.fromiter(map(float, filter(None, cells)), float)
            return np.fromiter(compress(range(len(cells)), cells), np.int64), values, ""
    filled = {
        row: text
        for row, cell in enumerate(cells)
        if (text := cell.strip().lower()) not in _NO_VALUE
    }
    # `1,250` groups its thousands, unless another cell of the column can't be read that way.
    with_commas = (text.partition("e")[0] for text in filled.values() if "," in text)
    decimal_commas = decimal_commas or any(
        _COMMA.fullmatch(digits) and not _POINT.fullmatch(digits) for digits in with_commas
    )
    found, unread = {}, ""
    for row, text in filled.items():
        try:
            found[row] = _number(text.replace("−", "-"), decimal_commas)
        except ValueError:
            unread = unread or cells[row].strip()
    return np.array(list(found), np.int64), np.array(list(found.values()), float), unread


def _number(text: str, decimal_comma: bool) -> float:
    digits, e, exponent = text.partition("e")
    if decimal_comma and _COMMA.fullmatch(digits):
        digits = re.sub(rf"\.|{_GROUPING}", "", digits).replace(",", ".")
    elif _POINT.fullmatch(digits):
        digits = re.sub(rf",|{_GROUPING}", "", digits)
    return float(digits + e + exponent)
