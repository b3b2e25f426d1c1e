"""A model's weights in a checkpoint, and a stored run as a model to question."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.tokenization.corpus import Corpus
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.runs.checkpoint_index import (
    WEIGHTS,
    Checkpoint,
    best_first,
    checkpoint_path,
    is_intact,
)
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.tasks.task import AnyTask, make_task


def weights_of(model: nn.Module) -> dict[str, Tensor]:
    """A tied table is there once, under its first name."""
    return {name: parameter.detach() for name, parameter in model.named_parameters()}


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load(path.read_bytes())
    except (OSError, safetensors.SafetensorError) as error:
        raise UserError(f"Can't read {path} ({error}). Choose another checkpoint.") from None


def copy_into(own: dict[str, Tensor], stored: dict[str, Tensor]) -> None:
    if {name: w.shape for name, w in own.items()} != {name: w.shape for name, w in stored.items()}:
        raise UserError(
            "The checkpoint doesn't fit the model in config.json. Undo any edit to that file."
        )
    for name, weight in own.items():
        weight.copy_(stored[name])


@dataclass(frozen=True)
class StoredModel:
    task: AnyTask
    model: Any
    """In eval mode, in fp32, on the CPU."""
    checkpoint: Checkpoint


def load_model(run: RunFolder, step: int | None = None, task: AnyTask | None = None) -> StoredModel:
    """The kept checkpoint of `step`, or the best. It writes nothing; `task` saves reloading."""
    config = run.config()
    kept = run.checkpoints()
    if not kept:
        raise UserError(f"Run {run.name!r} has no checkpoint yet. Wait for one, or resume the run.")
    candidates = best_first(kept, task_info(config.task).score)
    if step is not None:
        candidates = [checkpoint for checkpoint in kept if checkpoint.step == step]
        if not candidates:
            steps = ", ".join(str(checkpoint.step) for checkpoint in kept)
            raise UserError(f"Run {run.name!r} has not kept step {step}. Choose from {steps}.")
    intact = (each for each in candidates if is_intact(run.checkpoints_dir, each, WEIGHTS))
    checkpoint = next(intact, None)
    if checkpoint is None:
        which = "Every checkpoint" if step is None else f"Step {step}"
        raise UserError(f"{which} of run {run.name!r} is damaged. Restore a copy.")

    task = task or make_task(config, Corpus.load(run.corpus_dir))
    with torch.random.fork_rng(devices=[]):
        model = task.new_model()
    copy_into(
        weights_of(model),
        read_tensors(checkpoint_path(run.checkpoints_dir, checkpoint.step) / WEIGHTS),
    )
    return StoredModel(task, model.eval().requires_grad_(False), checkpoint)
