"""Queries to a model that writes, and their answers."""

from tx_tui.engine.runs.queries.base import Answer, Part, Query, Unknown


class Generate(Query, frozen=True):
    """Go on from `text`. Asked in parts, a model writes what it would have written at once."""

    text: str
    tokens: int
    temperature: float
    """How much chance the draw has. 0 always takes the likeliest token."""
    top_k: int
    """How many of the likeliest tokens may be drawn. 0 allows all."""
    seed: int
    written: tuple[int, ...] = ()
    """The ids that follow `text` already."""
    seconds: float = 0.0
    """If above 0, the answer comes after about so long, with as many tokens as there are."""
    choices: int = 0
    """How many of the likeliest tokens to list at each place."""


class Choice(Part, frozen=True):
    id: int
    text: str
    p: float
    """The model's own probability."""
    chance: float
    """The probability of being drawn, after temperature and top-k."""


class WrittenToken(Part, frozen=True):
    drawn: Choice
    likeliest: list[Choice]


class Generated(Answer, frozen=True):
    tokens: list[WrittenToken]
    ended: bool
    """Whether the model wrote its token for the end of a text."""
    seconds: float
    unknown: list[Unknown]
    is_opaque: bool = False
    """Whether a script's own function wrote it, with no temperature and no probabilities."""

    @property
    def text(self) -> str:
        return "".join(token.drawn.text for token in self.tokens)
