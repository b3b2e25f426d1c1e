"""How a `watch` inside `tx-tui run` joins the run that is there, and is asked to stop."""

import os
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tx_tui.corpora.common.atomic import FOLDER_MODE, discard
from tx_tui.engine.alerts.launch import start_sentinel
from tx_tui.engine.alerts.target import ALERTS_VARIABLE
from tx_tui.engine.runs.attempts import attempts
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.inbox.commands import Stop
from tx_tui.engine.runs.inbox.mailbox import Mailbox
from tx_tui.engine.runs.lease import Lease, holder

RUN_VARIABLE = "TX_TUI_RUN"
_JOINING_SECONDS = 10
# How long each stage of a stop may take before the command is interrupted.
_STAGE_SECONDS = {"unheard": 60.0, "saving": 600.0, "closed": 60.0, "exited": 3.0}


class Joint:
    """Where a `watch` meets the supervisor of `tx-tui run`.

    The watch asks, by making a folder and claiming a lease in it. The supervisor agrees, by making
    an inbox there. From then on the watch writes the events and the status, and gets the commands.
    """

    def __init__(self, run: RunFolder) -> None:
        self.run = run
        self._request = run.path / "watch"
        self.lock_dir = self._request / "lock"
        self.mailbox = Mailbox(self._request / "inbox")

    @classmethod
    def join(cls) -> "Joint | None":
        """Joins the run of `tx-tui run`.

        Only the first watch of a command that is still running can.
        """
        if not (path := os.environ.get(RUN_VARIABLE)):
            return None
        joint = cls(RunFolder(Path(path)))
        deadline = time.monotonic() + _JOINING_SECONDS
        with suppress(OSError):
            joint._request.mkdir(FOLDER_MODE)
            Lease.claim(joint.lock_dir)
            while joint.run.is_live() and time.monotonic() < deadline:
                if joint.mailbox.folder.is_dir():
                    joint._start_alerts()
                    return joint
                time.sleep(0.01)
        return None

    def _start_alerts(self) -> None:
        """Starts alerts if a launcher has set a target that `tx-tui run` never saw."""
        if not os.environ.get(ALERTS_VARIABLE):
            for attempt in attempts(self.run)[-1:]:
                start_sentinel(self.run, self.lease, attempt.number, disown=True)

    @property
    def requested(self) -> bool:
        return (self.lock_dir / "1").is_dir()

    @property
    def process(self) -> psutil.Process | None:
        """The watch's process, while it runs on this machine."""
        with suppress(psutil.Error):
            if (owner := holder(self.lock_dir)) and owner.host == os.uname().nodename:
                process = psutil.Process(owner.pid)
                # In a container, the same number means another process.
                return process if abs(process.create_time() - owner.started) < 2 else None
        return None

    @property
    def lease(self) -> Lease:
        """The supervisor's lease, which the watch shares."""
        return Lease.shared(self.run.lock_dir)

    def clear(self) -> None:
        """Lets the watch of a new attempt join."""
        discard(self._request)

    def agree(self) -> None:
        self.mailbox.reset()

    def stage_of_stop(self) -> str:
        if not holder(self.lock_dir):
            return "exited"
        if "stop" not in self.run.status().abilities:
            return "closed"
        return "unheard" if any(self.mailbox.folder.glob("command.*")) else "saving"


class StopRequest:
    """Asks a watch that can save and stop by itself to do so, as it would without `tx-tui run`."""

    def __init__(self, joint: Joint) -> None:
        joint.mailbox.send(Stop())
        self.sent_at = self._since = time.monotonic()
        self._stage = "unheard"

    def is_overdue(self, joint: Joint) -> bool:
        if (stage := joint.stage_of_stop()) != self._stage:
            self._stage, self._since = stage, time.monotonic()
        return time.monotonic() - self._since > _STAGE_SECONDS[stage]
