"""How editors write that letters are lost, and how many."""

from typing import NamedTuple

import regex

DASH = r"[-‐-―−]"
# A papyrologist's dot stands under a space, and the Packard Humanities Institute's is U+2024.
_UNDER_SPACE = r"(?:[ \u00a0]{0,2}(?<![\p{L}\p{M}])\u0323)"
_DOT = rf"(?:[.․…]|{_UNDER_SPACE})"
_FILLER = rf"(?:{DASH}|{_DOT}|[+⏑⏓⏔⏕˘×])"  # the last five stand for the syllables of a verse
_RUN = rf"{_FILLER}(?: ?{_FILLER})*+"
_ABOUT = r"(?<![\p{L}\p{M}])(?:circa|ca?\.?)|±|~"
_UNIT = r"(?:letters?|litt\.?|ll\.?|(?P<lines>lines?))(?!\p{L})"
_NUMBER = (
    rf"(?:(?P<about>{_ABOUT}) ?)?(?P<least>\d{{1,3}})(?:{DASH}(?P<most>\d{{1,3}}))?(?!\d)"
    rf"(?P<about>\?)?(?: ?{_UNIT})?"
)
_UNCOUNTED = r"(?<![\p{L}\p{M}])ca?\. ?\?|[$&]"  # papyri.info's and Heidelberg's

IN_BRACKETS = rf"(?:{_RUN} ?)?(?:{_NUMBER}|{_UNCOUNTED})(?: ?{_RUN})?|{_RUN}\??"
"""Lost letters between square brackets. Its groups are for `length`."""

TRACES = (
    rf"\+{_NUMBER}\+|\++|{_UNDER_SPACE}+|[․]+|#⁷"
    r"|(?<!\.)(?:\.\.(?!\.)|\.{4,}|\.{3}(?=\p{L}))"  # three that end a word are an ellipsis
    rf"|(?:{DASH} ?)?(?:{_ABOUT}) ?(?:(?P<least>\d{{1,3}})|\?) ?{DASH}"
    rf"|{DASH}(?: ?{DASH}){{2,}}+\??|—(?: ?—)++|(?<![^\n])—|—(?=\n|$)"
    r"|(?<!\S)(?:\$(?!\d)|&\??(?= *$))"
)
"""Letters that can't be read, or are lost, with no bracket around them."""

# In the Clauss-Slaby database, [3] is a gap of any length and [6] is a lost line.
_NOT_COUNTS = ("3", "6")
_SURELY_DOTS = regex.compile(r"[.․…+\u0323 \u00a0]+|#⁷")


class Length(NamedTuple):
    """How many letters are lost. `most` is None if the edition doesn't say."""

    least: int = 0
    most: int | None = None


def length(lost: regex.Match[str]) -> Length:
    """Counts the letters in a match of `IN_BRACKETS` or `TRACES`.

    "About" allows a quarter more or less.
    """
    text = lost[0]
    if _SURELY_DOTS.fullmatch(text):
        # A word processor turns three dots into one sign.
        count = sum(map(text.count, ".․+\u0323#")) + 3 * text.count("…")
        return Length(count, count)
    if not lost["least"] or lost["lines"] or text in _NOT_COUNTS:
        return Length()
    least, most = int(lost["least"]), int(lost["most"] or lost["least"])
    if (lost["about"] or regex.search(_ABOUT, text)) and not lost["most"]:
        slack = max(1, (least + 2) // 4)
        return Length(max(1, least - slack), most + slack)
    return Length(least, most)
