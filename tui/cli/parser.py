"""Reads the command line, and runs the command that it names."""

from typing import Annotated

import typer

from tx_tui.corpora.common.discovery import import_all
from tx_tui.tui.cli.commands.script import run_command
from tx_tui.tui.cli.options import Ascii
from tx_tui.tui.cli.output import note, say
from tx_tui.tui.cli.registry import Door, app, command
from tx_tui.tui.cli.screen import open_app

import_all("tx_tui.tui.cli.commands")
command("run", Door.WATCH, order=0, allow_interspersed_args=False)(run_command)


@app.callback(invoke_without_command=True, subcommand_metavar="[COMMAND]")
def start(
    context: typer.Context,
    ascii_only: Ascii = False,
    version: Annotated[bool, typer.Option("--version", help="Print the version and exit.")] = False,
) -> None:
    """Train small transformers and question them while they learn.

    Without a command, this opens the app. `tx-tui COMMAND --help` explains a command.
    """
    if version:
        from importlib import metadata

        say(f"tx-tui {metadata.version('tx-tui')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        open_app([], ascii_only)
    context.default_map = {context.invoked_subcommand or "": {"ascii_only": ascii_only}}


def parse_and_run(arguments: list[str]) -> int:
    try:
        code = typer.main.get_command(app).main(arguments, "tx-tui", standalone_mode=False)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        command = context.command_path if context else " ".join(["tx-tui", *arguments[:1]])
        cause = " ".join(error.format_message().split())
        stop = "" if cause.endswith((".", "?")) else "."
        note(f"tx-tui: {cause}{stop} See `{command} --help`.")
        return error.exit_code
    return int(code or 0)
