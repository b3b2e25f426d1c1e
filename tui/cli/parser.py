"""The commands under their names."""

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
from tx_tui.tui.cli.options import Ascii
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


app.command("train")(training.train)
app.command("sweep")(training.sweep)
app.command("resume")(training.resume)
app.command("run", context_settings={"allow_interspersed_args": False})(script.run_command)
app.command("open")(logs.open_targets)
app.command("runs")(runs.list_all)
app.command("stop")(training.stop)
app.command("metrics")(logs.metrics)
app.command("eval")(results.evaluate)
app.command("translate")(questions.translate)
app.command("fill-mask")(questions.fill_mask)
app.command("restore")(workbench.restore)
app.command("scan")(workbench.scan)
app.command("tokenize")(workbench.tokenize)
app.command("generate")(questions.generate)
app.command("neighbors")(questions.neighbors)
app.command("pca")(questions.pca)
app.command("attention")(questions.attention)
app.command("steps")(inside.steps)
app.command("lens")(inside.lens)
app.command("heads")(inside.heads)
app.command("export")(results.export)
app.command("report")(sharing.report)
app.command("pack")(sharing.pack)
app.add_typer(data.app, name="data")
app.command("settings")(training.settings)
app.command("doctor")(doctor.doctor)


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
