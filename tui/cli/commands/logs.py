"""`open` and `metrics`."""

import csv
import sys
from collections.abc import Iterator
from time import sleep
from typing import TYPE_CHECKING, Annotated

from typer import Option

from tx_tui.corpora.printable import spreadsheet_cell
from tx_tui.tui.cli import options
from tx_tui.tui.cli.output import note
from tx_tui.tui.cli.screen import open_app

if TYPE_CHECKING:
    from tx_tui.engine.logs.history import History

_FOLLOW_SECONDS = 0.5


def open_targets(targets: options.Targets, ascii_only: options.Ascii = False) -> None:
    """Attach to a run, or watch and compare runs and logs.

    `open hf:NAME` questions a pretrained model, and `open RUN hf:NAME` sets it beside a run.
    """
    open_app(targets, ascii_only)


def metrics(
    target: options.RunOrLog,
    follow: Annotated[
        bool, Option("--follow", help="Go on printing until the run ends, or until Ctrl+C.")
    ] = False,
) -> None:
    """Print every logged value as CSV: step,name,value.

    If a folder holds several logs, a fourth column names each row's log.
    """
    from tx_tui.engine.logs.discover import open_histories

    histories = open_histories([target])
    several = len(histories) > 1
    if several:
        note(f"{target} holds {len(histories)} logs. The column `log` tells them apart.")
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["step", "name", "value"] + several * ["log"])
    printed: list[dict[str, int]] = [{} for _ in histories]
    while True:
        follow = follow and any(each.run is None or each.run.is_live() for each in histories)
        for history, last_steps in zip(histories, printed, strict=True):
            log = several * [spreadsheet_cell(history.name)]
            writer.writerows([*row, *log] for row in _new_rows(history, last_steps))
        if not follow:
            break
        sys.stdout.flush()
        sleep(_FOLLOW_SECONDS)
    for history in histories:
        if history.damage:
            note(f"{history.name}: {history.damage}")


def _new_rows(history: "History", last_steps: dict[str, int]) -> Iterator[tuple[int, str, float]]:
    """Each metric's rows after its step in `last_steps`, which is brought up to date."""
    revision = history.revision
    history.load()
    if history.revision == revision:
        return
    before, cells = dict(last_steps), {name: spreadsheet_cell(name) for name in history.series}
    for step, name, value in history.rows():
        if name not in before or step > before[name]:
            last_steps[name] = step
            yield step, cells[name], value
