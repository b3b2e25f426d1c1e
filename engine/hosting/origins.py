"""What a new run starts from: nothing, another run, or a pretrained model."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.home import runs_dir
from tx_tui.engine.config.schema import PRETRAINED_PREFIX, RunConfig
from tx_tui.engine.config.settings import build_config, overlaid
from tx_tui.engine.runs.collection import find_run
from tx_tui.engine.runs.folder import CONFIG

_HUB_NAME = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}")


def new_config(task: str, preset: str | None, changes: Mapping[str, Any]) -> RunConfig:
    """`build_config`, which here can start from a run too. Nothing is downloaded."""
    changes = overlaid(changes)
    origin = changes.get("init_from", "")
    if not isinstance(origin, str):
        raise UserError(f"{origin!r} is nothing to start from. Name a run, or a model as hf:NAME.")
    if not (origin := origin.strip()):
        return build_config(task, preset, changes | {"init_from": ""})
    if origin.lower().startswith(PRETRAINED_PREFIX):
        name = origin[len(PRETRAINED_PREFIX) :].strip()
        if not name:
            raise UserError("hf: lacks a model's name. Write it as hf:google-t5/t5-small.")
        return _from_pretrained(task, preset, changes, _model_folder(name) or name)
    try:
        run = find_run(origin)
    except UserError:
        if folder := _model_folder(origin):
            return _from_pretrained(task, preset, changes, folder)
        if _HUB_NAME.fullmatch(origin):
            raise UserError(
                f"There is no run or folder {origin!r}. For a model on the Hub, write hf:{origin}."
            ) from None
        raise
    base = run.config()
    if not run.checkpoints():
        raise UserError(f"Run {run.name!r} has no checkpoint to start from. Train it first.")
    origin = run.name if run.path.parent == runs_dir().resolve() else str(run.path)
    changes = {"data.pair": base.data.pair} | changes | {"init_from": origin}
    return build_config(task, preset, changes, base)


def _from_pretrained(
    task: str, preset: str | None, changes: dict[str, Any], name: str
) -> RunConfig:
    return build_config(task, preset, changes | {"init_from": PRETRAINED_PREFIX + name})


def _model_folder(name: str) -> str | None:
    """Absolute, as the engine may work in another folder."""
    with suppress(OSError, ValueError, RuntimeError):
        if (folder := Path(name).expanduser()).joinpath(CONFIG).is_file():
            return str(folder.resolve())
    return None
