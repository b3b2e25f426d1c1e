"""What the probes need of a model, whether it is one of ours or a pretrained one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import torch
from msgspec.structs import replace
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.leiden.gaps import as_question
from tx_tui.corpora.spec import Progress
from tx_tui.corpora.tokenization.tokenizer import Word
from tx_tui.corpora.tokenization.words import normalize
from tx_tui.engine.models.attention import AttentionKind, attention_layers
from tx_tui.engine.models.decoding import Decoded
from tx_tui.engine.models.hooks import recording
from tx_tui.engine.probes.adapters.examples import Examples
from tx_tui.engine.probes.adapters.lexicon import Lexicon
from tx_tui.engine.probes.adapters.spelling import Speller
from tx_tui.engine.probes.limits import check_text
from tx_tui.engine.runs.queries import Answer, Query

AttentionWeights = dict[AttentionKind, list[Tensor]]  # a layer's are [1, heads, queries, keys]
Axes = dict[AttentionKind, tuple[Sequence[int], Sequence[int]]]  # the ids of rows and columns

DIVERGED = (
    "The model's numbers are no longer finite: training diverged. "
    "Replay an earlier checkpoint, or resume with a lower learning rate."
)


def ids_of(words: Sequence[Word]) -> list[int]:
    return list(chain.from_iterable(word.ids for word in words))


def attention_weights(model: nn.Module, *inputs: Tensor) -> AttentionWeights:
    """Returns the attention weights of one forward pass of a model made of our layers."""
    points = {key: layer.hooks.weights for key, layer in attention_layers(model).items()}
    with recording(points) as recorded:
        model(*inputs)
    weights: AttentionWeights = {}
    for kind, depth in points:
        weights.setdefault(kind, []).append(recorded[kind, depth])
    return weights


def finite(tensor: Tensor) -> Tensor:
    if not tensor.isfinite().all():
        raise UserError(DIVERGED)
    return tensor


class Context(NamedTuple):
    """What a probe may need beside the model and the query."""

    examples: Examples
    loss: Callable[[], float] | None
    """Measures the model on a small, fixed part of its validation data, if it has any."""
    step: int | None
    """How far the model has trained."""
    progress: Progress


_ModelT = TypeVar("_ModelT")
_QueryT = TypeVar("_QueryT", bound=Query)
Probe = Callable[[_ModelT, _QueryT, Context], Answer]

_probes: dict[tuple[type, type[Query]], tuple[Probe[Any, Any], Callable[[Any], bool]]] = {}


class ModelAdapter(ABC):
    """A model as the probes see it. A row is a text's ids, without those that frame it."""

    attention_kind: AttentionKind
    """The kind of a head whose name gives none; `cross` for an encoder-decoder."""
    purpose: ClassVar[str]
    """What the model does, and with which command, to tell whoever asks it something else."""
    module: nn.Module
    lexicon: Lexicon
    context: int
    """The most ids in a row."""

    @classmethod
    def answers(
        cls, query: type[_QueryT], when: Callable[[Self], bool] = lambda _: True
    ) -> Callable[[Probe[Self, _QueryT]], Probe[Self, _QueryT]]:
        """Registers a probe for the models of this class of which `when` is true."""

        def register(probe: Probe[Self, _QueryT]) -> Probe[Self, _QueryT]:
            _probes[cls, query] = probe, when
            return probe

        return register

    @property
    def capabilities(self) -> dict[type[Query], Probe[Self, Any]]:
        """The queries that it answers, with their probes. A subclass's probe wins."""
        return {
            query: probe
            for ancestor in reversed(type(self).__mro__)
            for (owner, query), (probe, when) in _probes.items()
            if owner is ancestor and when(self)
        }

    def answer(self, query: Query, context: Context) -> Answer:
        if (probe := self.capabilities.get(type(query))) is None:
            raise self.refusal()
        answer = probe(self, query, context)
        share = self.unspelt(self.clean(query.passage))
        return replace(answer, unspelt=share) if share else answer

    def unspelt(self, text: str) -> float:
        """The share of a clean text's tokens that stand for something the vocabulary lacks."""
        row = self.row(text) if text else []
        lacking = {id for id in set(row) if not self.lexicon.can_spell(Word("", [id]))}
        return sum(id in lacking for id in row) / max(1, len(row))

    @abstractmethod
    def embeddings(self) -> Tensor:
        """Returns the input embeddings: [tokens, width]."""

    @cached_property
    def vocabulary_size(self) -> int:
        """The number of tokens. It is counted once, as `embeddings` may copy the table to fp32."""
        return len(self.embeddings())

    @abstractmethod
    def row(self, text: str) -> list[int]:
        """The ids that the model is given for `text`."""

    @abstractmethod
    def attention(self, row: Sequence[int]) -> tuple[AttentionWeights, Axes]:
        """Returns the attention weights of the pass that answers `row`, and their axes' ids."""

    def clean(self, typed: str) -> str:
        """A typed text, as the model is to read it."""
        return normalize(typed, lowercase=False)

    def typed(self, text: str) -> str:
        """Refuses a query's text if it is too long, and cleans it."""
        check_text(text)
        return self.clean(text)

    def refusal(self) -> UserError:
        return UserError(f"This model can't answer that. It {self.purpose}.")

    def sample_pass(self, row: Sequence[int]) -> Sequence[int]:
        """Runs the model just once, and returns all the ids that went in."""
        _, axes = self.attention(row)
        return next(iter(axes.values()))[1]

    def padded(self, rows: Sequence[Sequence[int]], padding: int) -> Tensor:
        """Pads rows into one tensor of [rows, length], on the model's device."""
        ids = pad_sequence([torch.tensor(row, dtype=torch.long) for row in rows], True, padding)
        return ids.to(next(self.module.parameters()).device)


