"""What the training loop needs of a task."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, Protocol, Self, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tx_tui.corpora.spec import Progress, no_progress
from tx_tui.corpora.tokenization.corpus import Corpus
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.models.output import IGNORED

Ids = NDArray[np.int64]


class Batch(Protocol):
    @property
    def rows(self) -> int: ...

    @property
    def tokens(self) -> int:
        """What tokens/s counts."""

    @property
    def predictions(self) -> int:
        """How many terms the loss has."""

    def take(self, rows: Ids) -> Self: ...


ModelT = TypeVar("ModelT", bound=nn.Module)
BatchT = TypeVar("BatchT", bound=Batch)


@dataclass(frozen=True)
class Evaluation:
    scores: dict[str, float]
    """`loss` and the task's own: `top1` and `top5`, or `exact`, `bleu` and `chrf`."""
    examples: int
    signature: str = ""
    """sacreBLEU's, if there is a BLEU score."""


class Task(ABC, Generic[ModelT, BatchT]):
    charted: tuple[str, ...]
    """The scores that are logged as `val/NAME`."""

    def __init__(self, config: RunConfig, corpus: Corpus) -> None:
        self.config = config
        self.corpus = corpus
        self.tokenizer = corpus.tokenizer

    @abstractmethod
    def new_model(self) -> ModelT:
        """Untrained, from torch's current random state."""

    @abstractmethod
    def batch(self, step: int) -> BatchT:
        """What step 1, 2, … trains on. It depends on the seed and the step alone."""

    @property
    @abstractmethod
    def steps_per_epoch(self) -> float: ...

    @abstractmethod
    def loss(self, model: ModelT, batch: BatchT) -> Tensor:
        """Summed over the batch's predictions."""

    @abstractmethod
    def evaluate(
        self,
        model: ModelT,
        split: str = "val",
        limit: int | None = None,
        beam: int = 1,
        progress: Progress = no_progress,
    ) -> Evaluation:
        """On the same `limit` examples every time. The model is in eval mode."""

    @abstractmethod
    def frequency_loss(self) -> float:
        """The validation loss of guessing by the training text's frequencies alone."""


def on_device(model: nn.Module, *arrays: Ids) -> list[Tensor]:
    device = next(model.parameters()).device
    # Without non_blocking, the copy would wait for all the work that the GPU has queued.
    return [
        torch.from_numpy(array).to(device, non_blocking=device.type == "cuda") for array in arrays
    ]


def in_few_sizes(wanted: Ids, targets: Ids) -> tuple[Ids, Ids]:
    """Padded to a multiple of 32: kernels are chosen, or built, anew for each shape."""
    padding = 0, -len(wanted) % 32
    return np.pad(wanted, padding), np.pad(targets, padding, constant_values=IGNORED)


def log_frequencies(targets: NDArray[np.integer], size: int) -> NDArray[np.float64]:
    counts = np.bincount(targets, minlength=size) + 0.5
    return np.asarray(np.log(counts / counts.sum()), np.float64)
