"""Project Gutenberg's books, without the header and the licence around them."""

import re
from collections.abc import Sequence

from tx_tui.corpora.readers.base import File

_NAME = r"(?:(?:the|this) )?(?:copyrighted )?project gutenberg"
_START = re.compile(rf"\*\*\* ?start of {_NAME}", re.I)
_OLD_START = re.compile(r"\*end[* ]+the small print", re.I)  # until 2002 the licence came first
_END = re.compile(rf"\*\*\* ?end of {_NAME}|^[\s*]*end of {_NAME}", re.I)
_CREDIT = re.compile(
    r"\s*(produced by|transcribed (by|from)|(this )?e-?(text|book) (was )?(prepared|produced))",
    re.I,
)
_NAMED = re.compile(rb"Gutenberg|GUTENBERG|G\x00[uU]\x00[tT]\x00")
_MOST_CREDIT_LINES = 8


def book(texts: Sequence[str], file: File, unit: str) -> Sequence[int]:
    """The positions of the lines or paragraphs to keep: all, in any other file.

    Several books may have been joined into one file.
    """
    if not _NAMED.search(file.content):
        return range(len(texts))
    starts, ends, old = (
        {n for n, text in enumerate(texts) if mark.search(text)}
        for mark in (_START, _END, _OLD_START)
    )
    if not starts:  # some put the small print last
        starts = {n for n in old if n < max(ends, default=0.9 * len(texts))}
    kept, n = [], 0
    is_inside = not starts or min(ends, default=len(texts)) < min(starts)
    while n < len(texts):
        if n in starts:
            is_inside, n = True, _after_start(texts, n)
            continue
        is_inside = is_inside and n not in ends
        if is_inside:
            kept.append(n)
        n += 1
    dropped = sum(bool(text.strip()) for text in texts) - sum(bool(texts[n].strip()) for n in kept)
    file.drop(f"{unit} of Project Gutenberg's header and licence", dropped)
    return kept


def _after_start(texts: Sequence[str], start: int) -> int:
    """Finds the start of a book's text, after the mark, its title and the credit."""
    n = start + 1
    if texts[start].count("***") == 1 and "".join(texts[n : n + 1]).rstrip().endswith("***"):
        n += 1
    while n < len(texts) and not texts[n].strip():
        n += 1
    if n < len(texts) and _CREDIT.match(texts[n]):
        credit = [text.strip() for text in texts[n : n + _MOST_CREDIT_LINES]]
        n += credit.index("") if "" in credit else 1
    return n
