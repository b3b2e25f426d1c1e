"""Queries about word vectors, and their answers."""

from tx_tui.engine.runs.queries.base import Answer, Part, Query, Unknown


class Neighbors(Query, frozen=True):
    USES_HEADS = False

    text: str
    """A word, or an analogy such as `a - b + c`."""
    top: int = 10

    @property
    def passage(self) -> str:
        return ""  # the signs of a sum are no text


class Neighbor(Part, frozen=True):
    token: str
    similarity: float
    count: int | None
    """How often the training text has it; unknown for a pretrained model."""


class Neighborhood(Answer, frozen=True):
    neighbors: list[Neighbor]
    vector: list[float]
    pieces: list[str]
    """The tokens whose vectors made `vector`."""
    unknown: list[Unknown]


class Pca(Query, frozen=True):
    USES_HEADS = False

    words: tuple[str, ...]
    """A single word stands for its neighbourhood."""
    previous: tuple["Point", ...] = ()
    """An earlier answer's points: the new axes are oriented to match them."""


class ContextPca(Query, frozen=True):
    """The encoder's vectors for one word in several sentences; a point's token is its context."""

    word: str
    sentences: tuple[str, ...] = ()
    """The sentences to use. If there are none, they are drawn from the corpus."""
    previous: tuple["Point", ...] = ()


class Point(Part, frozen=True):
    token: str
    x: float
    y: float


class Projection(Answer, frozen=True):
    points: list[Point]
    explained: tuple[float, float]
    unknown: list[Unknown]
    places: list[str] = []  # noqa: RUF012
    """Where each point's passage stands, if the contexts are from the corpus."""
