"""What a new run starts from: nothing, another run, or a pretrained model."""

import re
from collections.abc import Mapping
from typing import Any

from tx_tui.corpora.common.home import runs_dir
from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.schema import PRETRAINED_PREFIX, RunConfig
from tx_tui.engine.config.settings import build_config, overlaid, task_settings
from tx_tui.engine.runs.store.collection import find_run
from tx_tui.engine.runs.store.targets import hf_name, local_model

_HUB_NAME = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}")


def new_config(task: str, preset: str | None, changes: Mapping[str, Any]) -> RunConfig:
    """`build_config`, which here can start from a run too. Nothing is downloaded."""
    changes = overlaid(changes)
    origin = changes.get("init_from", "")
    if not isinstance(origin, str):
        raise UserError(f"{origin!r} is nothing to start from. Name a run, or a model as hf:NAME.")
    if not (origin := origin.strip()):
        return build_config(task, preset, changes | {"init_from": ""})
    if (name := hf_name(origin)) == "":
        raise UserError("hf: lacks a model's name. Write it as hf:google-t5/t5-small.")
    if name:
        return _from_pretrained(task, preset, changes, name)
    try:
        run = find_run(origin)
    except UserError:
        if local_model(origin):
            return _from_pretrained(task, preset, changes, origin)
        if _HUB_NAME.fullmatch(origin):
            raise UserError(
                f"There is no run or folder {origin!r}. For a model on the Hub, write hf:{origin}."
            ) from None
        raise
    base = run.config()
    if not run.checkpoints():
        raise UserError(f"Run {run.name!r} has no checkpoint to start from. Train it first.")
    origin = run.name if run.path.parent == runs_dir().resolve() else str(run.path)
    if "data.pair" in task_settings(task):
        changes = {"data.pair": base.data.pair} | changes
    return build_config(task, preset, changes | {"init_from": origin}, base)


def _from_pretrained(
    task: str, preset: str | None, changes: dict[str, Any], name: str
) -> RunConfig:
    if folder := local_model(name):
        name = str(folder.resolve())  # as the engine may work in another folder
    return build_config(task, preset, changes | {"init_from": PRETRAINED_PREFIX + name})
