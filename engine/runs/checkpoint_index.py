"""Which checkpoints a run has, and which it keeps. Reading and writing tensors is elsewhere."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from tx_tui.corpora.errors import UserError, os_errors
from tx_tui.engine.config.scores import Score

WEIGHTS = "weights.safetensors"
OPTIMIZER = "optimizer.safetensors"
INITIAL_WEIGHTS = "initial.safetensors"  # those that a run starts from, until step 0 is saved
BASE_WEIGHTS = "model.safetensors"  # in the corpus folder: what LoRA leaves frozen
RECORD = "checkpoint.json"
RESUMABLE = 2  # the newest can be damaged
SPREAD = 12


class Checkpoint(msgspec.Struct, kw_only=True):
    step: int = 0
    tokens: int = 0
    seconds: float = 0.0
    accumulate: int = 1
    loss_scale: float = 1.0
    scores: dict[str, float] = {}
    """This step's validation metrics, if it was validated."""
    sha256: dict[str, str] = {}


def checkpoint_path(folder: Path, step: int) -> Path:
    return folder / f"step-{step:08d}"


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Skips the block if a file is absent.

    One that can't be read may be sound, so that is an error.
    """
    with os_errors(f"Can't read {path}"), suppress(FileNotFoundError, NotADirectoryError):
        yield


def step_folders(folder: Path) -> dict[int, Path]:
    """Returns the checkpoints' folders by step, oldest first, whatever they hold."""
    found = {}
    with _reading(folder):
        for path in sorted(folder.iterdir()):
            digits = path.name.removeprefix("step-")
            if digits.isdecimal() and checkpoint_path(folder, int(digits)) == path:
                found[int(digits)] = path
    return found


def read_record(folder: Path, step: int) -> Checkpoint | None:
    """Reads a checkpoint's record. Returns None if it is absent or damaged."""
    path = checkpoint_path(folder, step) / RECORD
    with _reading(path), suppress(ValueError, RecursionError, msgspec.DecodeError):
        checkpoint = msgspec.json.decode(path.read_bytes(), type=Checkpoint)
        return checkpoint if checkpoint.step == step else None
    return None


def read_checkpoints(folder: Path) -> list[Checkpoint]:
    """Reads the checkpoints to act on, oldest first. A record that can't be read is an error."""
    return [record for step in step_folders(folder) if (record := read_record(folder, step))]


def list_checkpoints(folder: Path) -> list[Checkpoint]:
    """Lists the checkpoints to show, oldest first, without those whose record can't be read."""
    found = []
    with suppress(UserError):
        for step in step_folders(folder):
            with suppress(UserError):
                found.append(read_record(folder, step))
    return [record for record in found if record]


def file_digest(path: Path) -> str | None:
    """Returns a file's SHA-256, or None if it is absent."""
    with _reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def is_intact(folder: Path, checkpoint: Checkpoint, *files: str) -> bool:
    """Whether a checkpoint's `files` match their checksums.

    A file that can't be read is an error.
    """
    path = checkpoint_path(folder, checkpoint.step)
    return all(file_digest(path / name) == checkpoint.sha256.get(name, "") for name in files)


def resume_point(folder: Path) -> tuple[Checkpoint | None, bool]:
    """Finds the newest whole checkpoint, or else whole weights.

    Also says if it has the optimiser.
    """
    weights_only = None
    for checkpoint in reversed(read_checkpoints(folder)):
        if is_intact(folder, checkpoint, WEIGHTS):
            if is_intact(folder, checkpoint, OPTIMIZER):
                return checkpoint, True
            weights_only = weights_only or checkpoint
    return weights_only, False


def best_first(checkpoints: Sequence[Checkpoint], score: Score) -> list[Checkpoint]:
    """Sorts checkpoints by `score`, then by validation loss. Those never validated come last."""

    def merit(checkpoint: Checkpoint) -> tuple[bool, float, float, int]:
        scores = checkpoint.scores
        # The untrained model is validated too, but any trained one is a better answer.
        ranked = bool(scores) and checkpoint.step > 0
        if not ranked:
            return False, 0, 0, checkpoint.step
        own = score.merit(scores.get(score.metric, math.nan))
        return True, own, -scores.get("val/loss", 0), checkpoint.step

    return sorted(checkpoints, key=merit, reverse=True)


class Allowance(NamedTuple):
    """How many checkpoints are kept, and how many of those with the optimiser's state."""

    kept: int = SPREAD
    resumable: int = RESUMABLE

    @classmethod
    def within(cls, gigabytes: float, weights: int, optimizer: int) -> "Allowance":
        """Returns what fits in `gigabytes`. The first, the best and the newest stay in any case."""
        if not gigabytes:
            return cls()
        for resumable in range(RESUMABLE, 0, -1):
            kept = int((1e9 * gigabytes - resumable * optimizer) // weights)
            if kept >= 2 + resumable:
                return cls(min(kept, SPREAD), resumable)
        return cls(3, 1)


ALL_THE_ROOM = Allowance()


def steps_to_keep(
    checkpoints: Sequence[Checkpoint], score: Score, allowed: Allowance = ALL_THE_ROOM
) -> set[int]:
    """The newest, the best, the first, and an even spread of as many as are allowed."""
    steps = [checkpoint.step for checkpoint in checkpoints]
    pinned = {steps[0], *steps[-allowed.resumable :], best_first(checkpoints, score)[0].step}
    while len(steps) > allowed.kept:
        removable = (i for i in range(1, len(steps) - 1) if steps[i] not in pinned)
        del steps[min(removable, key=lambda i: steps[i + 1] - steps[i - 1])]
    return set(steps)
