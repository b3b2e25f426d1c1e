"""Queries about a model's data, and their answers."""

from typing import Literal

from tx_tui.engine.runs.queries.base import Message, Part


class DrawExample(Message, frozen=True):
    """A validation example; each index gives another."""

    index: int


class Example(Message, frozen=True):
    text: str
    """A source sentence, a passage with one `[MASK]`, or a beginning."""
    truth: str


class ShowBatch(Message, frozen=True):
    """Rows of the batch that the answering step trained on."""

    rows: int = 8


MaskAction = Literal["plain", "padding", "masked", "replaced", "kept"]


class BatchToken(Part, frozen=True):
    seen: str
    truth: str
    action: MaskAction


class MaskedBatch(Message, frozen=True):
    shape: tuple[int, int]
    rows: list[list[BatchToken]]
    actions: dict[MaskAction, int]
    """Counts over the whole batch."""
    places: list[int]
    """Where in the batch each of `rows` is, from 0."""


class PairRow(Part, frozen=True):
    source: list[str]
    decoder_input: list[str]
    target: list[str]


class PairBatch(Message, frozen=True):
    source_shape: tuple[int, int]
    target_shape: tuple[int, int]
    rows: list[PairRow]
    """Padding is there as `[PAD]`."""
    places: list[int]
    """Where in the batch each of `rows` is, from 0."""


class WindowBatch(Message, frozen=True):
    shape: tuple[int, int]
    rows: list[list[str]]
    """Each has one token more than the model reads: the last one's target."""
    places: list[int]
    """Where in the batch each of `rows` is, from 0."""


AnyBatch = MaskedBatch | PairBatch | WindowBatch


class Introduce(Message, frozen=True):
    pass


class ModelInfo(Message, frozen=True, tag="Introduction"):
    """What the model can be asked, and inputs that work on it."""

    capabilities: tuple[str, ...]
    """The names of the queries that it answers."""
    text: str
    """For the first tab, and attention."""
    truth: str | None
    word: str
    words: tuple[str, ...]
