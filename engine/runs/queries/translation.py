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
    """False if the length limit came before the model ended the sentence."""


class Translated(Answer, frozen=True):
    hypotheses: list[Hypothesis]
    """Best first."""
    chrf: float | None
    unknown: list[Unknown]
    note: str = ""
    """How the text was read, if not simply as typed."""
