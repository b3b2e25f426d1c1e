"""The numbers in one printed line, each with the name that stands before it."""

import re
from functools import lru_cache
from typing import NamedTuple

from tx_tui.engine.logs.roles import is_loss, role

NUMBER = (
    r"(?:[-+]?(?:\d+,\d+(?![,.]?\d)|(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)"
    r"(?:e[-+]?\d+)?|[-+]?(?:nan|inf|infinity)\b)"
)
_UNSPACED = "\u3040-\u9fff\uac00-\ud7af"  # Chinese, Japanese and Korean words touch their numbers
_NUMBER = re.compile(
    rf"""(?=[-+.\dni])(?<![^\W{_UNSPACED}])(?<![.@/+-])
    (?:(?<!\d:)|(?:(?<=[a-z@_-]\d:)|(?<=[a-z@_]\d\d:))(?=-?\d+\.\d))  # `f1:0.5` is no time of day
    (?!(?<=\bof\ )[ni]|(?<=\bno\ )[ni]|(?<=\bor\ )[ni])  # `number of nan iterations`
    ({NUMBER})
    (?:\ ?(?:/|of\ )\ *(\d+(?:,\d{{3}})*))?              # 10/500
    ([a-zµ%]{{1,3}}(?:/[a-z]+)?)?                        # 35ms, 2.1it/s
    (?![^\W{_UNSPACED}]|/|[.:-]\d)""",
    re.VERBOSE | re.IGNORECASE,
)
_LETTER = r"\w./@\u0300-\u036f\u0900-\u0e7f-"  # with the vowel signs that `\w` lacks
_WORD = rf"[^\W\d][{_LETTER}]*(?:'s(?=\ ))?"
_NAME = re.compile(
    rf"""(?<![{_LETTER}])({_WORD}(?:\ {_WORD}){{0,4}}(?:\ ?\([\w/%\ ]+\))?)['"]?
    (\s*[:=\uff1a]\s*|\s+|(?=\[)|(?<=[{_UNSPACED}]))
    (?:[\['"\#]\s*|(?:tensor|[aA]rray|tf\.Tensor)\(\[?|np\.float\d+\()?$""",
    re.VERBOSE,
)
# The unit of the number before, a logger's level, or a joining word.
_BEFORE_A_NAME = re.compile(
    r"\A(?:(?:ms|s|sec|[MG]i?B|batches|\w+/s|INFO|DEBUG|and|with|at|the) )+"
)
_AFTER_A_NAME = re.compile(r" (?:is|was|of)\Z")
_IGNORED = re.compile(  # in a layout: the / of `a=1/b=2`, a bar, a tensor's details, times
    r"""(?<=1)/(?=[a-z_]+=)|\[[=>.]{5,}\]
    |,\ (?:device='[\w:]+'|dtype=[\w.]+|grad_fn=<\w+>|shape=\(\))
    |(?:\b1{2,4}[-/.]11(?:[-/.]1{2,4})?[\ T,_-]+|\b(?:[A-Z][a-z]{2}\ +){1,2}11?\ |\b[IWE]1111\ )
     11:11:11(?:[.,]1+)?(?:\ [AP]M|\ 1111\b)?""",
    re.VERBOSE,
)
_ONE_COMMA = re.compile(r"[-+]?\d+,\d+(?:e[-+]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_DIGITS_AS_ONES = bytes.maketrans(b"0123456789", b"1111111111")
_LONGEST_NAME = 100


class Pair(NamedTuple):
    """What surrounds a number. It is the same in all lines of one shape."""

    name: str
    """The number's name. It is empty if there is none, as in `[10/500]`."""
    sign: str
    """What stands between the name and the number."""
    before: str
    """Other text since the last number."""
    text: str
    """All text since the last number."""
    unit: str
    has_total: bool
    """Whether a total follows the number, as it does the 10 of `10/500`."""
    is_decimal: bool
    is_whole: bool


class PairSpans(NamedTuple):
    """Where the parts of a pair lie in a line."""

    name: slice
    number: slice
    total: slice


def layout_of(text: str) -> str:
    """Returns the text with every digit as 1. Lines of one layout have numbers in like places."""
    return text.encode(errors="replace").translate(_DIGITS_AS_ONES).decode()


@lru_cache(maxsize=4096)
def _find_name(text: str) -> tuple[int, int, str]:
    """Returns where the name at the end of `text` starts and ends, and its sign."""
    if not (found := _NAME.search(text, max(len(text) - _LONGEST_NAME, 0))):
        return len(text), len(text), ""
    name = _BEFORE_A_NAME.sub("", found[1])
    start = found.end(1) - len(name)
    return start, start + len(_AFTER_A_NAME.sub("", name)), found[2].strip()


def find_pairs(line: str, layout: str) -> tuple[tuple[Pair, ...], list[PairSpans], str]:
    """Returns the pairs, their places, and the text after the last of them."""
    pairs, places, end = [], [], 0
    if ":11" in layout or "=" in layout or "[>" in layout:
        layout = _IGNORED.sub(lambda found: " " * len(found[0]), layout)
    for found in _NUMBER.finditer(layout):
        digits, total, unit = found.groups("")
        text, number = layout[end : found.start()], slice(*found.span(1))
        start, stop, sign = _find_name(text)
        name = slice(end + start, end + stop)
        is_decimal = not digits.lstrip("+-").isdigit()
        if "," in digits:
            is_decimal = "." in digits or has_decimal_comma(line[number], line[name])
        is_whole = not is_decimal or line[number].endswith(".0") or "e+" in digits
        pairs.append(
            Pair(line[name], sign, text[:start], text, unit, bool(total), is_decimal, is_whole)
        )
        places.append(PairSpans(name, number, slice(*found.span(2))))
        end = found.end()
    return tuple(pairs), places, layout[end:]


def has_decimal_comma(digits: str, name: str) -> bool:
    """Whether a comma is a decimal mark. `1,200` may count steps, but no loss is in thousands."""
    if not _ONE_COMMA.fullmatch(digits):
        return False
    return not _THOUSANDS.fullmatch(digits) or is_loss(name) or role(name) in ("score", "lr")


def to_number(digits: str, name: str = "") -> float:
    if "," in digits:
        digits = digits.replace(",", "." if has_decimal_comma(digits, name) else "")
    return float(digits)
