"""Which checkpoints a run has, and which it keeps. Reading and writing tensors is elsewhere."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import msgspec

WEIGHTS = "weights.safetensors"
OPTIMIZER = "optimizer.safetensors"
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


def list_checkpoints(folder: Path) -> list[Checkpoint]:
    """Oldest first. Those with an unreadable record are left out."""
    found = []
    for path in sorted(folder.glob("step-*")):
        try:
            checkpoint = msgspec.json.decode((path / RECORD).read_bytes(), type=Checkpoint)
        except (OSError, ValueError, msgspec.DecodeError):
            continue
        if checkpoint_path(folder, checkpoint.step) == path:
            found.append(checkpoint)
    return found


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_intact(folder: Path, checkpoint: Checkpoint, *files: str) -> bool:
    path = checkpoint_path(folder, checkpoint.step)
    try:
        return all(file_digest(path / name) == checkpoint.sha256.get(name) for name in files)
    except OSError:
        return False


def best_first(checkpoints: Sequence[Checkpoint], score: str) -> list[Checkpoint]:
    """By `score`, then by validation loss; those that were never validated come last."""

    def merit(checkpoint: Checkpoint) -> tuple[bool, float, float, int]:
        scores = checkpoint.scores
        # The untrained model is validated too, but any trained one is a better answer.
        ranked = bool(scores) and checkpoint.step > 0
        if not ranked:
            return False, 0, 0, checkpoint.step
        return True, scores.get(score, 0), -scores.get("val/loss", 0), checkpoint.step

    return sorted(checkpoints, key=merit, reverse=True)


def steps_to_keep(checkpoints: Sequence[Checkpoint], score: str) -> set[int]:
    """The newest, the best, the first, and an even spread of at most `SPREAD` in all."""
    steps = [checkpoint.step for checkpoint in checkpoints]
    pinned = {steps[0], *steps[-RESUMABLE:], best_first(checkpoints, score)[0].step}
    while len(steps) > SPREAD:
        removable = (i for i in range(1, len(steps) - 1) if steps[i] not in pinned)
        del steps[min(removable, key=lambda i: steps[i + 1] - steps[i - 1])]
    return set(steps)
