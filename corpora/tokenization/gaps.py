"""Gaps as editors print them, by the Leiden conventions."""

import regex

from tx_tui.corpora.tokenization.words import TYPED_MASK, UNSPACED

_LETTER = rf"(?:(?!{UNSPACED})[\p{{L}}\p{{M}}])"  # in other scripts, each is a word
_DOTS = r"\[ ?(?:[.…] ?)+\]"  # one for each letter
_DASHES = r"\[ ?(?:[-‐-―−] ?)+\]"  # any number of them
LOST = regex.compile(f"{_DOTS}|{_DASHES}")
_LEFT = rf"(?:{_LETTER}|(?!{TYPED_MASK.pattern})\[{_LETTER}++\])*+"  # or supplied: [sc]ri[..]s
GAPS = regex.compile(rf"{TYPED_MASK.pattern}|(?<!{_LETTER}){_LEFT}(?:(?:{LOST.pattern}){_LEFT})+")


def lost_letters(lost: str) -> int | None:
    """Of a match of `LOST`. A word processor turns three dots into one sign."""
    return lost.count(".") + 3 * lost.count("…") or None
