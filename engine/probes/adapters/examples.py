"""The texts that a model is shown with. They come from its data, whichever model that trains."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.tokenization.tokenizer import Word
from tx_tui.engine.runs.queries import AnyBatch, Example, Query


class DefaultInputs(NamedTuple):
    """Inputs that work on the model, for the playground to open with."""

    text: str
    truth: str | None
    word: str
    words: tuple[str, ...]


class Passage(NamedTuple):
    words: list[Word]
    at: int
    """Which of the words it is about."""
    where: str = ""


class Examples(ABC):
    capabilities: ClassVar[tuple[type[Query], ...]] = ()
    system_prompt = ""
    """The one that its conversations have."""

    @abstractmethod
    def default_inputs(self) -> DefaultInputs: ...

    def passages(self, word: Word, count: int) -> list[Passage]:
        """Uses of `word`, for one who has typed none."""
        return []

    def example(self, index: int) -> Example:
        raise UserError("A pretrained model comes without validation data. Type a text instead.")

    def batch(self, step: int, rows: int) -> AnyBatch:
        raise UserError("A pretrained model has no training batch. Open a run to see one.")
