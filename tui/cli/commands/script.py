"""`run`."""

from typing import Annotated

from typer import Argument, Exit, Option

from tx_tui.corpora.errors import UserError
from tx_tui.tui.cli import options
from tx_tui.tui.cli.commands.logs import Patterns
from tx_tui.tui.cli.output import note, say
from tx_tui.tui.cli.screen import has_screen, open_app


def run_command(
    command: Annotated[
        list[str] | None,
        Argument(metavar="-- COMMAND...", help="A program and its arguments, as they are."),
    ] = None,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="The run's name.  [default: SCRIPT-N]")
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on in the run of that --name, if there is one.")
    ] = False,
    headless: Annotated[
        bool, Option("--headless", help="Print its output here, and exit with its code.")
    ] = False,
    detach: options.Detach = False,
    ascii_only: options.Ascii = False,
    pattern: Patterns = None,
    notify: options.Notify = None,
) -> None:
    """Run your own training script, and chart what it prints.

    It outlives the terminal; `tx-tui stop` interrupts it. No shell reads the command.
    """
    from tx_tui.engine.hosting.progress import as_argument
    from tx_tui.engine.watching.command import start_command
    from tx_tui.engine.watching.script_runs import free_run

    options.take_notify(notify)
    if headless and detach:
        raise UserError("--headless trains here, and --detach elsewhere. Give one of them.")
    if resume:
        if not name:
            raise UserError("--resume needs --name, to know which run to go on in.")
        free_run(name)  # it may wait for a minute, which Ctrl+C must be able to end
    if not detach and (headless or not has_screen()):
        from tx_tui.tui.cli.headless_script import run_headless

        raise Exit(run_headless(command or [], name, pattern or (), resume))
    run = start_command(command or [], name, patterns=pattern or (), resume=resume).run
    if detach:
        note(f"Running in the background. Watch it: tx-tui open {as_argument(run)}")
        say(run.name)
    else:
        open_app([str(run.path)], ascii_only)
