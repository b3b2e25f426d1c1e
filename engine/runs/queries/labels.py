"""Queries about labels, and their answers."""

from tx_tui.engine.runs.queries.base import Answer, Part, Query


class LabelText(Query, frozen=True):
    text: str


class Label(Part, frozen=True):
    label: str
    p: float


class TaggedWord(Part, frozen=True):
    word: str
    label: str
    p: float


class Labelling(Answer, frozen=True, omit_defaults=True):
    """A classifier gives `labels`, the likeliest first. A tagger gives `words`."""

    labels: list[Label] | None = None
    words: list[TaggedWord] | None = None
    where: str | None = None
    """The citation of a text from a source. Only such a text has this and `text`."""
    text: str | None = None
    lines: tuple[str, ...] | None = None
    """A treebank's sentence as its CoNLL-U file has it."""


class ShowConfusion(Query, frozen=True):
    """Which labels are taken for which, in the validation data."""

    NEEDS_DATA = True


class Case(Part, frozen=True):
    """A word in its context, or the beginning of a text."""

    before: str
    word: str
    after: str
    p: float
    """The probability of the label that the model gave."""
    where: str


class Cell(Part, frozen=True):
    truth: int
    guess: int
    count: int
    cases: list[Case]
    """Some of the cell's cases, the surest first."""


class Confusion(Answer, frozen=True):
    labels: list[str]
    """The labels, commonest first. The last may stand for all the rare ones."""
    cells: list[Cell]
    """The cells that are not empty."""


class Embed(Query, frozen=True):
    """The last layer's vector for a text, or for the first use of a word in it."""

    text: str
    word: str = ""


class Embedded(Answer, frozen=True):
    vector: list[float]
