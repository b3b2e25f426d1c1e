"""The numbers in one printed line, each with the name that stands before it."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

from tx_tui.engine.logs.roles import is_loss, role

_NUMBER = re.compile(
    r"""(?<![\w.@/+-])(?<!\d:)
    ([-+]?(?:\d+,\d+(?![,.]?\d)
            |(?:[1-9]\d{0,2}(?:,\d{3})+(?![\d])|\d+)(?:\.\d+)?|\.\d+)(?:e[-+]?\d+)?
      |[-+]?(?:nan|inf|infinity)\b)
    (?:\ ?(?:/|of\ )\ *(\d+(?:,\d{3})*))?       # 10/500
    ([a-zµ%]{1,3}(?:/[a-z]+)?)?                 # 35ms, 2.1it/s
    (?![\w/]|[.:-]\d)""",
    re.VERBOSE | re.IGNORECASE,
)
_WORD = r"[^\W\d][\w./@-]*"
_NAME = re.compile(
    rf"""(?<![\w./@-])({_WORD}(?:\ {_WORD}){{0,4}}(?:\ ?\([\w/%]+\))?)['"]?
    (\s*[:=]\s*|\s+|(?=\[))
    (?:[\['"\#]\s*|tensor\(\[?|np\.float\d+\()?$""",
    re.VERBOSE,
)
# The unit of the number before, a logger's level, or a joining word.
_BEFORE_A_NAME = re.compile(r"\A(?:(?:ms|s|sec|[MG]i?B|batches|INFO|DEBUG|and|with|at|the) )+")
_TENSOR_DETAILS = re.compile(r", (?:device='[\w:]+'|dtype=[\w.]+|grad_fn=<\w+>)")
_ONE_COMMA = re.compile(r"[-+]?\d+,\d+(?:e[-+]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9}
_LONGEST_NAME = 100


class Pair(NamedTuple):
    name: str
    """Empty for a number that has none, as in `[10/500]`."""
    value: float
    out_of: float
    """The 500 of `10/500`, or NaN."""
    sign: str
    """What stands between the name and the number."""
    is_decimal: bool
    before: str
    """Other text since the last number."""
    has_decimal_comma: bool


@lru_cache(maxsize=4096)
def _split(text: str) -> tuple[str, str, str]:
    """The text before the name, the name, and the sign."""
    if not (found := _NAME.search(text, max(len(text) - _LONGEST_NAME, 0))):
        return text, "", ""
    return text[: found.start()], _BEFORE_A_NAME.sub("", found[1]), found[2]


def _has_decimal_comma(digits: str, name: str) -> bool:
    """`1,200` counts steps or tokens, but a loss or a score is not printed in thousands."""
    if not _ONE_COMMA.fullmatch(digits):
        return False
    return not _THOUSANDS.fullmatch(digits) or is_loss(name) or role(name) in ("score", "lr")


def find_pairs(line: str) -> list[Pair]:
    pairs, end, line = [], 0, _TENSOR_DETAILS.sub("", line)
    for found in _NUMBER.finditer(line):
        digits, out_of, unit = found.groups()
        before, name, sign = _split(line[end : found.start()])
        comma = _has_decimal_comma(digits, name)
        digits = digits.replace(",", "." if comma else "")
        value = float(digits) * _MULTIPLES.get(unit, 1)
        total = float(out_of.replace(",", "")) if out_of else math.nan
        is_decimal = not digits.lstrip("+-").isdigit()
        pairs.append(Pair(name, value, total, sign, is_decimal, before, comma))
        end = found.end()
    return pairs
