"""What training, the playground and export need of a task."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tx_tui.corpora.spec import Progress, no_progress
from tx_tui.corpora.tokenization.corpus import Corpus
from tx_tui.engine.backbones.base import Ids, backbone_for
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.models.output import IGNORED
from tx_tui.engine.probes.answering import Answerer
from tx_tui.engine.runs.events import Reference

Collated = Sequence[NDArray[Any]]  # ids, and any weights of the loss


class Batch(Protocol):
    @property
    def rows(self) -> int: ...

    @property
    def tokens(self) -> int:
        """The number of tokens in the batch, for tokens/s."""

    @property
    def predictions(self) -> int:
        """How many terms the loss has."""

    def take(self, rows: Ids) -> Self: ...


BatchT = TypeVar("BatchT", bound=Batch)


@dataclass(frozen=True)
class Evaluation:
    scores: dict[str, float]
    """`loss` and the task's own: `top1` and `top5`, or `exact`, `bleu` and `chrf`."""
    examples: int
    signature: str = ""
    """sacreBLEU's signature, if there is a BLEU score."""
    beam: int | None = None
    """The width of the beam search, if there was one."""


class CardText(NamedTuple):
    """What an export's model card says of the task."""

    pipeline_tag: str
    model_kind: str
    usage: str
    examples: str
    """The name of what a validation counts, in the plural."""
    caveat: str = ""
    adapter_usage: str = ""
    """How to load an adapter, if `usage` does not."""


class Task(ABC, Generic[BatchT]):
    """Batches, a loss and scores. The model is its backbone's, so any backbone will do."""

    charted: tuple[str, ...]
    """The scores that are logged as `val/NAME`."""
    card: CardText

    def __init__(self, config: RunConfig, corpus: Corpus) -> None:
        self.config = config
        self.backbone = backbone_for(config, corpus)
        self.corpus, self.tokenizer = self.backbone.corpus, self.backbone.tokenizer
        self.special = self.tokenizer.special

    def new_model(self) -> Any:
        return self.backbone.new_model()

    def spellings(self) -> list[str]:
        """Spells each row of the embeddings, if tokens with like affixes learn together."""
        reads = task_info(self.config.task).own_settings
        if not (self.config.train.affix_share and "train.affix_share" in reads):
            return []
        spell, ids = self.tokenizer.backend.id_to_token, range(self.tokenizer.size)
        return ["" if id in self.special else spell(id) or "" for id in ids]

    @abstractmethod
    def batch(self, step: int) -> BatchT:
        """Returns the batch of step 1, 2, … It must depend on the seed and the step alone."""

    @property
    @abstractmethod
    def steps_per_epoch(self) -> float: ...

    @abstractmethod
    def collate(self, batch: BatchT) -> Collated:
        """Turns a batch into the arrays that `loss` takes."""

    def collate_for_graph(self, batch: BatchT) -> Collated:
        """Like `collate`, but padded to a few shapes, since each needs its own CUDA graph."""
        return self.collate(batch)

    @abstractmethod
    def loss(self, model: nn.Module, tensors: Sequence[Tensor]) -> Tensor:
        """Returns the loss, summed over the batch's predictions.

        It must touch nothing but tensors.
        """

    def batch_loss(self, model: nn.Module, batch: BatchT) -> Tensor:
        return self.loss(model, on_device(model, *self.collate(batch)))

    @abstractmethod
    def score_split(
        self, model: nn.Module, split: str, limit: int | None, beam: int, progress: Progress
    ) -> Evaluation:
        """Scores the same `limit` examples of a split every time. The model is in eval mode."""

    def evaluate(
        self,
        model: nn.Module,
        split: str = "val",
        limit: int | None = None,
        beam: int = 1,
        progress: Progress = no_progress,
    ) -> Evaluation:
        return self.score_split(model, split, limit, beam, progress)

    @abstractmethod
    def sample_loss(self, model: nn.Module) -> float:
        """Returns the loss on so little validation data that each head can be measured by it."""

    def sample_size(self, size: int) -> int:
        """Returns `size`, or an eighth of it for a pretrained model, which is far slower."""
        return size // 8 if self.backbone.is_pretrained else size

    def smoothing(self, model: nn.Module) -> float:
        """Labels are smoothed in training alone, so that validation losses compare."""
        return self.config.train.label_smoothing * model.training

    @abstractmethod
    def frequency_loss(self) -> float:
        """The validation loss of guessing by the training text's frequencies alone."""

    def references(self) -> list[Reference]:
        """The dashed lines of the charts."""
        return [Reference(0, "val/loss", self.frequency_loss(), "token frequencies alone")]

    def notes(self) -> list[str]:
        """Returns the notes that a new run shows as it starts."""
        return []

    @abstractmethod
    def answerer(self, model: nn.Module) -> Answerer:
        """Wraps `model` so that the playground and the commands can question it."""


AnyTask = Task[Any]


def make_task(config: RunConfig, corpus: Corpus) -> AnyTask:
    task: AnyTask = resolve_name(task_info(config.task).task)(config, corpus)
    return task


def on_device(model: nn.Module, *arrays: NDArray[Any]) -> list[Tensor]:
    device = next(model.parameters()).device
    # Without non_blocking, the copy would wait for all the work that the GPU has queued.
    return [
        torch.from_numpy(array).to(device, non_blocking=device.type == "cuda") for array in arrays
    ]


def in_few_sizes(wanted: Ids, targets: Ids) -> tuple[Ids, Ids]:
    """Pads both to a multiple of 32, since kernels are chosen or built anew for each shape."""
    padding = 0, -len(wanted) % 32
    return np.pad(wanted, padding), np.pad(targets, padding, constant_values=IGNORED)


def round_up(size: int) -> int:
    """Rounds up to one of four sizes in each doubling: 32, 40, 48, 56, 64, 80, …"""
    unit = 1 << max(0, size.bit_length() - 3)
    return size + -size % unit


def log_frequencies(targets: NDArray[np.integer], size: int) -> NDArray[np.float64]:
    counts = np.bincount(targets, minlength=size) + 0.5
    return np.asarray(np.log(counts / counts.sum()), np.float64)
