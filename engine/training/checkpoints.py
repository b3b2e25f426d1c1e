"""Saving a trainer, and restoring it from the newest checkpoint that is whole."""

import hashlib
import os
import shutil
from pathlib import Path

import msgspec
import safetensors.torch

from tx_tui.corpora.atomic import FOLDER_MODE, partial_path, write_atomically
from tx_tui.engine.runs.checkpoint_index import (
    OPTIMIZER,
    RECORD,
    RESUMABLE,
    WEIGHTS,
    Checkpoint,
    checkpoint_path,
    is_intact,
    list_checkpoints,
    steps_to_keep,
)
from tx_tui.engine.training.trainer import Trainer
from tx_tui.engine.training.weights import copy_into, read_tensors, weights_of


def save(folder: Path, trainer: Trainer, record: Checkpoint) -> None:
    """A checkpoint appears whole or not at all, and its tensors are never written again."""
    path = checkpoint_path(folder, record.step)
    record.accumulate, record.loss_scale = trainer.micro_batches, trainer.loss_scale
    if path.is_dir():
        write_atomically(path / RECORD, msgspec.json.encode(record), durable=True)
        return
    partial = partial_path(path)
    try:
        folder.mkdir(FOLDER_MODE, exist_ok=True)
        partial.mkdir(FOLDER_MODE)
        for name, tensors in (
            (WEIGHTS, weights_of(trainer.model)),
            (OPTIMIZER, trainer.optimizer.state),
        ):
            content = safetensors.torch.save(tensors)
            record.sha256[name] = hashlib.sha256(content).hexdigest()
            write_atomically(partial / name, content, durable=True)
        write_atomically(partial / RECORD, msgspec.json.encode(record), durable=True)
        _sync(partial)
        partial.rename(path)
        _sync(folder)  # before any older checkpoint is given up for this one
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def prune(folder: Path, score: str) -> None:
    checkpoints = list_checkpoints(folder)
    keep = steps_to_keep(checkpoints, score)
    for checkpoint in checkpoints[:-RESUMABLE]:
        path = checkpoint_path(folder, checkpoint.step)
        if checkpoint.step in keep:
            (path / OPTIMIZER).unlink(missing_ok=True)
        else:
            _remove(path)


def restore(folder: Path, trainer: Trainer) -> tuple[Checkpoint | None, str]:
    """The checkpoint that `trainer` now holds, if any; and what was lost to damage, if anything."""
    newest_first = list_checkpoints(folder)[::-1]
    found, note = None, ""
    for files in (WEIGHTS, OPTIMIZER), (WEIGHTS,):
        if found := next((each for each in newest_first if is_intact(folder, each, *files)), None):
            path = checkpoint_path(folder, found.step)
            copy_into(weights_of(trainer.model), read_tensors(path / WEIGHTS))
            if OPTIMIZER in files:
                copy_into(trainer.optimizer.state, read_tensors(path / OPTIMIZER))
            else:
                note = "The optimiser's state was damaged, so it starts afresh. "
            trainer.micro_batches = max(trainer.micro_batches, found.accumulate)
            if found.loss_scale != 1:  # 1: saved unscaled
                trainer.loss_scale = found.loss_scale
            break

    # Their steps will be trained again.
    newest_kept = checkpoint_path(folder, found.step).name if found else ""
    if damaged := [path for path in folder.glob("step-*") if path.name > newest_kept]:
        note += f"The newest checkpoint was damaged: back to step {found.step if found else 0}."
    for path in damaged:
        _remove(path)
    return found, note.strip()


def _remove(path: Path) -> None:
    shutil.rmtree(path.rename(partial_path(path)), ignore_errors=True)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
