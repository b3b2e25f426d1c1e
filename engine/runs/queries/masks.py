"""Queries about hidden words, and their answers."""

from tx_tui.engine.runs.queries.base import Answer, Candidate, Part, Query, Unknown


class FillMask(Query, frozen=True):
    text: str
    top: int = 5
    track: tuple[str, ...] = ()
    """Words whose probability is wanted at every mask, wherever they rank."""


class Filled(Answer, frozen=True):
    words: list[str]
    """The text as the model split it, with `[MASK]` for each mask."""
    masks: list[list[Candidate]]
    tracked: list[list[Candidate]]
    unknown: list[Unknown]


class Surprise(Query, frozen=True):
    """Mask each word in turn."""

    text: str


class WordSurprise(Part, frozen=True):
    word: str
    bits: float
    expected: str
    """The model's own first choice there."""
    ending: str | None = None
    """If set, `bits` are those of this last piece: the model guesses no more of a rare word."""


class Surprises(Answer, frozen=True):
    words: list[WordSurprise]
    unknown: list[Unknown]


class Restore(Query, frozen=True):
    """Fill the gaps of a text in Leiden, such as `scri[..]s` and `[---]`, and each `[MASK]`."""

    text: str
    top: int = 5
    library: str = ""
    """The source that gives evidence. Without one, it is the training text."""

    @property
    def takes_minutes(self) -> bool:
        return bool(self.library)


class Restoration(Part, frozen=True):
    text: str
    """The whole word, or words."""
    p: float


class Gap(Part, frozen=True):
    before: str
    """The text since the gap before."""
    typed: str
    candidates: list[Restoration]
    """The words that fit, best first, given the best of the other gaps."""
    counts: list[int | None]
    """How often the library or else the training text has each, if there is either."""
    written: list[str]
    """Each candidate as it would stand in place of `typed`, with what is supplied in brackets."""


class Restored(Answer, frozen=True):
    gaps: list[Gap]
    after: str
    unknown: list[Unknown]
    studied: str = ""
    """The text whose copies were looked for in the library."""
    library: str = ""
    left_out: list[str] = []  # noqa: RUF012
    """The library's works that don't count, as they are the one under study."""

    @property
    def edition(self) -> str:
        """The text with each gap's first choice in its brackets."""
        parts = (gap.before + next(iter(gap.written), gap.typed) for gap in self.gaps)
        return "".join(parts) + self.after


class Token(Part, frozen=True):
    token: str
    id: int


class Tokenize(Query, frozen=True):
    text: str


class Tokenized(Answer, frozen=True):
    tokens: list[Token]
