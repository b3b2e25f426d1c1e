"""Beginning an attempt: its record, and the process that sends its alerts if there is a target."""

import atexit
import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from tx_tui.corpora.errors import UserError
from tx_tui.engine.alerts.target import (
    ALERTS_VARIABLE,
    NOTIFY_VARIABLE,
    check_target,
    chosen_target,
)
from tx_tui.engine.runs.attempts import next_attempt
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.lease import Lease, holder
from tx_tui.engine.runs.store.sweeps import SweepFolder

_PARTING_SECONDS = 4


class _Sentinel(NamedTuple):
    process: subprocess.Popen[bytes]
    folder: RunFolder | SweepFolder
    token: str


_started: list[_Sentinel] = []


def begin_attempt(
    run: RunFolder, lease: Lease, command: Sequence[str], alerts: bool = True
) -> None:
    """Records a new attempt, and never raises.

    Call it after a claim, before the status is replaced.
    """
    attempt = next_attempt(run)
    with suppress(OSError):
        attempt.record_start(command, lease.token)
    if alerts:
        start_sentinel(run, lease, attempt.number)


def start_sentinel(
    folder: RunFolder | SweepFolder, lease: Lease, attempt: int = 0, disown: bool = False
) -> None:
    """Starts the process that sends a run's or a sweep's alerts.

    The target reaches it through the environment, which only the user can read. With `disown` it is
    no child of this process, so a stop of a command doesn't wait for it.
    """
    if not (target := chosen_target()):
        if os.environ.get(ALERTS_VARIABLE):
            _say(
                f"{folder.path.name} is a run of its own, so no alerts will be sent for it. "
                f"Set {NOTIFY_VARIABLE} inside the command."
            )
        return
    try:
        check_target(target)
        arguments = str(folder.path), str(attempt), lease.token, repr(time.time())
        command = [sys.executable, "-P", "-m", "tx_tui.engine.alerts.sentinel", *arguments]
        with folder.log_path.open("ab") as log:
            process = subprocess.Popen(
                ["/bin/sh", "-c", '"$@" &', "sh", *command] if disown else command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
    except (OSError, UserError) as error:
        _say(f"No alerts will be sent. {getattr(error, 'strerror', error)}")
        return
    threading.Thread(target=process.wait, daemon=True).start()
    _started.append(_Sentinel(process, folder, lease.token))


def await_alerts() -> None:
    """Gives the alerts of ended runs a moment, as a job's or a container's end would kill them."""
    deadline = time.monotonic() + _PARTING_SECONDS
    for sentinel in list(_started):
        process, folder, token = sentinel
        if not ((owner := holder(folder.lock_dir)) and owner.token == token):
            _started.remove(sentinel)
            with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
                if process.wait(max(deadline - time.monotonic(), 0)):
                    _say(f"An alert was not delivered. {folder.log_path} says why.")


def _say(text: str) -> None:
    with suppress(OSError, ValueError, AttributeError):
        sys.stderr.write(f"tx-tui: {text}\n")


# On import, so that it comes after the function with which a `watch` ends its run at exit.
atexit.register(await_alerts)
os.register_at_fork(after_in_child=_started.clear)
