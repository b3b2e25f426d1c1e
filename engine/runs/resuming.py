"""What changes in a run's plan when it is taken up again."""

import time

from msgspec.structs import replace

from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.schema import Extension, RunConfig
from tx_tui.engine.config.settings import with_changes
from tx_tui.engine.runs.checkpoint_index import read_checkpoints
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.status import Status


def plan_resume(
    run: RunFolder,
    config: RunConfig,
    status: Status,
    *,
    steps: int | None = None,
    lr_factor: float = 1.0,
    device: str | None = None,
    nproc: int | None = None,
) -> None:
    """Stores the new plan and marks the run as preparing. The caller holds the lease.

    `steps` gives the run another end, and `lr_factor` scales the rest of its schedule.
    """
    if not 0 < lr_factor <= 1e12:
        raise UserError(f"The learning rate can't be scaled by {lr_factor}. Give a factor above 0.")
    changes = {"train.steps": steps, "device": device, "nproc": nproc}
    planned = with_changes(config, {key: new for key, new in changes.items() if new is not None})
    if planned.precision == "fp16" and device and not planned.device.startswith("cuda"):
        planned = replace(planned, precision="auto")  # only CUDA has fp16
    train = replace(planned.train, lr_scale=config.train.lr_scale * lr_factor)

    reached = max(
        (checkpoint.step for checkpoint in read_checkpoints(run.checkpoints_dir)), default=0
    )
    if train.steps < reached or (train.steps == reached and status.state == "finished"):
        raise UserError(
            f"Run {run.name!r} has done {reached} steps. To extend it, give a higher total, "
            f"as in --steps {2 * reached}."
        )
    if steps is not None:
        train = replace(train, minutes=0, max_epochs=0)
        if reached and steps != config.train.steps:
            earlier = tuple(each for each in train.extensions if each.start < reached)
            replaced = train.extensions[len(earlier) :]  # planned, but never trained on
            old_end = replaced[0].planned if replaced else config.train.steps
            extension = (Extension(reached, old_end),) if steps != old_end else ()
            train = replace(train, extensions=earlier + extension)

    if (planned := replace(planned, train=train)) != config:
        run.write_config(planned)
    run.write_status(
        replace(
            status,
            state="preparing",
            steps=train.steps,
            activity=None,
            eta_seconds=None,
            cause="",
            diverged=False,
            progressed_at=time.time(),
        )
    )
