"""Queries about hidden words, and their answers."""

from tx_tui.engine.runs.queries.base import Candidate, Message, Part, Unknown


class FillMask(Message, frozen=True):
    text: str
    top: int = 5
    track: tuple[str, ...] = ()
    """Words whose probability is wanted at every mask, wherever they rank."""


class Filled(Message, frozen=True):
    words: list[str]
    """The text as the model split it, with `[MASK]` for each mask."""
    masks: list[list[Candidate]]
    tracked: list[list[Candidate]]
    unknown: list[Unknown]


class Surprise(Message, frozen=True):
    """Mask each word in turn."""

    text: str


class WordSurprise(Part, frozen=True):
    word: str
    bits: float
    expected: str
    """The model's own first choice there."""
    ending: str | None = None
    """If set, `bits` are those of this last piece: the model guesses no more of a rare word."""


class Surprises(Message, frozen=True):
    words: list[WordSurprise]
    unknown: list[Unknown]
