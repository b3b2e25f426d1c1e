"""The playground's questions and their answers, as plain data."""

from typing import Literal

import msgspec


class _Message(msgspec.Struct, frozen=True, tag_field="type", tag=True):
    pass


class _Part(msgspec.Struct, frozen=True):
    pass


class Unknown(_Part, frozen=True):
    """A word that the training text lacks."""

    word: str
    suggestions: list[str]


class Candidate(_Part, frozen=True):
    token: str
    p: float


class FillMask(_Message, frozen=True):
    text: str
    top: int = 5
    track: tuple[str, ...] = ()
    """Words whose probability is wanted at every mask, wherever they rank."""


class Filled(_Message, frozen=True):
    words: list[str]
    """The text as the model split it, with `[MASK]` for each mask."""
    masks: list[list[Candidate]]
    tracked: list[list[Candidate]]
    unknown: list[Unknown]


class Surprise(_Message, frozen=True):
    """Mask each word in turn."""

    text: str


class WordSurprise(_Part, frozen=True):
    word: str
    bits: float
    expected: str
    """The model's own first choice there."""
    ending: str | None = None
    """If set, `bits` are those of this last piece: the model guesses no more of a rare word."""


class Surprises(_Message, frozen=True):
    words: list[WordSurprise]
    unknown: list[Unknown]


class Translate(_Message, frozen=True):
    text: str
    beam: int = 1
    reference: str | None = None


class Hypothesis(_Part, frozen=True):
    text: str
    score: float
    """Log probability with the length penalty applied."""
    words: list[Candidate]
    """`text` split at spaces, each word with the model's confidence in it."""
    finished: bool = True
    """False if the length limit came before the model ended the sentence."""


class Translated(_Message, frozen=True):
    hypotheses: list[Hypothesis]
    """Best first."""
    chrf: float | None
    unknown: list[Unknown]
    note: str = ""
    """How the text was read, if not simply as typed."""


class Attend(_Message, frozen=True):
    text: str


class AttentionMap(_Part, frozen=True):
    """Layers and heads count from 0. A `cross` row is named for the token that it writes."""

    kind: Literal["encoder", "decoder", "cross"]
    layer: int
    head: int
    rows: list[str]
    columns: list[str]
    weights: list[list[float]]


class Attended(_Message, frozen=True):
    maps: list[AttentionMap]


class Neighbors(_Message, frozen=True):
    text: str
    """A word, or an analogy such as `a - b + c`."""
    top: int = 10


class Neighbor(_Part, frozen=True):
    token: str
    similarity: float
    count: int | None
    """How often the training text has it; unknown for a pretrained model."""


class Neighborhood(_Message, frozen=True):
    neighbors: list[Neighbor]
    vector: list[float]
    pieces: list[str]
    """The tokens whose vectors made `vector`."""
    unknown: list[Unknown]


class Pca(_Message, frozen=True):
    words: tuple[str, ...]
    """A single word stands for its neighbourhood."""
    previous: tuple["Point", ...] = ()
    """An earlier answer's points: the new axes are oriented to match them."""


class ContextPca(_Message, frozen=True):
    """The encoder's vectors for one word in several sentences; a point's token is its context."""

    word: str
    sentences: tuple[str, ...] = ()
    """If empty, they are drawn from the corpus."""
    previous: tuple["Point", ...] = ()


class Point(_Part, frozen=True):
    token: str
    x: float
    y: float


class Projection(_Message, frozen=True):
    points: list[Point]
    explained: tuple[float, float]
    unknown: list[Unknown]


class DrawExample(_Message, frozen=True):
    """A validation example; each index gives another."""

    index: int


class Example(_Message, frozen=True):
    text: str
    """A source sentence, or a passage with one `[MASK]`."""
    truth: str


class ShowBatch(_Message, frozen=True):
    """Rows of the batch that the answering step trained on."""

    rows: int = 8


MaskAction = Literal["plain", "padding", "masked", "replaced", "kept"]


class BatchToken(_Part, frozen=True):
    seen: str
    truth: str
    action: MaskAction


class MaskedBatch(_Message, frozen=True):
    shape: tuple[int, int]
    rows: list[list[BatchToken]]
    actions: dict[MaskAction, int]
    """Counts over the whole batch."""
    places: list[int]
    """Where in the batch each of `rows` is, from 0."""


class PairRow(_Part, frozen=True):
    source: list[str]
    decoder_input: list[str]
    target: list[str]


class PairBatch(_Message, frozen=True):
    source_shape: tuple[int, int]
    target_shape: tuple[int, int]
    rows: list[PairRow]
    """Padding is there as `[PAD]`."""
    places: list[int]
    """Where in the batch each of `rows` is, from 0."""


class Describe(_Message, frozen=True):
    pass


class Layer(_Part, frozen=True):
    name: str
    kind: str
    depth: int
    parameters: int
    shape: tuple[int, ...] | None
    """Of its output in one forward pass."""
    shared: bool = False
    """Its weights are tied to a layer above, and counted there."""


class Description(_Message, frozen=True):
    parameters: int
    input_shape: tuple[int, ...]
    layers: list[Layer]


class Introduce(_Message, frozen=True):
    pass


class ModelInfo(_Message, frozen=True, tag="Introduction"):
    """What the model can be asked, and inputs that work on it."""

    capabilities: tuple[str, ...]
    """The names of the queries that it answers."""
    text: str
    """For fill-mask or translate, and attention."""
    truth: str | None
    word: str
    words: tuple[str, ...]


class Refusal(_Message, frozen=True):
    """The question can't be answered; `reason` says why, and what to do, in one line."""

    reason: str


Query = (
    FillMask
    | Surprise
    | Translate
    | Attend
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
    | Translated
    | Attended
    | Neighborhood
    | Projection
    | Example
    | MaskedBatch
    | PairBatch
    | Description
    | ModelInfo
    | Refusal
)


class Question(_Part, frozen=True):
    slot: str
    """A name of letters, digits and dashes. Only a slot's newest question is answered."""
    query: Query
    step: int | None = None
    """A kept checkpoint; None is the live model, or the best checkpoint if there is none."""


class Reply(_Part, frozen=True):
    question: Question
    answer: Answer
    step: int | None
    """The step of the model that answered; None for a pretrained model."""
