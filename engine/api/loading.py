"""Opens a run, or a pretrained model, as a `Model`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, cast

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.spec import Progress, no_progress
from tx_tui.engine.api.model import Model
from tx_tui.engine.runs.store.collection import find_run
from tx_tui.engine.runs.store.targets import is_pretrained

if TYPE_CHECKING:
    import torch

    from tx_tui.engine.probes.answering import Answerer


def load(
    run: str | os.PathLike[str],
    *,
    step: int | None = None,
    device: str = "cpu",
    pair: str | None = None,
    progress: Progress = no_progress,
) -> Model:
    """A run's best checkpoint, or that of `step`; or `hf:NAME`, or a `transformers` folder.

    `device` is as for training. `pair`, such as "de-en", is for a pretrained translator of many
    languages. `progress(what, done, total)` is called during a download.
    """
    target = run if isinstance(run, str) else Path(run)
    if is_pretrained(target):
        if step is not None:
            raise UserError(f"{run} is pretrained, and has no steps. Leave the step out.")
        from tx_tui.engine.backbones.hf.loading import load_pretrained

        place = _device(device)
        answerer = load_pretrained(str(target), progress, None if pair is None else str(pair))
        answerer.move_to(place)
        return Model(str(target), answerer, None)
    folder = find_run(target)
    if pair is not None:
        raise UserError(f"Run {folder.name!r} keeps the languages that it learnt. Give no pair.")
    if folder.script() and folder.is_live() and step is None:
        from tx_tui.engine.watching.remote import RemoteAnswerer

        return Model(folder.name, cast("Answerer", RemoteAnswerer(folder)), None)

    from tx_tui.engine.training.weights import load_model

    stored = load_model(folder, step)
    stored.model.to(_device(device))
    return Model(folder.name, stored.task.answerer(stored.model), stored)


def _device(name: str) -> "torch.device":
    from tx_tui.engine.training.device import choose_hardware

    return choose_hardware(name).device
