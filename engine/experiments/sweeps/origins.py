"""A sweep copies what its runs start from, so all get the same weights whenever they begin."""

import shutil
from pathlib import Path

from tx_tui.corpora.common.atomic import FILE_MODE, FOLDER_MODE
from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.schema import PRETRAINED_PREFIX
from tx_tui.engine.runs.checkpoint_index import (
    RECORD,
    WEIGHTS,
    best_first,
    checkpoint_path,
    is_intact,
)
from tx_tui.engine.runs.folder import CONFIG, RunFolder
from tx_tui.engine.runs.store.collection import find_run
from tx_tui.engine.runs.store.sweeps import SweepFolder
from tx_tui.engine.runs.store.targets import local_model

# A Trainer's checkpoint also has its optimiser's state, which no run starts from.
_MODEL_FILES = (".json", ".safetensors", ".txt", ".model", ".spm", ".jinja", ".codes", ".tiktoken")


def keep_origin(sweep: SweepFolder, origin: str) -> None:
    """Copies what a sweep starts from. A model on the Hub is not copied, as its cache keeps it."""
    place = sweep.origin_path(origin)
    if not origin.startswith(PRETRAINED_PREFIX):
        _copy_run(find_run(origin), RunFolder(place))
    elif folder := local_model(origin.removeprefix(PRETRAINED_PREFIX)):
        _copy([file for file in folder.iterdir() if file.suffix in _MODEL_FILES], place)


def _copy_run(base: RunFolder, copy: RunFolder) -> None:
    """Copies a run's tokenizer and best whole checkpoint, without the optimiser's state."""
    _copy([base.path / CONFIG], copy.path)
    _copy(list(base.corpus_dir.iterdir()), copy.corpus_dir)
    for best in best_first(base.checkpoints(), task_info(base.config().task).ranking):
        source, target = (checkpoint_path(run.checkpoints_dir, best.step) for run in (base, copy))
        _copy([source / RECORD, source / WEIGHTS], target)
        if is_intact(copy.checkpoints_dir, best, WEIGHTS):
            return
        shutil.rmtree(target)
    raise UserError(f"Every checkpoint of run {base.name!r} is damaged. Restore a copy.")


def _copy(files: list[Path], folder: Path) -> None:
    for each in [*reversed(folder.parents), folder]:
        if not each.is_dir():
            each.mkdir(FOLDER_MODE)
    for file in filter(Path.is_file, files):
        (folder / file.name).touch(FILE_MODE)
        shutil.copyfile(file, folder / file.name)
