"""Queries about a model's layers and what passes through them, and their answers."""

from typing import Literal

from tx_tui.engine.runs.queries.base import Answer, Candidate, Part, Query, Unknown

Kind = Literal["encoder", "decoder", "cross"]
PATTERNS = ("previous token", "next token", "diagonal", "induction")
RECOGNISED = 0.35  # an untrained head scores about 0.1 or less


class Head(Part, frozen=True, order=True):
    """One attention head. Layers and heads count from 0."""

    kind: Kind
    layer: int
    head: int

    def name(self, with_kind: bool) -> str:
        """Names the head as people write it, counting from 1: `2.1` or `encoder.2.1`."""
        return f"{self.kind}." * with_kind + f"{self.layer + 1}.{self.head + 1}"


class Attend(Query, frozen=True):
    text: str


class AttentionMap(Part, frozen=True):
    """One head's weights.

    Layers and heads count from 0; a `cross` row is named for what it writes.
    """

    kind: Kind
    layer: int
    head: int
    rows: list[str]
    columns: list[str]
    weights: list[list[float]]


class Attended(Answer, frozen=True):
    maps: list[AttentionMap]


class ScoreHeads(Query, frozen=True):
    """Score how much each head follows each pattern. It takes no text."""


class HeadScores(Part, frozen=True):
    head: Head
    scores: dict[str, float]
    """The score for each pattern: 0 for no more than even attention, and 1 for all of it."""

    @property
    def pattern(self) -> str:
        """The pattern that the head follows most, or an empty string if it follows none."""
        best = max(self.scores, key=self.scores.__getitem__)
        return best if self.scores[best] >= RECOGNISED else ""


class ScoredHeads(Answer, frozen=True):
    heads: list[HeadScores]


class RankHeads(Query, frozen=True):
    """The loss without each head in turn, from head number `start` on."""

    text: str
    """The text for a model without validation data, whose loss is that of its own answer."""
    start: int = 0
    seconds: float = 0.0
    """If above 0, the answer comes after about so long, with as many heads as there are."""


class HeadImportance(Part, frozen=True):
    head: Head
    rise: float
    """How much the loss rises when the head is off."""


class RankedHeads(Answer, frozen=True):
    loss: float
    """The loss with all the heads on."""
    on_validation: bool
    heads: list[HeadImportance]
    total: int


class Lens(Query, frozen=True):
    text: str
    top: int = 5
    place: int = 0
    """Which mask, or which token of the translation; for a GPT, how many tokens to leave unread."""


class Lensed(Answer, frozen=True):
    layers: list[list[Candidate]]
    final: list[float]
    """In each layer, the probability of the last layer's first choice."""
    tokens: list[str]
    at: int
    """Which of `tokens` is being guessed; one past them for a GPT's next token."""
    unknown: list[Unknown]


class StepThrough(Query, frozen=True):
    text: str
    head: Head | None = None
    """The head to follow. None means the first."""
    columns: int = 0
    """The most numbers of a vector that are wanted. 0 means all."""


class Stage(Part, frozen=True):
    name: str
    does: str
    shape: tuple[int, ...]
    """The tensor's shape for one sentence and one head.

    It is empty if the model has no such tensor.
    """
    rows: list[str]
    columns: list[str]
    """The columns' labels. There are none where they are just a vector's numbers."""
    values: list[list[float | None]]
    """The numbers, with None for −∞."""


class Stages(Answer, frozen=True):
    head: Head
    stages: list[Stage]
    heads: list[Head]
    """All the heads that the model has."""


class Describe(Query, frozen=True):
    USES_HEADS = False


class Layer(Part, frozen=True):
    name: str
    kind: str
    depth: int
    parameters: int
    shape: tuple[int, ...] | None
    """The shape of its output in one forward pass."""
    shared: bool = False
    """Whether its weights are tied to a layer above, and counted there."""


class Description(Answer, frozen=True):
    parameters: int
    input_shape: tuple[int, ...]
    layers: list[Layer]
