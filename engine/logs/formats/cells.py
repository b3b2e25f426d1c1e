"""A table's column as numbers. A point or a comma is a decimal mark, and groups nothing."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import compress

import numpy as np

from tx_tui.engine.logs.source import Floats, Integers

_NO_VALUE = {"", "na", "n/a", "#n/a", "null", "none", "-"}
_MAYBE_THOUSANDS = re.compile(r"\s*-?[1-9]\d{0,2}[.,]\d{3}\s*")
_DURATION = re.compile(r"(?:(\d{1,5}) days?, )?(\d{1,5}):(\d\d):(\d\d(?:\.\d+)?)")


def read_numbers(cells: Sequence[str]) -> tuple[Integers, Floats, str]:
    """The rows that hold a number, those numbers, and the first other cell that isn't empty."""
    with suppress(ValueError):
        values = np.fromiter(map(float, filter(None, cells)), float)
        return np.fromiter(compress(range(len(cells)), cells), np.int64), values, ""
    found, unread = {}, ""
    for row, cell in enumerate(cells):
        if (text := cell.strip()).lower() not in _NO_VALUE:
            try:
                found[row] = float(text.replace(",", ".").replace("−", "-"))
            except ValueError:
                unread = unread or text
    return np.array(list(found), np.int64), np.array(list(found.values()), float), unread


def read_seconds(cell: str) -> float:
    """Reads a number, `1:02:03` or an ISO date as seconds. Anything else is NaN."""
    text = cell.strip()
    with suppress(ValueError):
        return float(text.replace(",", "."))
    if duration := _DURATION.fullmatch(text):
        days, hours, minutes, seconds = map(float, duration.groups("0"))
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return math.nan


def may_be_thousands(cell: str) -> bool:
    return _MAYBE_THOUSANDS.fullmatch(cell) is not None
