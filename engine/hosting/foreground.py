"""A run in the foreground, without the app: from claiming it to its last step, or to a stop."""

import os
import time
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from tx_tui.corpora.errors import Caution, UserError
from tx_tui.engine.alerts.launch import await_alerts
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.config.settings import unused_settings, with_changes
from tx_tui.engine.hosting.launch import EngineThread, claim, spawn
from tx_tui.engine.hosting.origins import new_config
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.inbox.commands import Stop
from tx_tui.engine.runs.lease import Lease
from tx_tui.engine.runs.status import Status
from tx_tui.engine.runs.store.collection import (
    check_new_name,
    copy_packed,
    create_run,
    delete_run,
    discard_unused,
    find_run,
)
from tx_tui.engine.training import ranks

_POLL_SECONDS = 0.1


def check_device(config: RunConfig) -> None:
    is_sure = config.device == "cpu" or (config.device == "auto" and config.nproc == 1)
    if not is_sure:  # asking costs seconds
        from tx_tui.engine.training.device import check_cards

        check_cards(config.device, config.nproc)


def claim_new(
    task: str, preset: str | None, name: str | None, changes: Mapping[str, Any]
) -> tuple[RunFolder, Lease]:
    """Creates a run and takes its lease. Bad settings are refused before there is a folder."""
    config = new_config(task, preset, changes)
    if name is not None:
        check_new_name(name)
    check_device(config)
    for text in unused_settings(config, changes):
        warnings.warn(text, Caution, stacklevel=3)
    run = create_run(config, name)
    try:
        return run, claim(run)
    except UserError:
        discard_unused(run)
        raise


def claim_earlier(target: str | os.PathLike[str], **changes: Any) -> tuple[RunFolder, Lease]:
    """Takes the lease of an earlier run, copying it first if it is a pack.

    `changes` go to `claim`.
    """
    run = find_run(target)
    config = run.config()  # a script is refused here, before its pack is copied under a new name
    if hardware := {key: changes[key] for key in ("device", "nproc") if changes[key] is not None}:
        check_device(with_changes(config, hardware))
    own = copy_packed(run) if run.is_packed else run
    try:
        return own, claim(own, **changes)
    except UserError:
        if own != run:
            delete_run(own)
        raise


class ForegroundRun:
    """Starts the engine of a claimed run. With `is_new`, a run that can't start is removed."""

    def __init__(self, run: RunFolder, lease: Lease, *, is_new: bool) -> None:
        self._run, self._lease = run, lease
        self._is_new = is_new
        self._thread: EngineThread | None = None
        if run.config().nproc > 1 and not ranks.under_torchrun():
            spawn(run, lease)
        else:
            self._thread = EngineThread(run, lease)

    def watch(self, show: Callable[[Status], None]) -> Status:
        """Returns when the engine has ended, and raises its cause if it failed."""
        # Not `join`: a KeyboardInterrupt in it makes Python take a living thread for dead.
        while self._thread.alive if self._thread else self._run.is_live():
            show(self._run.status())
            time.sleep(_POLL_SECONDS)
        run, status = self._run, self._run.status()
        if self._thread:
            run, status = self._thread.journal.run, self._thread.journal.status
        show(status)
        if status.cause:
            # Otherwise the name would be taken when the command is typed again, mended.
            is_unused = self._is_new and status.state == "failed" and self._lease.was_last()
            if is_unused:
                await_alerts()  # they are read from the folder
            if is_unused and run.log_path.name not in status.cause and discard_unused(run):
                raise UserError(status.cause)
            raise UserError(f"{self._run.name} ended at step {status.step:,}. {status.cause}")
        return status

    def request_stop(self) -> None:
        if self._thread:
            self._thread.request_stop()
        elif self._run.is_live():
            self._run.mailbox.send(Stop())

    def leave(self) -> None:
        """Returns once this process may end. Training goes on, unless it needs this torchrun."""
        if self._thread and ranks.under_torchrun():
            self._thread.stop()
        elif self._thread:
            self._thread.detach()
