"""What the probes need of a model that guesses the next token."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

from torch import Tensor

from tx_tui.corpora.common.signs import unshow_spaces
from tx_tui.corpora.tokenization.chat.template import ChatTemplate
from tx_tui.corpora.tokenization.verbatim_tokenizer import normalize_verbatim
from tx_tui.engine.probes.adapters.base import ModelAdapter
from tx_tui.engine.runs.queries import Unknown

Reader = Callable[[Sequence[int]], Tensor]


class CausalLM(ModelAdapter):
    """A model that guesses the next token. Its texts keep their spaces and line breaks."""

    attention_kind = "decoder"
    purpose = "writes: use `generate`"
    start: list[int]
    """The ids that it reads where there is no text yet."""
    never_written: list[int]
    ends: frozenset[int] = frozenset()
    """The tokens that end a text."""
    template: ChatTemplate | None = None
    """Its chat template. Only a model that has one can chat."""
    has_base = False
    """Whether it has a LoRA adapter, which `as_base` can switch off."""

    @abstractmethod
    def scores(self, row: Sequence[int]) -> Tensor:
        """For each token, the logits of the next: [length, tokens]."""

    @abstractmethod
    def reader(self, framed: bool = True) -> Reader:
        """Returns a function that reads a row in parts, with a cache, and scores the next token.

        Unless `framed`, the row brings its own first token, as a chat template's does.
        """

    def as_base(self) -> AbstractContextManager[None]:
        return nullcontext()

    @abstractmethod
    def added_text(self, before: Sequence[int], id: int) -> str:
        """What `id` adds to the text of `before`; nothing, if it leaves a character unfinished."""

    def clean(self, typed: str) -> str:
        return normalize_verbatim(unshow_spaces(typed))

    def unknown(self, text: str) -> list[Unknown]:
        """What the vocabulary can't spell."""
        return []
