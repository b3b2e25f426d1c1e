"""Which letters of a text are its editor's, and which words are broken off.

A text's `signs` have one sign for each letter in turn, and letters past their end are written. So
they still fit when the spaces, punctuation, case or accents have changed.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

import regex

from tx_tui.corpora.records import GAP

# Where brackets nest, the later of these holds.
WRITTEN, EXPANDED, ADDED, LOST = SIGNS = " ", "(", "<", "["
BROKEN = "-"  # written, but it touches a gap

_CLOSERS = {EXPANDED: ")", ADDED: ">", LOST: "]"}
_LETTERS = r"\p{LC}\p{Lo}\p{Nl}\p{No}"
_ASCII = re.compile("[\0-\x7f]+")
_ASCII_OTHERS = bytes(code for code in range(128) if not chr(code).isalpha())
_OTHERS = regex.compile(f"[^{_LETTERS}]+")
_LETTER_OR_GAP = regex.compile(rf"[{_LETTERS}]\p{{M}}*|{GAP}")
_BESIDE_GAP = regex.compile(rf"([{_LETTERS}](?=\p{{M}}*{GAP})|(?<={GAP})[{_LETTERS}])")


def letter_count(text: str) -> int:
    """Counts ASCII letters apart, which is several times faster."""
    count = len(text.encode("ascii", "ignore").translate(None, _ASCII_OTHERS))
    return count if text.isascii() else count + len(_OTHERS.sub("", _ASCII.sub("", text)))


def strongest(signs: Iterable[str]) -> str:
    return max(signs, key=SIGNS.index, default=WRITTEN)


def is_attested(signs: str) -> bool:
    """Whether the source has these words whole, or abbreviated."""
    return not signs.strip(WRITTEN + EXPANDED)


def cut(signs: str, parts: Iterable[str]) -> Iterator[str]:
    """Yields the signs of each part of a text. The parts must hold all its letters, in order."""
    stop = 0
    for part in parts:
        start, stop = stop, stop + (letter_count(part) if stop < len(signs) else 0)
        yield signs[start:stop].rstrip()


def joined(parts: Iterable[tuple[str, str]]) -> str:
    """Returns the signs of a text, from each of its parts with its own. Spare signs are dropped."""
    parts = list(parts)
    while parts and not parts[-1][1].strip():
        parts.pop()
    sized = ((letter_count(part), signs) for part, signs in parts)
    return "".join(signs[:size].ljust(size) for size, signs in sized).rstrip()


def with_breaks(text: str, signs: str) -> str:
    """Adds the sign of each letter that touches a gap, as its word may have gone on."""
    parts = _BESIDE_GAP.split(text) if GAP in text else []
    marked = (own or BROKEN * (at % 2) for at, own in enumerate(cut(signs, parts)))
    return joined(zip(parts, marked, strict=True)) or signs


def bracketed(text: str, signs: str) -> list[str]:
    """Returns each character of a text, with the editor's bracket that opens or closes at it."""
    characters, ahead = list(text), iter(signs)
    found = _LETTER_OR_GAP.finditer(text) if signs else ()
    for sign, run in groupby(
        found, lambda each: WRITTEN if each[0] == GAP else next(ahead, WRITTEN)
    ):
        if sign in _CLOSERS:
            letters = list(run)
            characters[letters[0].start()] = sign + characters[letters[0].start()]
            characters[letters[-1].end() - 1] += _CLOSERS[sign]
    return characters
