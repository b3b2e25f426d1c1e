"""Queries to a library of texts, and their answers."""

from tx_tui.engine.runs.queries.base import Answer, Part, Query


class Studied(Part, frozen=True):
    """The work under study, which is no evidence for itself: a typed text, or a source."""

    text: str = ""
    source: str = ""


class Find(Query, frozen=True):
    USES_HEADS = False

    text: str
    top: int = 20
    library: str = ""
    """The source to search. Without one, it is the training text."""
    studied: Studied | None = None
    near: str = ""
    """If given, the uses of `text` that share most with these words come first."""

    @property
    def passage(self) -> str:
        return ""  # the model has no part in a search

    @property
    def takes_minutes(self) -> bool:
        return bool(self.library or (self.studied and self.studied.source))


class Parallel(Part, frozen=True):
    where: str
    text: str
    exact: bool
    attested: bool = True
    """Whether the words that match are whole, with no letter that an editor supplied."""

    @property
    def mark(self) -> str:
        """~ for a similar passage, and ? for an occurrence that is restored or broken."""
        return "~" if not self.exact else "" if self.attested else "?"


class Found(Answer, frozen=True):
    total: int
    """The number of exact matches."""
    passages: list[Parallel]
    marks: list[list[tuple[int, int]]]
    """For each passage, the spans of the words that match."""
    library: str
    left_out: list[str]
    """The works that don't count, as they are the one under study."""
    unattested: int = 0
    """How many of the exact matches are restored or broken."""
