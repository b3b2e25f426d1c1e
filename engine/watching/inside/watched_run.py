"""Rank 0's side of a `watch`: it writes the run's folder, and reads its inbox."""

import math
import os
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from typing import Any, BinaryIO

from msgspec.structs import replace

from tx_tui.corpora.common.atomic import append
from tx_tui.corpora.errors import UserError
from tx_tui.engine.logs.checkup import keep_warnings
from tx_tui.engine.logs.roles import role
from tx_tui.engine.runs import events
from tx_tui.engine.runs.events import MAX_STEP, Metrics
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.inbox import commands
from tx_tui.engine.runs.inbox.commands import ControlState
from tx_tui.engine.runs.journal import Journal
from tx_tui.engine.runs.machine_log import log_machine
from tx_tui.engine.runs.queries import Answer, Query, Refusal, Reply
from tx_tui.engine.runs.store.collection import is_run_name
from tx_tui.engine.watching.inside.outcome import outcome
from tx_tui.engine.watching.inside.stack import report_stack
from tx_tui.engine.watching.inside.values import PendingRows
from tx_tui.engine.watching.joint import Joint
from tx_tui.engine.watching.recorder import Recorder
from tx_tui.engine.watching.remote import NO_MODEL
from tx_tui.engine.watching.script_runs import claim_script, script_config, usable_name
from tx_tui.engine.watching.texts import encode_text

_WRITING_SECONDS = 1.0  # between two writes of the status, each as dear as fifteen rows
_LISTENING_SECONDS = 0.2
_QUIET_SECONDS = 1.5
_LR, _SPEED = "train/lr", "train/steps_per_sec"


