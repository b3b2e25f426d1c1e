"""`report` and `pack`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tx_tui.tui.cli import options
from tx_tui.tui.cli.commands.logs import StepColumn
from tx_tui.tui.cli.output import note, say
from tx_tui.tui.cli.registry import Door, command


@command("report", Door.MANAGE)
def report(
    targets: Annotated[
        list[str], Argument(metavar="RUN|LOG...", help="Runs, sweeps, logs, or folders of them.")
    ],
    out: Annotated[Path, Option(metavar="FILE.html", help="Where to write it.")],
    rank: options.Rank = None,
    step_column: StepColumn = None,
) -> None:
    """Write results, charts and saved answers as one HTML file."""
    from tx_tui.engine.config.scores import Score
    from tx_tui.engine.experiments.report.page import write_report
    from tx_tui.engine.logs.finding.discover import open_histories

    histories, asked = open_histories(targets, step_column), [Score.parse(rank)] if rank else []
    _note_left_out(write_report(histories, out.expanduser(), asked))
    say(str(out))


@command("pack", Door.MANAGE)
def pack(
    run: options.Run, out: Annotated[Path, Argument(metavar="FILE.zip", help="Where to write it.")]
) -> None:
    """Write a run as one small file, which commands take as a RUN."""
    from tx_tui.engine.experiments.packing import write_pack
    from tx_tui.engine.runs.store.collection import find_run

    packed = write_pack(find_run(run), out.expanduser())
    note(packed.summary())
    _note_left_out(packed.left_out)
    say(str(out))


def _note_left_out(names: list[str]) -> None:
    from tx_tui.engine.privacy.public import left_out_note

    if names:
        note(left_out_note(names))
