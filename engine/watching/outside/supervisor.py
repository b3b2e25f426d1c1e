"""The process that holds a command's run: `python -m ...supervisor RUN TOKEN RELAY`.

RELAY is the number of a pipe to `run --headless`, or `-`. The command comes as JSON on stdin.
Whatever fails in here, the command goes on, its output is passed on, and its exit code is told.
"""

import json
import math
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from tx_tui.corpora.common.printable import printable
from tx_tui.engine.alerts.target import ALERTS_VARIABLE, NOTIFY_VARIABLE
from tx_tui.engine.logs.checkup import keep_warnings
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.inbox.commands import Stop
from tx_tui.engine.runs.journal import Journal
from tx_tui.engine.runs.lease import Lease, holder
from tx_tui.engine.runs.machine_log import log_machine
from tx_tui.engine.runs.queries import Refusal, Reply
from tx_tui.engine.runs.status import State
from tx_tui.engine.watching.joint import RUN_VARIABLE, Joint, StopRequest
from tx_tui.engine.watching.outside.family import (
    ECHO_SECONDS,
    Family,
    Interruption,
    Reaper,
    catches,
    shell_code,
)
from tx_tui.engine.watching.outside.output import failure_cause
from tx_tui.engine.watching.outside.own_logs import OwnLogs
from tx_tui.engine.watching.outside.pump import Pump, standby
from tx_tui.engine.watching.outside.relay import Ended, Notice, Relay
from tx_tui.engine.watching.outside.signals import WARNINGS, pass_on
from tx_tui.engine.watching.outside.transcript import Transcript
from tx_tui.engine.watching.remote import NO_MODEL
from tx_tui.engine.watching.shield import Shield, to_stderr

_TICK_SECONDS = 0.1
_ENDING_TICK_SECONDS = 0.02
_LINGERING_SECONDS = 2.0
_SAVING_SECONDS = 600.0
_SWITCH_SECONDS = 0.001  # the pump must get its turn soon while output is being charted
_WORTH_WAITING_BYTES = 1 << 19
_CANNOT_EXECUTE = 126


