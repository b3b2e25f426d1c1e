"""The process that holds a command's run: `python -m ...supervisor RUN TOKEN COMMAND...`.

It reads all that the command prints, whatever else fails: a pipe left unread would end the script.
"""

import os
import select
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from tx_tui.corpora.printable import printable
from tx_tui.engine.logs.formats.printed_lines import PrintedLines, Row
from tx_tui.engine.runs.commands import Stop
from tx_tui.engine.runs.events import Metrics, Rewind
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.journal import Journal
from tx_tui.engine.runs.lease import Lease
from tx_tui.engine.runs.queries import Refusal, Reply
from tx_tui.engine.watching.command import Interruption, standby
from tx_tui.engine.watching.output import failure_cause
from tx_tui.engine.watching.recorder import Recorder
from tx_tui.engine.watching.remote import NO_MODEL
from tx_tui.engine.watching.script_runs import RUN_VARIABLE, Joint

_TICK_SECONDS = 0.1
_DRAINING_SECONDS = 1.0  # a process that the command left behind may print for ever
_CHUNK_BYTES = 1 << 16
_KEPT_BYTES = 1 << 14
_CANNOT_EXECUTE = 126


class CommandSupervisor:
    def __init__(self, run: RunFolder, lease: Lease) -> None:
        self._run, self._lease = run, lease
        self._journal = Journal(run, lease)
        self._recorder = Recorder(self._journal)
        self._parser = PrintedLines(whole_steps=True)
        self._joint = Joint(run)
        self._joined = self._has_news = self._stop_asked = False
        self._unparsed = self._last_output = b""
        self._told_notes = 0
        self._faults: set[type] = set()
        self._started = time.monotonic()

    def request_stop(self, *_: object) -> None:
        self._stop_asked = True

    def supervise(self, command: Sequence[str]) -> None:
        with self._surviving():
            self._journal.begin()
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env={"PYTHONUNBUFFERED": "1", **os.environ, RUN_VARIABLE: str(self._run.path)},
                start_new_session=True,
            )
        except OSError as error:
            self._journal.status.exit_code = _CANNOT_EXECUTE
            cause = f"Can't start {command[0]}: {error.strerror}. Put its interpreter before it."
            self._journal.end("failed", printable(cause))
            return
        with process, standby(process, self._run.output_path):
            with self._surviving():
                Lease.claim(self._run.command_lock_dir).pass_to(process.pid)
            interruption = Interruption(process.pid)
            self._follow(process, interruption)
        self._end(process.returncode, interruption.begun)

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if type(error) not in self._faults:
                self._faults.add(type(error))
                with suppress(OSError):
                    traceback.print_exc()

    def _follow(self, process: "subprocess.Popen[bytes]", interruption: Interruption) -> None:
        assert process.stdout
        pipes, ticked = [process.stdout.fileno()], 0.0
        while process.poll() is None or not interruption.over:
            self._read(pipes, _TICK_SECONDS)
            if time.monotonic() - ticked >= _TICK_SECONDS:
                ticked = time.monotonic()
                with self._surviving():
                    self._attend()
                if self._stop_asked:
                    self._stop_asked = False
                    interruption.escalate()
                interruption.follow_up()
        deadline = time.monotonic() + _DRAINING_SECONDS
        while pipes and time.monotonic() < deadline:
            self._read(pipes, _TICK_SECONDS)

    def _read(self, pipes: list[int], timeout: float) -> None:
        if not select.select(pipes, [], [], timeout)[0]:
            return
        if not (data := os.read(pipes[0], _CHUNK_BYTES)):
            pipes.clear()
            return
        self._has_news = True
        self._last_output = (self._last_output + data)[-_KEPT_BYTES:]
        with self._surviving():
            self._journal.check_lease()
            with self._run.output_path.open("ab") as file:
                file.write(data)
        if not self._joined:
            data = self._unparsed + data
            end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
            self._unparsed = data[end:][-_KEPT_BYTES:]
            with self._surviving():
                self._record(self._parser.read(data[:end].decode(errors="replace")))

    def _record(self, found: Iterable[Row | Rewind]) -> None:
        seconds, rows = round(time.monotonic() - self._started, 3), list[Metrics]()
        for each in found:
            if isinstance(each, Rewind):
                rows.clear()
                self._recorder.rewind()
            else:
                rows.append(Metrics(int(each.step), seconds, 0, each.values))
        self._recorder.write(rows)
        for note in self._parser.notes[self._told_notes :]:
            self._told_notes += 1
            self._journal.mark("note", note)

    def _attend(self) -> None:
        mailbox = self._run.mailbox
        self._journal.check_lease()
        self._lease.beat()
        for command in mailbox.take_commands():
            if isinstance(command, Stop):
                self._stop_asked = True
            elif self._joined:
                self._joint.mailbox.send(command)
        if not self._joined and self._joint.requested:
            self._joined = True
            self._run.events_path.write_bytes(b"")  # what it logs replaces what it printed
            self._joint.agree()
        if not (self._joined and "answer" in self._run.status().abilities):
            for address, question in mailbox.take_questions():
                mailbox.reply(address, Reply(question, Refusal(NO_MODEL), None))
        if self._has_news and not self._joined:
            self._has_news = False
            self._journal.publish()

    def _end(self, return_code: int, stopped: bool) -> None:
        journal = self._journal
        with self._surviving():
            if self._joined:
                journal.status = self._run.status()
            else:
                last_line = self._parser.read(self._unparsed.decode(errors="replace"))
                self._record([*last_line, *self._parser.flush()])
            if stopped:
                journal.mark("stopped", "Stopped")
        journal.status.abilities = ()
        journal.status.exit_code = return_code if return_code >= 0 else 128 - return_code
        if stopped or not return_code:
            journal.end("stopped" if stopped else "finished")
        else:
            journal.end("failed", failure_cause(return_code, self._last_output))


def main(path: str, token: str, *command: str) -> None:
    run = RunFolder(Path(path))
    sys.stdin.read()  # the parent closes it once the lease is ours
    if not (lease := Lease.inherit(run.lock_dir, token)):
        sys.exit("The run's folder was deleted or moved before its command started.")
    supervisor = CommandSupervisor(run, lease)
    # Handled, even if they came ignored, so that the command gets them back at their defaults.
    signal.signal(signal.SIGINT, supervisor.request_stop)
    signal.signal(signal.SIGTERM, supervisor.request_stop)
    try:
        supervisor.supervise(command)
    finally:
        lease.release()


if __name__ == "__main__":
    main(*sys.argv[1:])
