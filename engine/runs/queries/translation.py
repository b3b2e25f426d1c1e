"""The query for a translation, and its answer."""

from tx_tui.engine.runs.queries.base import Answer, Candidate, Part, Query, Unknown


class Translate(Query, frozen=True):
    text: str
    beam: int = 1
    reference: str | None = None


class Hypothesis(Part, frozen=True):
    text: str
    score: float
    """Log probability with the length penalty applied."""
    words: list[Candidate]
    """`text` split at spaces, each word with the model's confidence in it."""
    finished: bool = True
    """Whether the model ended the sentence before the length limit."""


class Translated(Answer, frozen=True):
    hypotheses: list[Hypothesis]
    """The translations, best first."""
    chrf: float | None
    unknown: list[Unknown]
    note: str = ""
    """How the text was read, if not simply as typed."""
