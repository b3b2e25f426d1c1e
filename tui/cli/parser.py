"""The commands under their names."""

from collections.abc import Callable
from typing import Annotated

import typer

from tx_tui.tui.cli.commands import (
    data,
    doctor,
    inside,
    logs,
    questions,
    results,
    runs,
    script,
    sharing,
    training,
    workbench,
)
from tx_tui.tui.cli.options import Ascii, with_groups
from tx_tui.tui.cli.output import note, say
from tx_tui.tui.cli.screen import open_app

# Not as Rich markup, in which `[MASK]` is a tag.
app = typer.Typer(
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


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


def _add(name: str, command: Callable[..., None]) -> None:
    app.command(name)(with_groups(command))


_add("train", training.train)
_add("sweep", training.sweep)
_add("resume", training.resume)
app.command("run", context_settings={"allow_interspersed_args": False})(script.run_command)
_add("open", logs.open_targets)
_add("runs", runs.list_all)
_add("stop", training.stop)
_add("metrics", logs.metrics)
_add("eval", results.evaluate)
_add("translate", questions.translate)
_add("fill-mask", questions.fill_mask)
_add("restore", workbench.restore)
_add("scan", workbench.scan)
_add("tokenize", workbench.tokenize)
_add("generate", questions.generate)
_add("neighbors", questions.neighbors)
_add("pca", questions.pca)
_add("attention", questions.attention)
_add("steps", inside.steps)
_add("lens", inside.lens)
_add("heads", inside.heads)
_add("export", results.export)
_add("report", sharing.report)
_add("pack", sharing.pack)
app.add_typer(data.app, name="data")
_add("settings", training.settings)
_add("doctor", doctor.doctor)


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
