"""The playground's questions and their answers, as plain data."""

# mypy: implicit-reexport
# ruff: noqa: F401

from tx_tui.engine.runs.queries.base import Candidate, Message, Part, Refusal, Unknown
from tx_tui.engine.runs.queries.embeddings import (
    ContextPca,
    Neighbor,
    Neighborhood,
    Neighbors,
    Pca,
    Point,
    Projection,
)
from tx_tui.engine.runs.queries.examples import (
    AnyBatch,
    BatchToken,
    DrawExample,
    Example,
    Introduce,
    MaskAction,
    MaskedBatch,
    ModelInfo,
    PairBatch,
    PairRow,
    ShowBatch,
    WindowBatch,
)
from tx_tui.engine.runs.queries.generation import Choice, Generate, Generated, WrittenToken
from tx_tui.engine.runs.queries.inside import (
    Attend,
    Attended,
    AttentionMap,
    Describe,
    Description,
    Head,
    HeadScores,
    HeadWorth,
    Layer,
    Lens,
    Lensed,
    RankedHeads,
    RankHeads,
    ScoredHeads,
    ScoreHeads,
    Stage,
    Stages,
    StepThrough,
)
from tx_tui.engine.runs.queries.masks import (
    Filled,
    FillMask,
    Flag,
    FlaggedPassage,
    Gap,
    Restoration,
    Restore,
    Restored,
    Scan,
    Scanned,
    Surprise,
    Surprises,
    Token,
    WordSurprise,
)
from tx_tui.engine.runs.queries.translation import Hypothesis, Translate, Translated


class Without(Message, frozen=True):
    """Any query, put to the model with these heads off."""

    heads: tuple[Head, ...]
    query: "Query"


Query = (
    FillMask
    | Surprise
    | Restore
    | Scan
    | Translate
    | Generate
    | Attend
    | StepThrough
    | Lens
    | ScoreHeads
    | RankHeads
    | Without
    | Neighbors
    | Pca
    | ContextPca
    | DrawExample
    | ShowBatch
    | Describe
    | Introduce
)
Answer = (
    Filled
    | Surprises
    | Restored
    | Scanned
    | Translated
    | Generated
    | Attended
    | Stages
    | Lensed
    | ScoredHeads
    | RankedHeads
    | Neighborhood
    | Projection
    | Example
    | MaskedBatch
    | PairBatch
    | WindowBatch
    | Description
    | ModelInfo
    | Refusal
)


class Question(Part, frozen=True):
    slot: str
    """A name of letters, digits and dashes. Only a slot's newest question is answered."""
    query: Query
    step: int | None = None
    """A kept checkpoint; None is the live model, or the best checkpoint if there is none."""


class Reply(Part, frozen=True):
    question: Question
    answer: Answer
    step: int | None
    """The step of the model that answered; None for a pretrained model."""
    warning: str = ""
    """Why that is not the model that was meant, if it is not."""
