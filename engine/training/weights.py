"""A model's weights in a checkpoint, and a stored run as a model to question."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor, nn

from tx_tui.corpora.errors import Caution, UserError, os_errors
from tx_tui.corpora.tokenization.corpus import Corpus
from tx_tui.engine.backbones.base import trained_weights
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.scores import Score
from tx_tui.engine.models.random_state import own_random_state
from tx_tui.engine.runs.checkpoint_index import (
    WEIGHTS,
    Checkpoint,
    best_first,
    checkpoint_path,
    is_intact,
    read_checkpoints,
    step_folders,
)
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.tasks.task import AnyTask, make_task


def weights_of(model: nn.Module) -> dict[str, Tensor]:
    """Returns what a checkpoint holds. A tied table is there once, under its first name."""
    weights = trained_weights(model) or dict(model.named_parameters())
    return {name: weight.detach() for name, weight in weights.items()}


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        with os_errors(f"Can't read {path}"):
            return safetensors.torch.load(path.read_bytes())
    except safetensors.SafetensorError as error:
        raise UserError(f"Can't read {path} ({error}). Choose another checkpoint.") from None


def copy_into(own: dict[str, Tensor], stored: dict[str, Tensor]) -> None:
    if {name: w.shape for name, w in own.items()} != {name: w.shape for name, w in stored.items()}:
        raise UserError(
            "The checkpoint doesn't fit the model in config.json. Undo any edit to that file."
        )
    for name, weight in own.items():
        weight.copy_(stored[name])


def inherit_weights(model: nn.Module, stored: dict[str, Tensor]) -> None:
    """Copies stored weights into a model, which may have a new head or a larger output layer."""
    own = {name: weight for name, weight in weights_of(model).items() if name in stored}
    copy_into(
        {name: w[: len(stored[name])] if w.dim() else w for name, w in own.items()},
        {name: stored[name] for name in own},
    )


@dataclass(frozen=True)
class StoredModel:
    task: AnyTask
    model: Any
    """The model, in eval mode and fp32, on the CPU."""
    checkpoint: Checkpoint


def choose_checkpoint(run: RunFolder, step: int | None, score: Score) -> Checkpoint:
    folder = run.checkpoints_dir
    steps, kept = step_folders(folder), read_checkpoints(folder)
    if not steps:
        raise UserError(f"Run {run.name!r} has no checkpoint yet. Wait for one, or resume the run.")
    if step is not None and step not in steps:
        listed = ", ".join(map(str, steps))
        raise UserError(f"Run {run.name!r} has not kept step {step}. Choose from {listed}.")
    # Without its record there is no telling whether a checkpoint was the best.
    damaged = sorted(steps.keys() - {each.step for each in kept})
    for checkpoint in best_first([each for each in kept if step in (None, each.step)], score):
        if is_intact(folder, checkpoint, WEIGHTS):
            break
        damaged.append(checkpoint.step)
    else:
        which = "Every checkpoint" if step is None else f"Step {step}"
        raise UserError(f"{which} of run {run.name!r} is damaged. Restore a copy.")
    # A live run may have pruned one meanwhile.
    damaged = [each for each in damaged if checkpoint_path(folder, each).exists()]
    if damaged and step is None:
        which = f"{'step' if len(damaged) == 1 else 'steps'} {', '.join(map(str, damaged))}"
        untrained = "" if checkpoint.step else ", which is untrained,"
        text = (
            f"Run {run.name!r} is damaged at {which}, so step {checkpoint.step}{untrained} answers."
        )
        warnings.warn(text, Caution, stacklevel=4)
    return checkpoint


def with_other_adapter(stored: StoredModel, run: RunFolder, step: int | None) -> StoredModel:
    """Changes the model of a LoRA run into that of another step, which spares loading the base."""
    checkpoint = choose_checkpoint(run, step, task_info(stored.task.config.task).ranking)
    folder = checkpoint_path(run.checkpoints_dir, checkpoint.step)
    adapter, own = read_tensors(folder / WEIGHTS), dict(stored.model.named_parameters())
    copy_into({name: own[name] for name in own.keys() & adapter.keys()}, adapter)
    return StoredModel(stored.task, stored.model, checkpoint)


def load_model(run: RunFolder, step: int | None = None, task: AnyTask | None = None) -> StoredModel:
    """Loads the checkpoint of `step`, or the best, and writes nothing. A given `task` is reused."""
    config = run.config()
    checkpoint = choose_checkpoint(run, step, task_info(config.task).ranking)
    task = task or make_task(config, Corpus.load(run.corpus_dir))
    with own_random_state():
        model = task.new_model()
    copy_into(
        weights_of(model),
        read_tensors(checkpoint_path(run.checkpoints_dir, checkpoint.step) / WEIGHTS),
    )
    return StoredModel(task, model.eval().requires_grad_(False), checkpoint)
