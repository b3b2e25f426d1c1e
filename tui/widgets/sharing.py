"""Asking where a report, a CSV or a pack should go."""

import csv
from collections.abc import Sequence
from pathlib import Path

from textual.app import App

from tx_tui.corpora.common.printable import spreadsheet_cell
from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.scores import Score
from tx_tui.engine.logs.history import History
from tx_tui.engine.privacy.public import left_out_note
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.tui.shell.background import in_background
from tx_tui.tui.widgets.dialogs import Prompt, typed_path


def offer_report(
    app: App[None], histories: Sequence[History], stem: str, rank: Sequence[Score] = ()
) -> None:
    from tx_tui.engine.experiments.report.page import write_report

    # Here, as the screen goes on polling these histories, which no other thread may read.
    def write(typed: str) -> None:
        path = typed_path(typed)
        left_out = left_out_note(write_report(histories, path, rank))
        app.notify(f"The report is in {path}. {left_out}".rstrip(), timeout=10)

    text = "One HTML file with the results, charts, saved answers and settings. Where to?"
    app.push_screen(Prompt("Report", text, f"{Path(stem).name}.html", write))


def offer_csv(app: App[None], histories: Sequence[History], stem: str) -> None:
    """Writes what `tx-tui metrics` prints, of the logs as the screen has read them."""

    def write(typed: str) -> None:
        path, several = typed_path(typed), len(histories) > 1
        try:
            with path.open("x", encoding="utf-8", newline="") as file:
                writer = csv.writer(file, lineterminator="\n")
                writer.writerow(["step", "name", "value"] + several * ["log"])
                for history in histories:
                    log = several * [spreadsheet_cell(history.name)]
                    cells = {name: spreadsheet_cell(name) for name in history.series}
                    writer.writerows(
                        [step, cells[name], value, *log] for step, name, value in history.rows()
                    )
        except OSError as error:
            raise UserError(f"Can't write {path}: {error.strerror}. Name another file.") from None
        app.notify(f"The metrics are in {path}.", timeout=10)

    text = "Every logged value, with its step and name. Where to?"
    app.push_screen(Prompt("Metrics", text, f"{Path(stem).name}-metrics.csv", write))


def offer_pack(app: App[None], run: RunFolder) -> None:
    from tx_tui.engine.experiments.packing import write_pack

    async def write(path: Path) -> None:
        try:
            packed = await in_background(lambda: write_pack(run, path))
        except UserError as error:
            app.notify(str(error), severity="error", timeout=10)
        else:
            left_out = left_out_note(packed.left_out)
            app.notify(f"{packed.summary()} It is in {path}. {left_out}".rstrip(), timeout=10)

    def start(typed: str) -> None:
        path = typed_path(typed if typed.lower().endswith(".zip") or not typed else f"{typed}.zip")
        app.notify("Packing…", timeout=2)
        app.run_worker(write(path))

    text = "One small file that opens, replays and answers. It holds the training text. Where to?"
    app.push_screen(Prompt("Pack", text, f"{run.name}.zip", start))
