"""The texts that a model is shown with. They come from its data, whichever model that trains."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from tx_tui.corpora.errors import UserError
from tx_tui.engine.runs.queries import AnyBatch, Example, Query

if TYPE_CHECKING:
    from tx_tui.corpora.tokenization.corpus import Corpus


class DefaultInputs(NamedTuple):
    """Inputs that work on the model, for the playground to open with."""

    text: str
    truth: str | None
    word: str
    words: tuple[str, ...]


class Examples(ABC):
    capabilities: ClassVar[tuple[type[Query], ...]] = ()
    system_prompt = ""
    """The system prompt that its conversations have."""
    corpus: "Corpus | None" = None
    """The running text that the model trains on. It is the usual library."""

    @abstractmethod
    def default_inputs(self) -> DefaultInputs: ...

    def sentences(self) -> Iterable[tuple[str, str]]:
        """Texts with their places, in which to show a word's uses if there is no `corpus`."""
        return ()

    def example(self, index: int) -> Example:
        raise UserError("A pretrained model comes without validation data. Type a text instead.")

    def batch(self, step: int, rows: int) -> AnyBatch:
        raise UserError("A pretrained model has no training batch. Open a run to see one.")
