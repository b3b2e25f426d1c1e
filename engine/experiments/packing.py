"""Writing a pack: a run without its optimiser, and with as many checkpoints as stay small."""

import hashlib
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import safetensors.numpy
from msgspec.structs import replace

from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.experiments.public_run import PublicRun
from tx_tui.engine.experiments.sharing import replacing
from tx_tui.engine.runs.checkpoint_index import (
    RECORD,
    WEIGHTS,
    Checkpoint,
    best_first,
    checkpoint_path,
    is_intact,
    read_checkpoints,
)
from tx_tui.engine.runs.folder import (
    CONFIG,
    EVENTS,
    PACK_MANIFEST,
    STATUS,
    RunFolder,
    encode_config,
)
from tx_tui.engine.runs.store.packs import MAX_UNPACKED_BYTES, MEMBER, PACK_FORMAT, Manifest

TARGET_BYTES = 38_000_000
_FEWEST_CHECKPOINTS = 4  # so that a large model can be replayed too
_LEVEL = 1  # more effort gains nothing on weights


class Packed(NamedTuple):
    size: int
    steps: list[int]
    left_out: list[str]

    def summary(self) -> str:
        holds = f"{len(self.steps)} of its checkpoints, and the text that it trained on"
        size = f"{self.size / 1e6:,.1f} MB" if self.size > 1e5 else f"{self.size / 1e3:.1f} kB"
        return f"The pack has {size}: the charts{f', {holds}' if self.steps else ' and settings'}."


def write_pack(run: RunFolder, path: Path) -> Packed:
    """Writes a pack.

    Its best checkpoint is exact; the others are half precision if that makes room.
    """
    if path.suffix.lower() != ".zip":
        raise UserError(f"A pack is a zip file. End its name in .zip, as in {run.name}.zip.")
    public = PublicRun(run)
    with (
        replacing(path, "pack", _is_pack) as partial,
        zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=_LEVEL) as archive,
    ):
        archive.writestr(PACK_MANIFEST, msgspec.json.encode(Manifest(PACK_FORMAT)))
        archive.writestr(CONFIG, encode_config(public.config()))
        archive.writestr(STATUS, msgspec.json.encode(public.status()))
        archive.writestr(EVENTS, public.event_lines(run.events_path))
        if run.profile_path.is_file():
            archive.writestr(run.profile_path.name, public.event_lines(run.profile_path))
        for file in run.answers_path, *sorted(run.corpus_dir.glob("*")):
            if MEMBER.fullmatch(name := file.relative_to(run.path).as_posix()) and file.is_file():
                archive.writestr(name, file.read_bytes())
        steps = [] if run.script() else _add_checkpoints(archive, run)
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise UserError(f"Run {run.name!r} is too large to pack. Use `tx-tui export`.")
    return Packed(path.stat().st_size, steps, public.left_out)


def _is_pack(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return PACK_MANIFEST in archive.namelist()


def _add_checkpoints(archive: zipfile.ZipFile, run: RunFolder) -> list[int]:
    folder = run.checkpoints_dir
    intact = [one for one in read_checkpoints(folder) if is_intact(folder, one, WEIGHTS)]
    if not intact:
        raise UserError(f"Run {run.name!r} has no checkpoint to pack. Train it first.")
    best = best_first(intact, task_info(run.config().task).ranking)[0]

    def weights(checkpoint: Checkpoint) -> bytes:
        try:
            return (checkpoint_path(folder, checkpoint.step) / WEIGHTS).read_bytes()
        except FileNotFoundError:
            raise UserError(f"Run {run.name!r} has just saved. Pack it again.") from None

    _add(archive, best, weights(best))
    room = TARGET_BYTES - sum(member.compress_size for member in archive.infolist())
    is_exact = (len(intact) - 1) * len(weights(best)) <= room
    count = len(intact)
    if not is_exact:
        each = len(zlib.compress(_halved(weights(best)), _LEVEL))
        count = max(1 + room // each, _FEWEST_CHECKPOINTS)
    steps = _spread([one.step for one in intact], best.step, count)
    for checkpoint in intact:
        if checkpoint.step in steps and checkpoint is not best:
            content = weights(checkpoint)
            _add(archive, checkpoint, content if is_exact else _halved(content))
    return steps


def _spread(steps: list[int], best: int, count: int) -> list[int]:
    """Picks `count` steps: the first, the best, the last, and more early on, where more changes."""
    steps = list(steps)
    while len(steps) > count:
        removable = (at for at in range(1, len(steps) - 1) if steps[at] != best)
        del steps[min(removable, key=lambda at: steps[at + 1] ** 0.5 - steps[at - 1] ** 0.5)]
    return steps


def _halved(content: bytes) -> bytes:
    def half(weight: np.ndarray) -> np.ndarray:
        fits = np.abs(weight).max(initial=0) <= np.finfo(np.float16).max
        return weight.astype(np.float16) if fits and weight.dtype == np.float32 else weight

    weights = safetensors.numpy.load(content)
    return safetensors.numpy.save({name: half(weight) for name, weight in weights.items()})


def _add(archive: zipfile.ZipFile, checkpoint: Checkpoint, weights: bytes) -> None:
    folder = checkpoint_path(Path("checkpoints"), checkpoint.step)
    record = replace(checkpoint, sha256={WEIGHTS: hashlib.sha256(weights).hexdigest()})
    archive.writestr(f"{folder}/{WEIGHTS}", weights)
    archive.writestr(f"{folder}/{RECORD}", msgspec.json.encode(record))
