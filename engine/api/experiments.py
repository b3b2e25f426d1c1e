"""Runs as tables, and as files to hand on."""

import os
from pathlib import Path
from typing import Any

from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.scores import Score
from tx_tui.engine.experiments.records import run_record
from tx_tui.engine.logs.finding.discover import open_histories
from tx_tui.engine.logs.history import History
from tx_tui.engine.runs.store import collection
from tx_tui.engine.training.profiling.names import samples_of

Target = str | os.PathLike[str]


def list_runs(sweep: str | None = None) -> list[dict[str, Any]]:
    """A flat row for each run, newest first: its state, its best scores, and its settings.

    `pandas.DataFrame` takes it as it is. With `sweep`, only the runs of that sweep.
    """
    rows = []
    for record in map(run_record, collection.list_runs()):
        if sweep in (None, record["sweep"]):
            more = record.pop("best") | record.pop("settings")
            rows.append(record | {key: value for key, value in more.items() if key not in record})
    if sweep is not None and not rows:
        raise UserError(f"There is no sweep {sweep!r}. `list_runs()` gives each run's sweep.")
    return rows


def read_settings(run: Target) -> dict[str, Any]:
    """The settings of a run, or of another tool's log, by dotted key."""
    history, *others = _histories(run)
    if others:
        raise UserError(f"{os.fspath(run)} holds {len(others) + 1} runs. Name one of them.")
    return history.run.settings() if history.run else history.settings


def read_metrics(*runs: Target, profile: bool = False) -> list[dict[str, Any]]:
    """Every value that runs, sweeps or logs have logged, as rows of run, step, name and value.

    With `profile`, the runs' samples of their layers and step times instead.
    """
    rows: list[dict[str, Any]] = []
    for history in _histories(*runs):
        source = _samples(history) if profile else history
        source.load()
        rows += (
            {"run": history.name, "step": step, "name": name, "value": value}
            for step, name, value in source.rows()
        )
    return rows


def report(*runs: Target, out: Target, rank: str | None = None) -> Path:
    """Write one HTML file about runs, sweeps or logs. `rank` is `[min:|max:]METRIC`."""
    from tx_tui.engine.experiments.report.page import write_report

    asked = [Score.parse(rank)] if rank else []
    write_report(_histories(*runs), path := Path(out).expanduser(), asked)
    return path


def pack(run: Target, out: Target) -> Path:
    """Write a run as one small zip file, which `load` and every command take."""
    from tx_tui.engine.experiments.packing import write_pack

    write_pack(collection.find_run(run), path := Path(out).expanduser())
    return path


def _samples(history: History) -> History:
    if not history.run:
        raise UserError(f"{history.name} is another tool's log. Only runs have a profile.")
    return _histories(samples_of(history.run))[0]


def _histories(*targets: Target) -> list[History]:
    if not targets or not all(isinstance(one, str | os.PathLike) for one in targets):
        raise UserError("Name a run, a sweep or a log; or several, each as an argument of its own.")
    return open_histories(
        [one if isinstance(one, str) else str(Path(one).expanduser().absolute()) for one in targets]
    )
