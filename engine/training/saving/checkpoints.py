"""Saving a trainer, and restoring it from the newest checkpoint that is whole.

Only `prune` deletes. What is damaged or in the way is moved to `set-aside/`.
"""

import hashlib
import itertools
import os
import shutil
from pathlib import Path

import msgspec
import safetensors.torch

from tx_tui.corpora.common.atomic import FOLDER_MODE, drafting, partial_path, write_atomically
from tx_tui.engine.config.scores import Score
from tx_tui.engine.runs.checkpoint_index import (
    ALL_THE_ROOM,
    OPTIMIZER,
    RECORD,
    WEIGHTS,
    Allowance,
    Checkpoint,
    best_first,
    checkpoint_path,
    is_intact,
    list_checkpoints,
    read_checkpoints,
    read_record,
    resume_point,
    step_folders,
    steps_to_keep,
)
from tx_tui.engine.training.trainer import Trainer, TrainingState
from tx_tui.engine.training.weights import copy_into, read_tensors, weights_of

SET_ASIDE = "set-aside"
_HEADER_BYTES = 200  # for each tensor, at most


def save(folder: Path, state: TrainingState, record: Checkpoint, score: Score) -> list[str]:
    """Writes a checkpoint, whole or not at all. Returns what the user should be told."""
    path = checkpoint_path(folder, record.step)
    record.accumulate, record.loss_scale = state.micro_batches, state.loss_scale
    earlier = read_record(folder, record.step)
    if earlier and earlier.sha256 == record.sha256:  # these very tensors, with new scores
        write_atomically(path / RECORD, msgspec.json.encode(record), durable=True)
        return []
    notes = []
    with drafting(path) as partial:
        folder.mkdir(FOLDER_MODE, exist_ok=True)
        partial.mkdir(FOLDER_MODE)
        saved = msgspec.structs.replace(record, sha256=_write_tensors(partial, state))
        # A run that went back for want of an optimiser's state meets the weights that it left.
        earlier = earlier if earlier and is_intact(folder, earlier, WEIGHTS) else None
        is_same = earlier is not None and earlier.sha256[WEIGHTS] == saved.sha256[WEIGHTS]
        if earlier and is_same:
            saved.scores = saved.scores or earlier.scores
        elif earlier and _is_still_best(folder, earlier, saved, score):
            return [f"The earlier weights of step {record.step} are the best, so they stay."]
        write_atomically(partial / RECORD, msgspec.json.encode(saved), durable=True)
        _sync(partial)
        if is_same:
            for name in OPTIMIZER, RECORD:
                (partial / name).replace(path / name)
            _sync(path)
        else:
            notes = [_set_aside(folder, path)] if path.exists() else []
            partial.rename(path)
        _sync(folder)  # before any older checkpoint is given up for this one
    record.sha256 = saved.sha256
    return notes


def _write_tensors(path: Path, state: TrainingState) -> dict[str, str]:
    """Writes the weights and the optimiser's state, and returns the files' checksums."""
    checksums = {}
    for name, tensors in (WEIGHTS, weights_of(state.model)), (OPTIMIZER, state.optimizer):
        content = safetensors.torch.save(tensors)
        checksums[name] = hashlib.sha256(content).hexdigest()
        write_atomically(path / name, content, durable=True)
    return checksums


def _is_still_best(folder: Path, earlier: Checkpoint, rival: Checkpoint, score: Score) -> bool:
    return (
        bool(earlier.scores) and best_first([*read_checkpoints(folder), rival], score)[0] == earlier
    )


def file_sizes(trainer: Trainer) -> tuple[int, int]:
    """Returns the sizes in bytes of a checkpoint's weights and of its optimiser's state."""
    weights, optimizer = (
        sum(tensor.nbytes + _HEADER_BYTES for tensor in tensors.values())
        for tensors in (weights_of(trainer.model), trainer.optimizer.state)
    )
    return weights, optimizer


def allowance(trainer: Trainer) -> Allowance:
    return Allowance.within(trainer.task.config.train.checkpoint_gb, *file_sizes(trainer))


def prune(folder: Path, score: Score, step: int, allowed: Allowance = ALL_THE_ROOM) -> None:
    """Deletes the checkpoints and optimiser states that the run need not keep.

    Checkpoints later than `step`, left by a run that went back, are not touched.
    """
    checkpoints = [each for each in list_checkpoints(folder) if each.step <= step]
    if not checkpoints:
        return
    paths = {each.step: checkpoint_path(folder, each.step) for each in checkpoints}
    resumable = [each for each, path in paths.items() if (path / OPTIMIZER).exists()]
    keep = steps_to_keep(checkpoints, score, allowed)
    for each, path in paths.items():
        if each in resumable[-allowed.resumable :]:
            continue
        if each in keep:
            (path / OPTIMIZER).unlink(missing_ok=True)
        else:
            _remove(path)


def restore(folder: Path, trainer: Trainer) -> tuple[Checkpoint | None, list[str]]:
    """Loads the newest whole checkpoint into `trainer`.

    Returns it, if any, and notes for the user.
    """
    found, has_optimizer = resume_point(folder)
    notes = []
    if found:
        path = checkpoint_path(folder, found.step)
        copy_into(weights_of(trainer.model), read_tensors(path / WEIGHTS))
        if has_optimizer:
            copy_into(trainer.optimizer.state, read_tensors(path / OPTIMIZER))
        else:
            lack = "was damaged" if OPTIMIZER in found.sha256 else "was not packed"
            notes.append(f"The optimiser's state {lack}, so it starts afresh.")
        trainer.micro_batches = max(trainer.micro_batches, found.accumulate)
        if found.loss_scale != 1:  # 1: saved unscaled
            trainer.loss_scale = found.loss_scale

    start = found.step if found else -1
    later = {step: path for step, path in step_folders(folder).items() if step > start}
    if later:
        notes.append(f"The newest checkpoint was damaged: back to step {max(start, 0)}.")
    damaged = [checkpoint_path(folder, start) / OPTIMIZER] if found and not has_optimizer else []
    for step, path in later.items():
        record = read_record(folder, step)
        has_weights = record is not None and is_intact(folder, record, WEIGHTS)
        damaged.append(path / OPTIMIZER if has_weights else path)
    return found, notes + [_set_aside(folder, path) for path in damaged if path.exists()]


def _set_aside(folder: Path, path: Path) -> str:
    """Moves `path` to `set-aside/`, and returns a note that says so."""
    (folder / SET_ASIDE).mkdir(FOLDER_MODE, exist_ok=True)
    name = "-".join(path.relative_to(folder).parts)
    names = itertools.chain([name], (f"{name}.{number}" for number in itertools.count(2)))
    free = next(each for each in names if not (folder / SET_ASIDE / each).exists())
    path.rename(folder / SET_ASIDE / free)
    return f"Set aside as {folder.name}/{SET_ASIDE}/{free}"


def _remove(path: Path) -> None:
    shutil.rmtree(path.rename(partial_path(path)), ignore_errors=True)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
