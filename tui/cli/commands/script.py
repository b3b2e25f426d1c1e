"""`run`."""

import signal
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from tx_tui.corpora.errors import UserError
from tx_tui.tui.cli import options
from tx_tui.tui.cli.output import abandon, note, say
from tx_tui.tui.cli.screen import has_screen, open_app
from tx_tui.tui.shell.hang_up import catching_signals

if TYPE_CHECKING:
    from tx_tui.engine.runs.folder import RunFolder

_POLL_SECONDS = 0.05


def run_command(
    command: Annotated[
        list[str] | None,
        Argument(metavar="-- COMMAND...", help="A program and its arguments, as they are."),
    ] = None,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="The run's name.  [default: SCRIPT-N]")
    ] = None,
    headless: Annotated[
        bool, Option("--headless", help="Print its output here, and exit with its code.")
    ] = False,
    detach: options.Detach = False,
    ascii_only: options.Ascii = False,
) -> None:
    """Make a run of your own training script, and chart what it prints.

    It outlives the terminal; `tx-tui stop` interrupts it. No shell reads the command.
    """
    from tx_tui.engine.hosting.progress import as_argument
    from tx_tui.engine.watching.command import start_command

    if headless and detach:
        raise UserError("--headless trains here, and --detach elsewhere. Give one of them.")
    run = start_command(command or [], name)
    if detach:
        note(f"Running in the background. Watch it: tx-tui open {as_argument(run)}")
        say(run.name)
    elif headless or not has_screen():
        raise Exit(_follow(run))
    else:
        open_app([str(run.path)], ascii_only)


def _follow(run: "RunFolder") -> int:
    """Passes the output on, and Ctrl+C back. If the terminal goes, the command goes on."""
    from tx_tui.engine.hosting.progress import outcome
    from tx_tui.engine.runs.commands import Stop

    signals: list[int] = []

    def stop(number: int, _: object) -> None:
        signals.append(number)
        with suppress(UserError):
            run.mailbox.send(Stop())

    try:
        with catching_signals(stop, hang_up=False), run.output_path.open("rb") as output:
            live = True
            while live:
                time.sleep(_POLL_SECONDS)
                live = run.is_live()
                while data := output.read(1 << 16):
                    sys.stdout.buffer.write(data)
                sys.stdout.flush()
    except BrokenPipeError:
        abandon(sys.stdout)
        return 128 + signal.SIGPIPE
    status = run.status()
    note(f"{outcome(run, status)}. {status.cause}".strip())
    if status.state == "stopped":
        return 128 + signals[0] if signals else 0
    return 1 if status.exit_code is None else status.exit_code