class Encoder(ModelAdapter):
    """A model that reads in both directions."""

    attention_kind = "encoder"

    @abstractmethod
    def words(self, text: str) -> list[Word]:
        """Splits a text into words. For a masked model, a mask is a word whose one id is `mask`."""

    @abstractmethod
    def vectors(self, rows: Sequence[Sequence[int]]) -> Tensor:
        """The last layer's output: [rows, length, width]."""

    @abstractmethod
    def read(self, row: Sequence[int]) -> tuple[list[int], AttentionWeights]:
        """Runs one forward pass. Returns all the ids that went in, and the attention among them."""

    def clean(self, typed: str) -> str:
        """Cleans a typed text. An edition loses its marks, and gets a mask for each broken word."""
        return as_question(super().clean(typed))

    def row(self, text: str) -> list[int]:
        return ids_of(self.words(text))

    def attention(self, row: Sequence[int]) -> tuple[AttentionWeights, Axes]:
        ids, weights = self.read(row)
        return weights, {"encoder": (ids, ids)}


class MaskedLM(Encoder):
    """A masked language model."""

    purpose = "fills masks: use `fill-mask`"
    mask: int
    speller: Speller
    opening_speller: Speller
    """The speller for a text's first word, which some tokenizers spell in another way."""
    most_surprises: int
    """The most words whose surprise one question may ask, as each takes a forward pass."""

    @abstractmethod
    def scores(self, rows: Sequence[Sequence[int]], places: Sequence[tuple[int, int]]) -> Tensor:
        """The logits at each (row, position): [places, tokens]."""


class ForwardPass(NamedTuple):
    source: list[int]
    decoder_input: list[int]
    target: list[int]
    attention: AttentionWeights

    @property
    def axes(self) -> Axes:
        return {
            "encoder": (self.source, self.source),
            "decoder": (self.decoder_input, self.decoder_input),
            "cross": (self.target, self.source),  # a row is named for the token that it writes
        }


class Seq2Seq(ModelAdapter):
    """An encoder-decoder."""

    attention_kind = "cross"
    purpose = "translates: use `translate`"
    unk: int
    usual_length: int
    """A text with more ids than this is translated sentence by sentence."""

    def instruction(self, text: str) -> tuple[str, str]:
        """What must stand before each sentence to name the task, and the text without it."""
        return "", text

    @abstractmethod
    def words(self, text: str) -> list[Word]:
        """Returns the words of a text that are worth looking up in the lexicon."""

    @abstractmethod
    def encode(self, text: str) -> list[int]: ...

    @abstractmethod
    def decode(self, ids: Sequence[int]) -> str: ...

    @abstractmethod
    def search(self, rows: Sequence[Sequence[int]], beam: int) -> list[list[Decoded]]:
        """Each row's translations, best first."""

    @abstractmethod
    def read(self, row: Sequence[int], written: Decoded) -> ForwardPass:
        """One whole forward pass over a source and its translation."""

    def translations(self, rows: Sequence[Sequence[int]], beam: int) -> list[list[Decoded]]:
        found = self.search(rows, beam)
        if not all(found):
            raise UserError(DIVERGED)
        return found

    def row(self, text: str) -> list[int]:
        return self.encode("".join(self.instruction(text))) if text else []

    def attention(self, row: Sequence[int]) -> tuple[AttentionWeights, Axes]:
        ((written, *_),) = self.translations([row], beam=1)
        forward = self.read(row, written)
        return forward.attention, forward.axes

    def sample_pass(self, row: Sequence[int]) -> Sequence[int]:
        # Any target will do; with a length of its own, the two sides' shapes are told apart.
        target = Decoded([self.unk] * max(0, len(row) - 2), [], 0.0, finished=True)
        return self.read(row, target).source