class WatchedRun:
    def __init__(
        self,
        name: str,
        settings: object,
        answer: Callable[[Query], Answer],
        model: Mapping[str, Any],
        resume: bool,
    ) -> None:
        self.refusal = ""
        """Why the run could not be resumed, if that was asked for."""
        self._joint = Joint.join()
        if self._joint:
            folder, self._lease = self._joint.run, self._joint.lease
            started_as = folder.script() or script_config(())
            config = script_config(started_as.command, settings, model)
            folder.write_config(replace(config, checksum=started_as.checksum))
        else:
            config, name = (
                script_config(sys.argv, settings, model, with_options=False),
                name if is_run_name(name) else usable_name(name),
            )
            try:
                folder, self._lease = claim_script(config, name, name, resume)
            except UserError as error:  # the name is taken, most often by the script's last run
                self.refusal = str(error) if resume else ""
                folder, self._lease = claim_script(config, None, usable_name(name))
        self._journal = Journal(folder, self._lease)
        self._find_inboxes()
        self._files = ExitStack()
        with suppress(OSError):
            self._files.enter_context(self._lease.tracked())
        self._events: BinaryIO | None = None
        self._is_writable, self._is_line_cut = True, False
        self._is_steady = False
        """Whether a row can go straight to the file, as none is waiting before it."""
        self._unnoted: list[Metrics] = []
        self.status = self._journal.status
        self.control = ControlState()
        """What viewers have asked for."""
        self.pending = PendingRows()
        self._recorder = Recorder(self._journal)
        self._answer = answer
        self._names: set[str] = set()
        self._own_roles: set[str] = set()
        self.step, self._rated_step = 0, -1
        self._timed: Metrics | None = None
        self._written_at = self._listened_at = 0.0
        self._origin = time.monotonic() - self._recorder.earlier_seconds
        self._ended = threading.Event()
        self._writing = threading.RLock()
        if not self._joint:
            with suppress(OSError):
                self._journal.begin()
        threading.Thread(target=self._beat, name="heartbeat", daemon=True).start()
        log_machine(self._journal, self._ended)
        report_stack(self._journal, self._ended)

    @property
    def folder(self) -> RunFolder:
        """The run's folder, which changes if it is moved."""
        return self._journal.run

    @property
    def seconds(self) -> float:
        """The run's time without pauses. Questions count, so that the speed shows their cost."""
        return time.monotonic() - self._origin

    def record(self, step: int, values: Mapping[str, Any], lr: float | None) -> bool:
        """Takes a step's values, and returns whether it is time to `write_if_due` and `listen`.

        Numbers on the CPU go to the file at once, so that no signal or crash can lose them.
        """
        if not 0 <= step <= MAX_STEP:
            raise ValueError(f"{step} is no step")
        now, self.step = time.monotonic(), step
        is_due = now - self._listened_at >= _LISTENING_SECONDS
        with self._writing:
            if self._is_steady and self._write_plainly(step, now, values, lr):
                return is_due
            self._is_steady = False
            self.pending.add(step, now - self._origin, lr, values)
            if self._is_writable and (is_due or self.pending.are_all_on_cpu):
                self._append_rows()
            if self.pending.texts:
                lines = b"".join(encode_text(step, *each) for each in self.pending.texts)
                self._journal.write(lambda run: append(run.texts_path, lines))
            self._is_steady = self.pending.is_empty and not self._recorder.awaits_restart
        return is_due

    def _write_plainly(
        self, step: int, now: float, values: Mapping[str, Any], lr: float | None
    ) -> bool:
        """Writes numbers on the CPU under known names, and returns False for anything else.

        Most steps end here. A step leaves the caches cold, so each call costs microseconds.
        """
        if not (self._events and self._is_writable) or self._is_line_cut:
            return False
        seconds = int((now - self._origin) * 1000 + 0.5) / 1000  # `round` is slower
        if self._timed is None or seconds - self._timed.time > _WRITING_SECONDS:
            return False  # this row is to carry the speed
        own, names, tensor_class = {}, self._names, self.pending.tensor_class
        try:
            for name, value in values.items():
                if type(value) is tensor_class and value.is_cpu:
                    value = value.item()
                if type(value) is not float or name not in names:
                    return False
                own[name] = value
        except RuntimeError:  # a tensor of several numbers
            return False
        self._unnoted.append(row := Metrics(step, seconds, 0, own))
        self._add_rate(row, lr)
        if own:
            line, self._is_writable = events.encode(row), False
            self._is_line_cut = self._events.write(line) < len(line)
            self._is_writable = True
        return True

    def record_late(self, step: int, values: Mapping[str, Any]) -> None:
        """Adds numbers to the run after it has ended, as a test after training does."""
        self.pending.add(step, self.seconds, None, values)
        if self._lease.held() or self._lease.was_last():
            rows = (events.encode(row) for row, _ in self.pending.take(wait=True))
            append(self.folder.events_path, b"".join(rows))

    def restart_at(self, step: int) -> None:
        """Takes back what was logged after `step`, the checkpoint from which the script goes on."""
        with self._writing:
            self._recorder.restart_at(step)

    def write_if_due(self) -> None:
        if time.monotonic() - self._written_at > _WRITING_SECONDS:
            self.write()

    def write(self, wait: bool = False) -> None:
        """Writes the status, and the rows that are left."""
        with self._writing:
            try:
                self._append_rows(wait)
            finally:
                self._publish()

    def _publish(self) -> None:
        self._written_at = time.monotonic()
        rows, self._unnoted = self._unnoted, []
        self._recorder.note(rows)
        self.status.step = max(self.status.step, self.step)
        self._close_events()  # so that the lease is checked again, and NFS shows the rows
        self._journal.publish()

    def _append_rows(self, wait: bool = False) -> None:
        rows = [self._with_rate(row, lr) for row, lr in self.pending.take(wait)]
        while rows and self._recorder.awaits_restart:
            self._recorder.look_for_restart(rows[0])
            self._timed = None
            self._write_rows([rows.pop(0)])
        if rows:
            self._write_rows(rows)

    def _write_rows(self, rows: list[Metrics]) -> None:
        self._time(rows[-1])
        self._unnoted += rows
        lines = b"".join([events.encode(row) for row in rows if row.values])
        self._is_writable = False  # after a failure, only `write` tries again
        if self._events is None:
            self._events = self._journal.write(lambda run: run.events_path.open("ab", buffering=0))
        if self._is_line_cut:  # by a full disk
            lines = b"\n" + lines
        if lines:
            self._is_line_cut = self._events.write(lines) < len(lines)
        self._is_writable = True

    def _close_events(self) -> None:
        file, self._events = self._events, None
        if file:
            file.close()

    def _find_inboxes(self) -> None:
        self._inbox = Joint(self.folder).mailbox if self._joint else self.folder.mailbox
        self._inboxes = {str(self._inbox.folder), str(self.folder.mailbox.folder)}

    def _with_rate(self, row: Metrics, lr: float | None) -> Metrics:
        if not self._names.issuperset(row.values):
            self._names.update(row.values)
            self._own_roles.update(map(role, row.values))
        self._add_rate(row, lr)
        return row

    def _add_rate(self, row: Metrics, lr: float | None) -> None:
        # A rate that the script logs is its scheduler's, without our factor.
        is_wanted = "lr" not in self._own_roles or self.control.factor != 1
        if lr is not None and row.step != self._rated_step and is_wanted:
            row.values[_LR] = float(lr)
        self._rated_step = row.step
        self.status.lr = float(lr) if lr and math.isfinite(lr) else 0.0

    def listen(self) -> bool:
        """Takes commands, and answers questions. True if there were any."""
        self._listened_at = time.monotonic()
        was_asked = False
        with suppress(FileNotFoundError):  # the folder may have been moved
            if not (self._journal.moved or any(map(os.listdir, self._inboxes))):
                return False  # most often, so it must be cheap
        self._journal.check_lease()
        self._find_inboxes()
        for command in self._inbox.take_commands():
            self._obey(command)
            was_asked = True
        if "answer" in self.status.abilities or not self._joint:
            for address, question in self.folder.mailbox.take_questions():
                reply = Reply(question, self._answer(question.query), self.step)
                self.folder.mailbox.reply(address, reply)
                was_asked = True
        return was_asked

    def rest(self) -> None:
        """Waits for a moment of a pause, and listens."""
        origin, started = self._origin, time.monotonic()
        if self.status.state != "paused":
            self.status.state = "paused"
            self.write(wait=True)
            self._journal.mark("paused", "Paused")
        self._journal.check_lease()  # nobody could end the pause of a run whose folder has gone
        if self._joint and not self.folder.is_live():  # nor of one whose commands nobody passes on
            raise UserError("the process of `tx-tui run` was killed")
        time.sleep(_LISTENING_SECONDS)
        self.listen()
        self._origin = origin + time.monotonic() - started

    def end_pause(self) -> None:
        self.control = replace(self.control, paused=False)
        if self.status.state == "paused":
            self.status.state = "training"
            self.write()
            self._journal.mark("continued", "Continued")

    def close(self, error: BaseException | None) -> None:
        self._ended.set()
        self._answer = lambda _: Refusal(NO_MODEL)  # so that the model can be freed
        self.status.abilities, self.status.state = (), "training"
        try:
            self.write(wait=True)
        finally:
            if not self._joint:  # otherwise the run ends with the command
                state, cause = outcome(error, bool(self.control.stops))
                if state == "stopped":
                    with suppress(OSError):
                        self._journal.mark("stopped", "Stopped")
                self._journal.end(state, cause)
                self._lease.release()
                if "numpy" in sys.modules:
                    keep_warnings(self.folder, self.status)
            self._files.close()

    def _time(self, row: Metrics) -> None:
        """Adds the speed since the last row that has one, if that is long enough ago."""
        earlier = self._timed
        if earlier is None or row.step < earlier.step:
            self._timed = row
        elif row.step > earlier.step and (seconds := row.time - earlier.time) > _WRITING_SECONDS:
            self._timed = row
            if "speed" not in self._own_roles:
                row.values[_SPEED] = round((row.step - earlier.step) / seconds, 4)

    def _obey(self, command: commands.Command) -> None:
        state, mark = commands.interpret(command, self.control, self.status.abilities)
        if not (mark and mark[0] == "lr"):  # a pause is marked when it takes effect
            self.control = state
            return
        self.write()  # the rows so far had the old factor
        self.status.lr *= state.factor / self.control.factor if self.control.factor else 0
        self.control = state
        self._journal.publish()
        self._journal.mark(*mark)

    def _beat(self) -> None:
        """Keeps the lease alive, and writes the last status of a script that has gone quiet."""
        while not self._ended.wait(_QUIET_SECONDS):
            self._lease.beat()
            with suppress(Exception), self._writing:  # the next `log` meets the fault, and says so
                is_quiet = time.monotonic() - self._written_at > _QUIET_SECONDS
                if is_quiet and self._unnoted:
                    self._publish()
