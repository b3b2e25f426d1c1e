"""`run --headless`: the command's output and exit code are ours, whatever happens to the run."""

import errno
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import NoReturn

from tx_tui.corpora.errors import UserError
from tx_tui.engine.hosting.progress import outcome
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.watching.command import start_command
from tx_tui.engine.watching.outside import relay
from tx_tui.engine.watching.outside.signals import WARNINGS
from tx_tui.tui.cli.output import abandon, note
from tx_tui.tui.shell.hang_up import catching_signals

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)
_STOPS = (signal.SIGINT, signal.SIGTERM)


def run_headless(
    command: Sequence[str], name: str | None, patterns: Sequence[str] = (), resume: bool = False
) -> int:
    """Passes the output on, and signals back. If the terminal goes, the command goes on."""
    pipe, writing_end = os.pipe()
    # The supervisor inherits the mask, so a signal waits until it can be handled.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [*_STOPS, *WARNINGS])
    try:
        run, supervisor = start_command(command, name, writing_end, patterns, resume)
    except (UserError, OSError) as error:
        os.close(pipe)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        cause = error if isinstance(error, OSError) else error.__context__
        if isinstance(cause, OSError) and cause.errno in _NO_ROOM:
            _run_unwatched(command, str(cause.strerror))
        raise
    finally:
        os.close(writing_end)
    signals: list[int] = []

    def pass_on(number: int, _: object) -> None:
        if number in _STOPS:
            signals.append(number)
        with suppress(OSError):
            os.kill(supervisor, number)

    with catching_signals(pass_on, hang_up=False, others=WARNINGS):
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        code = _follow(run, pipe)
    if code is None and not signals:
        _run_unwatched(command, f"its process did not start; {run.log_path} may say why")
    # A script that has saved and stopped did not finish, so `run ... && next` must not go on.
    return code or (128 + signals[0] if signals else 0)


def _follow(run: RunFolder, pipe: int) -> int | None:
    """Prints a command's output. Returns its exit code, or None if it was never started."""
    has_started = False
    with closing(relay.receive(pipe)) as messages:
        for message in messages:
            match message:
                case relay.Started():
                    has_started = True
                case relay.Output(data):
                    if not _pass_on(data):
                        return 128 + signal.SIGPIPE
                case relay.Notice(text):
                    _note(f"tx-tui: {text}")
                case relay.Ended(status, uncharted_bytes):
                    how = outcome(run, status)
                    if uncharted_bytes:
                        how = f"{run.name} {status.state}; its output is still being charted"
                    _note(f"{how}. {status.cause}".strip())
                    return status.exit_code or 0
    if not has_started:
        return None
    status = run.status()
    _note(f"{outcome(run, status)}. {status.cause}".strip())
    return 1


def _pass_on(data: bytes) -> bool:
    """Writes output to stdout. Returns False if the reader has left, as `head` does."""
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.flush()
    except OSError as error:
        abandon(sys.stdout)
        if isinstance(error, BrokenPipeError):
            return False
        _note(f"tx-tui: The command goes on, but its output can't be printed: {error.strerror}.")
    return True


def _note(text: str) -> None:
    try:
        note(text)
    except OSError:
        abandon(sys.stderr)


def _run_unwatched(command: Sequence[str], reason: str) -> NoReturn:
    _note(f"tx-tui: The command runs unwatched, as no run could be made: {reason}.")
    for number in signal.SIGPIPE, signal.SIGXFSZ:  # Python ignores them
        signal.signal(number, signal.SIG_DFL)
    os.execvp(command[0], list(command))