class CommandSupervisor:
    def __init__(self, run: RunFolder, lease: Lease, relay: Relay) -> None:
        self._lease, self._relay = lease, relay
        self._journal = Journal(run, lease)
        self._transcript = Transcript(self._journal)
        self._shield = Shield(self._tell)
        self._joined = self._has_news = self._stop_asked = False
        self._stop_request: StopRequest | None = None
        self._command_lease: Lease | None = None
        self._own_logs: OwnLogs | None = None
        self._dropped_bytes = 0
        self._leave_machine = threading.Event()
        self._warnings: list[int] = []
        self._warned_at: dict[int, float] = {}

    @property
    def _run(self) -> RunFolder:
        """The run's folder, wherever it has been moved to."""
        return self._journal.run

    def request_stop(self, *_: object) -> None:
        self._stop_asked = True

    def hear_warning(self, number: int, _: object) -> None:
        """Notes a warning signal.

        A scheduler signals all of a job's processes, so one warning may come twice.
        """
        now = time.monotonic()
        if now > self._warned_at.get(number, -math.inf) + ECHO_SECONDS:
            self._warned_at[number] = now
            self._warnings.append(number)

    def supervise(self, command: Sequence[str]) -> None:
        with self._shield:
            self._journal.begin()
        with self._shield:
            self._own_logs = OwnLogs(self._journal, self._transcript, command)
        reaper, (pipe, writing_end) = Reaper(), os.pipe()
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=writing_end,
                stderr=writing_end,
                env={"PYTHONUNBUFFERED": "1", **os.environ, RUN_VARIABLE: str(self._run.path)},
                start_new_session=True,
            )
        except OSError as error:
            cause = f"Can't start {command[0]}: {error.strerror}. Put its interpreter before it."
            self._end("failed", _CANNOT_EXECUTE, printable(cause))
            return
        os.close(writing_end)
        if self._own_logs:
            self._own_logs.begin(process.pid)
        log_machine(self._journal, self._leave_machine)
        with standby(pipe, process.pid, self._run.output_path):
            with self._shield:
                self._command_lease = Lease.claim(self._run.command_lock_dir)
                self._command_lease.pass_to(process.pid)
            pump, family = Pump(pipe, self._relay), Family(process.pid, pipe)
            interruption = Interruption(family)
            self._follow(pump, reaper, family, interruption)
            pump.drain()
            self._keep_output(pump, 0)
        reaper.collect(process.pid)
        code = process.returncode = -signal.SIGKILL if reaper.code is None else reaper.code
        if not interruption.begun and (warning := self._heeded_warning(code)):
            self._end("stopped", code, f"Stopped by {signal.Signals(warning).name}.")
        elif interruption.begun or (self._stop_request and not code):
            self._end("stopped", code)
        elif code:
            self._end("failed", code, failure_cause(code, pump.tail))
        else:
            self._end("finished", code)

    def _heeded_warning(self, code: int) -> int | None:
        """The signal that the command ended for. After SIGUSR1, some scripts save and go on."""
        if signal.SIGTERM in self._warned_at:
            return signal.SIGTERM
        status = self._run.status()
        for number, heard_at in self._warned_at.items():
            is_soon = time.monotonic() < heard_at + _SAVING_SECONDS
            is_early = not code and is_soon and not 0 < status.steps <= status.step
            if is_early or shell_code(code) == 128 + number:
                return number
        return None

    def _pass_warnings_on(self, family: Family) -> None:
        """Passes warning signals on.

        A Trainer without a handler is asked to save and stop instead.
        """
        while self._warnings:
            number, process = self._warnings.pop(0), Joint(self._run).process
            can_stop = self._joined and "stop" in self._run.status().abilities
            if can_stop and not (process and catches(process, number)):
                self._stop_asked |= not self._stop_request
            else:
                pass_on(family, number)

    def _tell(self, text: str) -> None:
        to_stderr(text)
        self._relay.send(Notice(text))

    def _follow(
        self, pump: Pump, reaper: Reaper, family: Family, interruption: Interruption
    ) -> None:
        """Follows the command until all of its processes have ended."""
        ticked = led_at = 0.0
        while True:
            wait = _ENDING_TICK_SECONDS if pump.has_ended else _TICK_SECONDS
            self._keep_output(pump, 0 if self._transcript.is_behind else wait)
            self._chart_some()
            reaper.collect(family.session)
            now = time.monotonic()
            if reaper.code is None:
                led_at = now
            elif pump.has_ended and not family.living():
                return
            if now - ticked < _TICK_SECONDS:
                continue
            ticked = now
            with self._shield:
                self._attend(family)
            with self._shield:
                self._pass_warnings_on(family)
            self._stop_if_asked(interruption)
            if interruption.over:
                return
            if reaper.code is not None and now - led_at > _LINGERING_SECONDS:
                with self._shield:
                    self._name_leftovers(family)

    def _keep_output(self, pump: Pump, wait_seconds: float) -> None:
        data = b"".join(pump.for_disk.take(wait_seconds))
        if data:
            self._has_news = True
            with self._shield:
                self._transcript.append(data)
        if dropped := pump.dropped_bytes - self._dropped_bytes:
            self._dropped_bytes += dropped
            self._transcript.missing_bytes += dropped
            self._shield.say("hung", "The disk did not answer, so output.log lacks some output.")

    def _chart_some(self) -> None:
        self._has_news |= self._transcript.is_behind
        with self._shield:
            self._transcript.chart_some()
        with self._shield:
            if self._own_logs and self._own_logs.chart_some():
                self._has_news = True

    def _attend(self, family: Family) -> None:
        self._journal.check_lease()
        self._lease.beat()
        mailbox, joint = self._run.mailbox, Joint(self._run)
        for command in mailbox.take_commands():
            if isinstance(command, Stop):
                self._stop_asked = True
            elif self._joined:
                joint.mailbox.send(command)
        if not self._joined and joint.requested:
            self._joined = True
            self._leave_machine.set()  # the watch logs its own, which may be another
            if self._own_logs:
                self._own_logs.abandon()
            self._own_logs = None
            self._transcript.stop_charting()
            if process := joint.process:
                family.add(process.pid)
            joint.agree()
        if not (self._joined and "answer" in self._run.status().abilities):
            for address, question in mailbox.take_questions():
                mailbox.reply(address, Reply(question, Refusal(NO_MODEL), None))
        if self._has_news and not self._joined:
            self._has_news = False
            self._journal.publish()

    def _stop_if_asked(self, interruption: Interruption) -> None:
        is_asked, self._stop_asked = self._stop_asked, False
        if not interruption.begun and self._joined:
            with self._shield:
                is_asked = self._must_interrupt(is_asked)
        if is_asked:
            interruption.escalate()
        interruption.follow_up()

    def _must_interrupt(self, is_asked: bool) -> bool:
        """Whether to interrupt now.

        A watch that can save and stop is asked first, and given time.
        """
        if request := self._stop_request:
            is_asked_again = is_asked and time.monotonic() > request.sent_at + ECHO_SECONDS
            return is_asked_again or request.is_overdue(Joint(self._run))
        if is_asked and "stop" in self._run.status().abilities:
            self._stop_request = StopRequest(Joint(self._run))
            self._tell("The script stops at the end of its step. Stop again to interrupt it.")
            return False
        return is_asked

    def _name_leftovers(self, family: Family) -> None:
        """Says why the run goes on, and lets `stop` find it should this process be killed."""
        if process := next(iter(family.living()), None):
            text = f"The command has ended, and the run goes on with its process {process.pid}."
            self._shield.say("leftovers", text)
            if self._command_lease and not holder(self._run.command_lock_dir):
                self._command_lease.pass_to(process.pid)

    def _end(self, state: State, return_code: int, cause: str = "") -> None:
        """Ends the run.

        After a flood of output it tells the end first, so nobody waits for charting.
        """
        journal, transcript = self._journal, self._transcript
        self._leave_machine.set()
        if self._joined:
            with self._shield:
                journal.check_lease()
                journal.status = self._run.status()
                journal.status.step = max(journal.status.step, self._run.last_logged_step())
        journal.status.abilities, journal.status.exit_code = (), shell_code(return_code)
        if is_flood := transcript.uncharted_bytes > _WORTH_WAITING_BYTES:
            journal.end(state, cause)
            self._relay.send(Ended(journal.status, transcript.uncharted_bytes))
        while transcript.is_behind:
            self._chart_some()
            with self._shield:
                self._lease.beat()
                journal.publish(now=False)
        with self._shield:
            transcript.chart_last_line()
        with self._shield:
            if self._own_logs:
                self._own_logs.finish()
        with self._shield:
            if state == "stopped":
                journal.mark("stopped", "Stopped")
        journal.end(state, cause)
        self._lease.release()
        if not is_flood:
            self._relay.send(Ended(journal.status))
        keep_warnings(self._run, journal.status)


def main(path: str, token: str, relay_pipe: str) -> None:
    run = RunFolder(Path(path))
    command = json.load(sys.stdin)  # the parent closes it once the lease is ours
    if not (lease := Lease.inherit(run.lock_dir, token)):
        sys.exit("The run's folder was deleted or moved before its command started.")
    # The target is removed, or the command could print it into the run.
    os.environ[ALERTS_VARIABLE] = "1" if os.environ.pop(NOTIFY_VARIABLE, "").strip() else ""
    sys.setswitchinterval(_SWITCH_SECONDS)
    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(lease.tracked())
        relay = Relay(None if relay_pipe == "-" else int(relay_pipe))
        stack.callback(relay.close)
        stack.callback(lease.release)
        supervisor = CommandSupervisor(run, lease, relay)
        # Handled, even if they came ignored, so that the command gets them back at their defaults.
        signal.signal(signal.SIGINT, supervisor.request_stop)
        for number in WARNINGS:
            signal.signal(number, supervisor.hear_warning)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT, *WARNINGS])
        supervisor.supervise(command)


if __name__ == "__main__":
    main(*sys.argv[1:])
