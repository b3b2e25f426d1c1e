"""Starting and stopping an engine, in a thread of this process or in a process of its own."""

import sys
import threading
import time
from pathlib import Path
from typing import Any

from tx_tui.corpora.errors import UserError
from tx_tui.engine.alerts.launch import begin_attempt
from tx_tui.engine.hosting.session import Session
from tx_tui.engine.runs.attempts import settle_attempt
from tx_tui.engine.runs.checkpoint_index import resume_point
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.inbox.commands import Stop
from tx_tui.engine.runs.lease import Lease
from tx_tui.engine.runs.resuming import plan_resume


def claim(run: RunFolder, alerts: bool = True, **changes: Any) -> Lease:
    """Take the right to train a new or earlier run, with the `changes` of `plan_resume`."""
    config = run.config()
    if run.is_packed:
        raise UserError(
            f"{run.name!r} is a pack. `tx-tui resume FILE.zip --steps N` trains a copy of it."
        )
    status = run.status()
    resume_point(run.checkpoints_dir)  # if it can't be read, that is said before anything changes
    with run.claiming() as lease:
        settle_attempt(run, status)
        plan_resume(run, config, status, **changes)
    begin_attempt(run, lease, [Path(sys.argv[0]).name, *sys.argv[1:]], alerts)
    return lease


def spawn(run: RunFolder, lease: Lease) -> None:
    """Train in a process session of its own, which outlives this process and its terminal."""
    lease.pass_to_module("tx_tui.engine.hosting.worker", run.log_path)


class EngineThread:
    """An engine in this process. It starts at once; watch it through the run folder."""

    def __init__(self, run: RunFolder, lease: Lease) -> None:
        self._lease = lease
        self._session = Session(run, lease)
        self.journal = self._session.journal
        self._thread = threading.Thread(target=self._session.run, name="engine", daemon=True)
        self._thread.start()

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def wait(self, timeout: float | None = None) -> None:
        self._thread.join(timeout)

    def request_stop(self) -> None:
        """Save and stop at the next step boundary. Safe in a signal handler."""
        self._session.control.stop = True

    def stop(self) -> None:
        """Save and stop; returns once that is done."""
        self.request_stop()
        self.wait()

    def detach(self) -> None:
        """Save, and go on in a process of its own; returns once that process has the run."""
        self._session.control.handover = True
        self.wait()
        if self._session.handed_over:
            self._session.handed_over = False
            spawn(self.journal.run, self._lease)


def stop_run(run: RunFolder, patience: float = 120) -> None:
    """Tell a live run, wherever its engine is, to save and stop; returns once it has."""
    if run.is_live():
        run.mailbox.send(Stop())
    asked = time.time()
    while run.is_live():
        if time.time() - max(asked, run.status().progressed_at) > patience:
            raise UserError(
                f"Run {run.name!r} has not answered for {patience:.0f} s. It will stop when it "
                f"wakes; {run.log_path} may say more."
            )
        time.sleep(0.05)
