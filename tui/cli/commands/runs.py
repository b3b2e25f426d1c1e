"""`runs`."""

from contextlib import suppress
from typing import Any

from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.scores import score_phrase
from tx_tui.engine.config.script import SCRIPT_TASK
from tx_tui.tui.cli import options
from tx_tui.tui.cli.output import note, say_json, say_table
from tx_tui.tui.cli.registry import Door, command


@command("runs", Door.MANAGE, order=0)
def list_all(as_json: options.Json = False) -> None:
    """List the runs, newest first."""
    from tx_tui.engine.experiments.records import run_record
    from tx_tui.engine.runs.collection import list_runs

    records = [run_record(run) for run in list_runs()]
    if as_json:
        say_json(records)
    elif records:
        say_table([["NAME", "TASK", "STATE", "STEP", "BEST", ""], *map(_row, records)])
    else:
        note("There are no runs yet. Start one: tx-tui train copy")


def _row(record: dict[str, Any]) -> list[str]:
    task, best = record["task"], ""
    with suppress(UserError, KeyError):  # a task that isn't installed, or no score yet
        metric = next(iter(record["best"]), "") if task == SCRIPT_TASK else task_info(task).score
        best = score_phrase(metric, record["best"][metric])
    step = f"{record['step']:,}" + (f"/{record['steps']:,}" if record["steps"] else "")
    return [record["name"], task, record["state"], step, best, record["cause"]]
