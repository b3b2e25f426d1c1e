"""What makes a task and an architecture, as far as it can be said without torch.

Code that needs torch is named as `module:attribute`, and imported when it is first used.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tx_tui.corpora.spec import DataSpec, Kind
from tx_tui.engine.config.schema import ModelConfig, RunConfig, TrainConfig
from tx_tui.engine.config.scores import Direction, Score, direction_of

if TYPE_CHECKING:
    from tx_tui.corpora.summary import Summary

Recipe = tuple[DataSpec, ModelConfig, TrainConfig]


@dataclass(frozen=True, kw_only=True)
class ArchitectureSpec:
    name: str
    model: str
    """Names the model's class.

    It is called with the `ModelConfig`, the sizes of vocabulary and output, and the special ids.
    """
    to_hf: str
    """Names the function that converts the model.

    It takes the model and its `ModelConfig`, and returns a `transformers` model and weights.
    """
    backbone: str = "tx_tui.engine.backbones.own.backbone:OwnBackbone"
    attentions: int = 1
    """The attention blocks in one layer of each stack together. The next field counts likewise."""
    feed_forward_matrices: int = 2
    untied_tables: int = 2
    stacks: float = 1
    """A layer's work, in encoder layers."""

    def layer_weights(self, model: ModelConfig) -> int:
        """The weights in the layers' matrices: all but embeddings, norms and biases."""
        attention = self.attentions * 4 * model.width
        feed_forward = self.feed_forward_matrices * model.feed_forward
        return model.layers * model.width * (attention + feed_forward)


@dataclass(frozen=True, kw_only=True)
class PretrainedSpec(ArchitectureSpec):
    """All models that one auto class of `transformers` loads, and how `quick` fine-tunes them."""

    to_hf: str = ""
    backbone: str = "tx_tui.engine.backbones.hf.backbone:PretrainedBackbone"
    lr: float
    """The learning rate for training all the weights."""
    lora: int = 0
    batch_size: int
    validation_size: int
    context: int = 0
    """The length of a training window, in tokens."""
    adjusted: Callable[[RunConfig], TrainConfig] = lambda config: config.train
    """The task's own changes to the usual recipe."""
    other_heads: tuple[str, ...] = ()
    """The other auto classes that it can load. If there are any, the run's data decide the head."""

    @property
    def auto_classes(self) -> tuple[str, ...]:
        return self.model, *self.other_heads


@dataclass(frozen=True)
class Lesson:
    """A row of the start screen: a task together with its data."""

    title: str
    task: str
    teaches: str
    source: str | None = None
    """The lesson's data. None leaves them to the preset."""
    brings: str = ""
    """What the user's own data may be, if the lesson is for that."""
    builds_on: str = ""
    """The title of the lesson whose run it starts from, if there is one."""
    featured: int = 0
    """Its place among the few that a newcomer sees, from 1. The others wait behind More."""


class Download(NamedTuple):
    """A model on the Hub."""

    name: str
    size_bytes: int
    row_flops: float
    """The work of training it on one record of its lesson, with the validations' share."""


class Workload(NamedTuple):
    """The work of one step, for the estimate of a run's time."""

    tokens: float
    scored: float
    """The share of the tokens that pass through the output layer."""


def whole_windows(config: RunConfig) -> Workload:
    return Workload(config.train.batch_size * config.model.context, 1)


@dataclass(frozen=True, kw_only=True)
class TaskSpec:
    name: str
    kind: Kind
    task: str
    """The subclass of `Task`."""
    architectures: tuple[ArchitectureSpec, ...]
    recipe: Callable[[str, str | None], Recipe]
    """Makes the settings for a preset and the source that the user asked for."""
    continued: Callable[[TrainConfig], TrainConfig] | None = None
    """The recipe for a run from one of our models. Without it, the preset is cut short."""
    score: str
    """The validation metric that picks the best checkpoint. In a run without it, the loss does."""
    direction: Direction | None = None
    """Whether `score` is best at its `min` or its `max`. A well-known name needs none."""
    lessons: tuple[Lesson, ...]
    tour: Path | None = None
    """The text of its tour, in the form that `tour.py` reads."""
    teachers_tour: Path | None = None
    """The text of a second, longer tour, for teachers."""
    studies_texts: bool = False
    """Whether its models serve Restore, Scan and Find."""
    own_settings: frozenset[str] = frozenset()
    """Which of the task-specific settings this task reads. The others are refused."""
    tokenizers: tuple[str, ...] = ("words", "subwords")
    workload: Callable[[RunConfig], Workload] = whole_windows
    row_length: Callable[[RunConfig, "Summary"], int] = lambda config, _: config.model.context
    """Gives the tokens in a row of a batch, for the estimate of its memory."""
    pretrained: PretrainedSpec | None = None
    """What `--from hf:NAME` may name."""
    origin: Download | None = None
    """What a run starts from unless the user names a model. It can't start from nothing."""
    run_name: Callable[[RunConfig], str] = lambda config: config.task
    """What a run is called, before its number, unless the user names it."""
    follow_up: Callable[[RunConfig], Lesson] | None = None
    """The lesson that puts a finished run to work."""

    @property
    def ranking(self) -> Score:
        return Score(self.score, self.direction or direction_of(self.score))
