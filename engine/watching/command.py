"""Starting a command as a run, and ending it with all that it has started."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from msgspec.structs import replace

from tx_tui.corpora.atomic import FILE_MODE
from tx_tui.corpora.errors import UserError
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.watching.script_runs import claim_script, script_config, usable_name

# Each signal, and how long it is given. A script may save a checkpoint on the first.
_ESCALATION = ((signal.SIGINT, 20.0), (signal.SIGTERM, 10.0), (signal.SIGKILL, 1.0))
_ECHO_SECONDS = 1  # `timeout` and the like pass one Ctrl+C on twice
_SCRIPT_SUFFIXES = (".py", ".sh")
# It gets a line on stdin if the supervisor ends well. The last `cat` is for a full disk.
_STANDBY = """exec 3<&1 >/dev/null
read -r _ || (kill -0 "$1" && printf '\\n%s\\n' "$2"; cat <&3) >>"$0"
exec cat <&3"""


def start_command(command: Sequence[str], name: str | None = None) -> RunFolder:
    """Returns at once. The command runs under a supervisor, which outlives this process."""
    _check_program(command)
    scripts = (word for word in command if word.endswith(_SCRIPT_SUFFIXES))
    stem = usable_name(Path(next(scripts, command[0])).stem)
    run, lease = claim_script(script_config(command), name, stem)
    run.output_path.touch(FILE_MODE)
    lease.pass_to_module("tx_tui.engine.watching.supervisor", run.log_path, command)
    return run


def _check_program(command: Sequence[str]) -> None:
    if not command:
        raise UserError("There is no command to run. Write `tx-tui run -- python train.py`.")
    program = command[0]
    if shutil.which(program):
        return
    if os.path.isfile(program):  # noqa: PTH113 (never raises)
        hint = f"Put its interpreter first, as in `tx-tui run -- python {program}`."
    elif " " in program or "=" in program:
        hint = "No shell reads the command: leave out the quotes, and set variables with `env`."
    else:
        hint = "Check its spelling, and your PATH."
    raise UserError(f"{program[:200]!r} is no program that can be run. {hint}")


@contextmanager
def standby(process: "subprocess.Popen[bytes]", output: Path) -> Iterator[None]:
    """A second reader of the command's pipe, which begins when this process ends or is killed."""
    notice = f"tx-tui: Watching was killed. Process {process.pid} goes on, and prints to this file."
    try:
        shell = subprocess.Popen(
            ["/bin/sh", "-c", _STANDBY, str(output), str(process.pid), notice],
            stdin=subprocess.PIPE,
            stdout=process.stdout,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
    except OSError:
        shell = None
    yield
    if shell and shell.stdin:
        with suppress(OSError), shell.stdin:
            shell.stdin.write(b"\n")


class Interruption:
    """Ctrl+C for a command's process group, and then harder signals for whatever is left."""

    def __init__(self, group: int) -> None:
        self._group = group
        self._signals = list(_ESCALATION)
        self._family: set[psutil.Process] = set()
        self._sent_at = self._due = 0.0

    @property
    def begun(self) -> bool:
        return len(self._signals) < len(_ESCALATION)

    @property
    def over(self) -> bool:
        return not any(map(_is_running, self._family)) or (
            not self._signals and time.monotonic() > self._due
        )

    def escalate(self) -> None:
        """Sends the next signal."""
        if not self._signals or (self.begun and time.monotonic() < self._sent_at + _ECHO_SECONDS):
            return
        number, seconds = self._signals.pop(0)
        self._sent_at = time.monotonic()
        self._due = self._sent_at + seconds
        for process in psutil.process_iter():
            with suppress(OSError, psutil.Error):
                if os.getpgid(process.pid) == self._group:
                    self._family |= {process, *process.children(recursive=True)}
        with suppress(OSError):
            os.killpg(self._group, number)
        # torchrun gives each rank a group of its own, and passes on only what it can catch.
        for process in self._family if number != signal.SIGINT else ():
            with suppress(OSError, psutil.Error):
                if os.getpgid(process.pid) != self._group:
                    process.send_signal(number)

    def follow_up(self) -> None:
        if self.begun and time.monotonic() > self._due:
            self.escalate()


def stop_orphan(run: RunFolder) -> bool:
    """Interrupts a command whose supervisor was killed. False if there is none."""
    if not (pid := run.orphan()):
        return False
    interruption = Interruption(pid)
    interruption.escalate()
    while not interruption.over:
        interruption.follow_up()
        time.sleep(0.05)
    with suppress(OSError):  # it then still shows as interrupted
        run.write_status(replace(run.status(), state="stopped", cause="", abilities=()))
    return True


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
