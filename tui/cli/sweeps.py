"""A sweep in the app, in the background, or here with a line for each run."""

import signal
import sys
from collections.abc import Iterator

from tx_tui.corpora.errors import UserError
from tx_tui.engine.experiments.results import tally
from tx_tui.engine.experiments.sweeps.launch import (
    claim_sweep,
    is_settled,
    spawn_sweep,
    states_of,
    stop_sweep,
)
from tx_tui.engine.experiments.sweeps.scheduler import Scheduler
from tx_tui.engine.hosting.progress import as_argument, outcome
from tx_tui.engine.runs.inbox.control import Control
from tx_tui.engine.runs.lease import Lease
from tx_tui.engine.runs.store.sweeps import SweepFolder, membership
from tx_tui.tui.cli.options import Hosting
from tx_tui.tui.cli.output import abandon, note, say
from tx_tui.tui.cli.screen import has_screen, open_app
from tx_tui.tui.shell.hang_up import catching_signals


def host_sweep(sweep: SweepFolder, hosting: Hosting) -> int:
    """Starts or resumes a sweep, and returns the exit code."""
    lease = claim_sweep(sweep)
    if hosting.headless or not (hosting.detach or has_screen()):
        return _run_here(sweep, lease)
    spawn_sweep(sweep, lease)
    if hosting.detach:
        note(f"Sweeping in the background. Watch it: tx-tui open {as_argument(sweep)}")
        say(sweep.name)
    else:
        open_app([str(sweep.path)], hosting.ascii_only)
    return 0


def stop(sweep: SweepFolder) -> None:
    if not sweep.is_live():
        note(f"{sweep.name} was not running.")
    stop_sweep(sweep)
    say(f"{sweep.name}: {tally(states_of(sweep))}")


class _Reporter:
    """Prints a line when a run starts, and one when it ends."""

    def __init__(self, sweep: SweepFolder, control: Control) -> None:
        self._control = control
        self._runs = list(sweep.members().values())
        self._open = {run: run.status() for run in self._runs if not is_settled(run.status())}

    def __call__(self) -> None:
        try:
            for line in self._news():
                note(line)
        except OSError:  # the terminal or the pipe is gone
            self._control.handover = True

    def _news(self) -> Iterator[str]:
        for run, before in list(self._open.items()):
            status = self._open[run] = run.status()
            count = f"[{self._runs.index(run) + 1}/{len(self._runs)}]"
            if status.live and not before.live and (own := membership(run)):
                varied = (f"{key}={value}" for key, value in own.varied.items())
                yield " ".join([count, run.name, *varied])
            elif status != before and not status.live:
                yield f"{count} {outcome(run, status)}. {status.cause}".rstrip()
                if is_settled(status):
                    del self._open[run]


def _run_here(sweep: SweepFolder, lease: Lease) -> int:
    """Runs a sweep here.

    SIGTERM and Ctrl+C stop it; after a hang-up it goes on in the background.
    """
    scheduler = Scheduler(sweep, lease)
    control, caught = scheduler.control, list[int]()

    def handle(number: int, _: object) -> None:
        caught.append(number)
        control.handover |= number == signal.SIGHUP
        control.stop |= number != signal.SIGHUP

    with catching_signals(handle):
        scheduler.run(_Reporter(sweep, control))
        if control.handover and not control.stop:
            spawn_sweep(sweep, lease)
            abandon(sys.stdout)
            abandon(sys.stderr)
            return 128 + signal.SIGHUP
    statuses = [run.status() for run in sweep.members().values()]
    say(f"{sweep.name}: {tally(states := states_of(sweep))}")
    if not control.stop and "finished" not in states:
        cause = next((status.cause for status in statuses if status.cause), "")
        raise UserError(f"No run of {sweep.name} finished. {cause}".rstrip())
    way_on = "Compare: tx-tui open" if all(map(is_settled, statuses)) else "Go on: tx-tui resume"
    note(f"{way_on} {as_argument(sweep)}")
    return 128 + caught[0] if caught else 0
