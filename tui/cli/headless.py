"""Training without the app, and ending well on a signal or without a terminal."""

import os
import signal
import sys
import time
from contextlib import nullcontext

from tx_tui.engine.hosting.foreground import ForegroundRun
from tx_tui.engine.hosting.progress import ProgressReporter, as_argument, outcome
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.lease import Lease
from tx_tui.engine.runs.status import Status
from tx_tui.tui.cli.bar import Bar
from tx_tui.tui.cli.output import abandon, is_terminal, note, say
from tx_tui.tui.shell.hang_up import catching_signals

_ECHO_SECONDS = 1  # `timeout` and the like pass one Ctrl+C on twice


class _OutputClosedError(Exception):
    """The terminal or the pipe is gone."""


class _Signals:
    """Makes SIGTERM and Ctrl+C save and stop the run. A hang-up is only noted."""

    def __init__(self) -> None:
        self.foreground: ForegroundRun | None = None
        self.stopped_by = 0
        self.hung_up = False
        self._stopped_at = 0.0

    def handle(self, number: int, _: object) -> None:
        if number == signal.SIGHUP:
            self.hung_up = True
        elif not self.stopped_by:
            self.stopped_by, self._stopped_at = number, time.monotonic()
            if self.foreground:  # from here, as the watching loop may be stuck on a full pipe
                self.foreground.request_stop()
        elif number == signal.SIGINT and time.monotonic() - self._stopped_at > _ECHO_SECONDS:
            if is_terminal(sys.stderr):
                os.write(sys.stderr.fileno(), b"\x1b[?25h\n")  # the bar hid the cursor
            os._exit(128 + number)


def train_headless(run: RunFolder, lease: Lease, *, is_new: bool, ascii_only: bool) -> int:
    """Trains, and returns the exit code.

    After a signal, that is the one that a shell would give.
    """
    signals = _Signals()
    with catching_signals(signals.handle):
        reporter = ProgressReporter(run)
        foreground = signals.foreground = ForegroundRun(run, lease, is_new=is_new)
        if signals.stopped_by:
            foreground.request_stop()
        try:
            status = _watch(foreground, reporter, signals, ascii_only)
        except (_OutputClosedError, OSError):
            abandon(sys.stdout)
            abandon(sys.stderr)
            if signals.stopped_by:
                foreground.watch(lambda _: None)
            else:
                foreground.leave()
            return 128 + (signals.stopped_by or signal.SIGHUP)
    say(outcome(run, status))
    if status.state == "finished":
        return 0
    note(f"Go on: tx-tui resume {as_argument(run)}")
    return 128 + signals.stopped_by if signals.stopped_by else 0


def _watch(
    foreground: ForegroundRun, reporter: ProgressReporter, signals: _Signals, ascii_only: bool
) -> Status:
    bar = Bar(ascii_only) if is_terminal(sys.stderr) else None

    def show(status: Status) -> None:
        # A terminal that has gone is no terminal, whether or not a SIGHUP came.
        if signals.hung_up or (bar and not sys.stderr.isatty()):
            raise _OutputClosedError
        if not bar:
            reporter.print_lines(status)
            return
        for line in reporter.news(status):
            bar.print_above(line)
        if signals.stopped_by:
            bar.show("Saving. Ctrl+C again quits without.", 0, 0)
        elif status.state != "preparing":
            figures = status.activity.text if status.activity else reporter.figures(status)
            bar.show(f"step {status.step:,}/{status.steps:,}", status.step, status.steps, figures)
        elif status.activity:
            bar.show(status.activity.text, status.activity.done, status.activity.total)
        else:
            bar.show("Starting", 0, 0)

    with bar or nullcontext():
        return foreground.watch(show)
