"""Training from a notebook or a script."""

import os
import sys

from tx_tui.engine.api.loading import load
from tx_tui.engine.api.model import Model
from tx_tui.engine.hosting.foreground import ForegroundRun, claim_earlier, claim_new
from tx_tui.engine.hosting.progress import ProgressReporter, outcome
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.lease import Lease


def train(
    task: str,
    *,
    preset: str = "quick",
    name: str | None = None,
    init_from: str | os.PathLike[str] | None = None,
    quiet: bool = False,
    **settings: str | float | os.PathLike[str],
) -> Model:
    """Train a new run of `copy`, `translate` or `cicero`, and return its best checkpoint.

    `init_from` is a run or `hf:NAME`, whose weights and tokenizer it starts with.
    `settings` are those that `tx-tui settings` lists, by the last part of their names:
    `train("translate", data="numbers", steps=500, lr=0.005)`. Progress goes to stderr unless
    `quiet`. A KeyboardInterrupt saves and stops the run, and is then raised again.
    """
    if init_from is not None:
        settings["init_from"] = init_from
    changes = {
        key: os.fspath(value) if isinstance(value, os.PathLike) else value
        for key, value in settings.items()
    }
    return _train_in_foreground(*claim_new(task, preset, name, changes), is_new=True, quiet=quiet)


def resume(
    run: str | os.PathLike[str],
    *,
    steps: int | None = None,
    lr_factor: float = 1.0,
    device: str | None = None,
    quiet: bool = False,
) -> Model:
    """Go on from a run's newest good checkpoint, as `train` does.

    `steps` is a new end, which extends a finished run. `lr_factor` scales the rest of the schedule.
    """
    claimed = claim_earlier(run, steps=steps, lr_factor=float(lr_factor), device=device, nproc=None)
    return _train_in_foreground(*claimed, is_new=False, quiet=quiet)


def _train_in_foreground(run: RunFolder, lease: Lease, *, is_new: bool, quiet: bool) -> Model:
    show = (lambda _: None) if quiet else ProgressReporter(run).print_lines
    foreground = ForegroundRun(run, lease, is_new=is_new)
    try:
        foreground.watch(show)
    except KeyboardInterrupt:
        foreground.request_stop()
        foreground.watch(show)
        raise
    finally:
        if not quiet and RunFolder.is_run(run.path):
            print(outcome(run, run.status()), file=sys.stderr)
    return load(run.path)
