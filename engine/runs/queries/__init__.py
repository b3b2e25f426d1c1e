"""The playground's questions and their answers, as plain data."""

# mypy: implicit-reexport
# ruff: noqa: F403, F405

from tx_tui.engine.runs.queries.base import *
from tx_tui.engine.runs.queries.embeddings import *
from tx_tui.engine.runs.queries.examples import *
from tx_tui.engine.runs.queries.generation import *
from tx_tui.engine.runs.queries.inside import *
from tx_tui.engine.runs.queries.masks import *
from tx_tui.engine.runs.queries.translation import *


class Without(Message, frozen=True):
    """Any query, put to the model with these heads off."""

    heads: tuple[Head, ...]
    query: "Query"


Query = (
    FillMask
    | Surprise
    | Restore
    | Scan
    | Tokenize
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
    | Tokenized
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
