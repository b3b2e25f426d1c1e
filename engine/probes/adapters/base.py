"""What the probes need of a model, whether it is one of ours or a pretrained one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.tokenization.tokenizer import Word
from tx_tui.engine.models.decoding import Decoded
from tx_tui.engine.probes.adapters.lexicon import Lexicon
from tx_tui.engine.runs.queries import Example, MaskedBatch, ModelInfo, PairBatch

Kind = Literal["masked", "translation"]
AttentionKind = Literal["encoder", "decoder", "cross"]
AttentionWeights = dict[AttentionKind, list[Tensor]]  # a layer's are [1, heads, queries, keys]

DIVERGED = (
    "The model's numbers are no longer finite: training diverged. "
    "Replay an earlier checkpoint, or resume with a lower learning rate."
)


def finite(tensor: Tensor) -> Tensor:
    if not tensor.isfinite().all():
        raise UserError(DIVERGED)
    return tensor


class Passage(NamedTuple):
    words: list[Word]
    at: int
    """Which of the words it is about."""


class ModelAdapter(ABC):
    """A row is the ids of one text, without whatever the model puts around them."""

    kind: ClassVar[Kind]
    module: nn.Module
    lexicon: Lexicon
    context: int
    """The most ids in a row."""

    @abstractmethod
    def embeddings(self) -> Tensor:
        """[tokens, width]"""

    @abstractmethod
    def info(self) -> ModelInfo: ...

    def example(self, index: int) -> Example:
        raise UserError("A pretrained model comes without validation data. Type a text instead.")

    def batch(self, step: int, rows: int) -> MaskedBatch | PairBatch:
        raise UserError("A pretrained model has no training batch. Open a run to see one.")

    def padded(self, rows: Sequence[Sequence[int]], padding: int) -> Tensor:
        """[rows, length], on the model's device."""
        ids = pad_sequence([torch.tensor(row, dtype=torch.long) for row in rows], True, padding)
        return ids.to(next(self.module.parameters()).device)


class MaskedLM(ModelAdapter):
    """A masked language model."""

    kind = "masked"
    mask: int
    fillers: Tensor
    """The ids that may be offered for a mask."""
    most_surprises: int
    """Each word takes a forward pass of its own."""

    @abstractmethod
    def words(self, text: str) -> list[Word]:
        """A mask is a word whose one id is `mask`."""

    @abstractmethod
    def targets(self, word: Word) -> list[int]:
        """What the model should guess if `word` is hidden: one id for each mask in its place."""

    @abstractmethod
    def passages(self, word: Word, count: int) -> list[Passage]:
        """Uses of `word`, for one who has typed none."""

    @abstractmethod
    def scores(self, rows: Sequence[Sequence[int]], places: Sequence[tuple[int, int]]) -> Tensor:
        """The logits at each (row, position): [places, tokens]."""

    @abstractmethod
    def vectors(self, rows: Sequence[Sequence[int]]) -> Tensor:
        """The last layer's output: [rows, length, width]."""

    @abstractmethod
    def read(self, row: Sequence[int]) -> tuple[list[int], AttentionWeights]:
        """One whole forward pass: all the ids that went in, and the attention among them."""


class Reading(NamedTuple):
    source: list[int]
    decoder_input: list[int]
    target: list[int]
    attention: AttentionWeights


class Seq2Seq(ModelAdapter):
    """An encoder-decoder."""

    kind = "translation"
    usual_length: int
    """A text with more ids than this is translated sentence by sentence."""

    def instruction(self, text: str) -> tuple[str, str]:
        """What must stand before each sentence to name the task, and the text without it."""
        return "", text

    @abstractmethod
    def words(self, text: str) -> list[Word]:
        """Those that are worth looking up in the lexicon."""

    @abstractmethod
    def encode(self, text: str) -> list[int]: ...

    @abstractmethod
    def decode(self, ids: Sequence[int]) -> str: ...

    @abstractmethod
    def search(self, rows: Sequence[Sequence[int]], beam: int) -> list[list[Decoded]]:
        """Each row's translations, best first."""

    @abstractmethod
    def read(self, row: Sequence[int], written: Decoded) -> Reading:
        """One whole forward pass over a source and its translation."""
