"""Queries about a model's data, and their answers."""

from typing import Literal

from tx_tui.engine.runs.queries.base import Answer, Part, Query
from tx_tui.engine.runs.queries.inside import Kind


class DrawExample(Query, frozen=True):
    """A validation example; each index gives another."""

    NEEDS_DATA = True

    index: int


class Example(Answer, frozen=True):
    text: str
    """A source sentence, a passage with one `[MASK]`, or a beginning."""
    truth: str


class ShowBatch(Query, frozen=True):
    """Rows of the batch that the answering step trained on."""

    NEEDS_DATA = True
    USES_HEADS = False

    rows: int = 8


MaskAction = Literal["plain", "padding", "masked", "replaced", "kept"]


class BatchToken(Part, frozen=True):
    seen: str
    truth: str
    action: MaskAction


class MaskedBatch(Answer, frozen=True):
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


class PairBatch(Answer, frozen=True):
    source_shape: tuple[int, int]
    target_shape: tuple[int, int]
    rows: list[PairRow]
    """The pairs shown, with their padding as `[PAD]`."""
    places: list[int]
    """Where in the batch each of `rows` is, from 0."""


class WindowBatch(Answer, frozen=True):
    shape: tuple[int, int]
    rows: list[list[str]]
    """The windows shown. Each has one token more than the model reads: the last one's target."""
    places: list[int]
    """Where in the batch each of `rows` is, from 0."""


class ChatToken(Part, frozen=True):
    text: str
    scored: bool


class ChatBatch(Answer, frozen=True):
    shape: tuple[int, int]
    rows: list[list[ChatToken]]
    places: list[int]
    """Where in the batch each of `rows` is, from 0."""
    tokens: int
    """The number of tokens in the whole batch, without padding."""
    scored: int


AnyBatch = MaskedBatch | PairBatch | WindowBatch | ChatBatch


class Introduce(Query, frozen=True):
    USES_HEADS = False


class ModelInfo(Answer, frozen=True, tag="Introduction"):
    """What the model can be asked, and inputs that work on it."""

    capabilities: tuple[str, ...]
    """The names of the queries that it answers."""
    text: str
    """An input for the first tab and for the attention views."""
    truth: str | None
    word: str
    words: tuple[str, ...]
    attention_kind: Kind = "encoder"
    """The kind of a head whose name gives none."""
    system_prompt: str = ""

    def answers(self, query: type[Query]) -> bool:
        return query.__name__ in self.capabilities
