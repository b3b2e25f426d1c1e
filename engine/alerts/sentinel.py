"""The process that sends a run's or a sweep's alerts. `launch.start_sentinel` starts it.

It stands apart from training. So it can't delay a step, and it outlives a run that is killed.
"""

import os
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from tx_tui.engine.alerts.delivery import deliver
from tx_tui.engine.alerts.lookout import Alert, Lookout, Patrol
from tx_tui.engine.alerts.target import NOTIFY_VARIABLE, chosen_target
from tx_tui.engine.logs.checkup import run_warnings
from tx_tui.engine.runs import lease
from tx_tui.engine.runs.attempts import Attempt
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.store.sweeps import SweepFolder

_POLL_SECONDS = 0.2
_SWEEP_POLL_SECONDS = 0.5
_HEAD_START_SECONDS = 1.0


def run_alerts(path: Path, attempt: int) -> Iterator[Alert]:
    lookout = Lookout(Attempt(RunFolder(path), attempt))
    while True:
        if not lookout.attempt.run.path.exists() and (moved := _moved_run()):
            lookout.attempt = Attempt(moved, attempt)
        yield from lookout.news()
        if lookout.is_over:
            return
        time.sleep(_POLL_SECONDS)


def _moved_run() -> RunFolder | None:
    """Finds a run that was moved, by its log, which this process has open as its stderr."""
    folders = (Path(file.path).parent for file in psutil.Process().open_files() if file.fd == 2)
    return next(map(RunFolder, filter(RunFolder.is_run, folders)), None)


def sweep_alerts(sweep: SweepFolder, token: str, since: float) -> Iterator[Alert]:
    """Yields an alert for each run's trouble, and one for the end of the whole sweep."""
    members = sweep.members()
    patrol, is_alive = Patrol(members.values, since, skip_end=lambda _: True), True
    while is_alive:
        time.sleep(_SWEEP_POLL_SECONDS)
        is_alive = (owner := lease.holder(sweep.lock_dir)) is not None and owner.token == token
        if not all(run.path.exists() for run in members.values()):  # one was renamed
            members |= sweep.members()
        yield from patrol.news()
    statuses = {run: run.status() for run in sweep.members().values()}
    states: Counter[str] = Counter()
    for run, status in statuses.items():
        has_diverged = any(warning.is_divergence for warning in run_warnings(run, status))
        states["diverged" if has_diverged else status.state] += 1
    tally = ", ".join(f"{count} {state}" for state, count in states.items())
    step = max((status.step for status in statuses.values()), default=0)
    if (was_stopped := sweep.was_stopped(token)) is None:
        yield Alert(sweep.name, "failed", step, f"Sweep {sweep.name} was killed: {tally}.")
    elif not was_stopped:
        text = f"Sweep {sweep.name} has ended: {tally}."
        yield Alert(sweep.name, "finished" if states["finished"] else "failed", step, text)


def main(path: Path, attempt: int, token: str, since: float) -> int:
    """Sends the alerts of a run's `attempt`, or of a sweep, which has none."""
    target, problems = chosen_target(), list[str]()
    del os.environ[NOTIFY_VARIABLE]  # or a command that starts a run would be told of that too
    # A scheduler signals all of a job's processes. This one stays to tell how the run took it.
    for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2:
        signal.signal(number, lambda *_: None)

    def send(alert: Alert) -> None:
        if why := deliver(alert, target):
            problems.append(why)
            with suppress(OSError, ValueError):
                line = f"The alert that {alert.run} {alert.event} was not delivered: {why}."
                print(line, file=sys.stderr, flush=True)

    alerts = run_alerts(path, attempt) if attempt else sweep_alerts(SweepFolder(path), token, since)
    sending: list[threading.Thread] = []
    for alert in alerts:
        # The one before comes first, unless the target is slow.
        sending.append(threading.Thread(target=send, args=(alert,)))
        if len(sending) > 1:
            sending[-2].join(_HEAD_START_SECONDS)
        sending[-1].start()
    for thread in sending:
        thread.join()
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3], float(sys.argv[4])))
