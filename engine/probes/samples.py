"""Inputs for a panel to open with."""

from collections.abc import Sequence

from tx_tui.engine.queries import Introduction

# The course notebook's word and names.
LATIN = Introduction(
    "masked",
    "tu velim ad me [MASK] quam saepissime.",
    "scribas",
    "fero",
    (
        *("antonius", "caesar", "pompei", "galba", "catilina"),
        *("cornificius", "scipio", "lucullus", "pontius"),
    ),
)
CAPTION_WORDS = (
    "dog",
    "horse",
    "man",
    "woman",
    "boy",
    "girl",
    "red",
    "blue",
    "green",
    "two",
    "three",
)
NUMBER_WORDS = (
    "three",
    "four",
    "five",
    "thirty",
    "forty",
    "fifty",
    "thirteen",
    "fourteen",
    "hundred",
)

_COUNT = 11


def telling_words(commonest_first: Sequence[str]) -> tuple[str, ...]:
    """Common words, but not the commonest, which are articles and the like."""
    words = [word for word in commonest_first if word.isalnum()] or list(commonest_first)
    long = [word for word in words if len(word) > 3]
    words = long if len(long) >= _COUNT else words
    start = min(len(words) // 100, 30)
    return tuple(words[start : start + _COUNT]) or ("[UNK]",)
