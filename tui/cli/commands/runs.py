"""`runs` and `show`."""

from contextlib import suppress
from typing import Annotated, Any

from typer import Option

from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.scores import deciding, score_phrase
from tx_tui.engine.config.script import SCRIPT_TASK
from tx_tui.tui.cli import options
from tx_tui.tui.cli.output import note, say, say_json, say_table
from tx_tui.tui.cli.registry import Door, command

_NOTE_CHARACTERS = 60


@command("runs", Door.MANAGE, order=0)
def list_all(
    tag: Annotated[
        list[str] | None,
        Option("--tag", metavar="TAG", help="Only runs with this tag. Can be repeated."),
    ] = None,
    text: Annotated[
        str, Option("--note", metavar="TEXT", help="Only runs with this in their note.")
    ] = "",
    as_json: options.Json = False,
) -> None:
    """List the runs, newest first, with their warnings."""
    from tx_tui.engine.experiments.records import run_record
    from tx_tui.engine.runs.notes import read_note, split_tags
    from tx_tui.engine.runs.store.collection import list_runs

    runs, tags = list_runs(), split_tags(tag or ())
    is_filtered = bool(runs and (tags or text))
    if is_filtered:
        runs = [run for run in runs if read_note(run).matches(text, tags)]
    records = list(map(run_record, runs))
    if as_json:
        say_json(records)
    elif records:
        say_table([["NAME", "TASK", "STATE", "STEP", "BEST", ""], *map(_row, records)])
    elif is_filtered:
        note("No run has such a tag or note. `tx-tui runs` lists them all.")
    else:
        note("There are no runs yet. Start one: tx-tui train copy")


def _row(record: dict[str, Any]) -> list[str]:
    task, best = record["task"], ""
    with suppress(UserError, KeyError):  # a task that isn't installed, or no score yet
        scores = record["best"]
        metric = next(iter(scores), "") if task == SCRIPT_TASK else task_info(task).score
        metric = deciding(metric, scores)
        best = score_phrase(metric, scores[metric])
    step = f"{record['step']:,}" + (f"/{record['steps']:,}" if record["steps"] else "")
    # A run that ended by diverging says so in its cause.
    told = "diverged" if record["cause"] and task != SCRIPT_TASK else ""
    remarks = [
        record["cause"],
        *(f"! {w['text']}" for w in record["warnings"] if w["kind"] != told),
    ]
    remarks += [" ".join(f"#{tag}" for tag in record["tags"]), record["note"][:_NOTE_CHARACTERS]]
    return [record["name"], task, record["state"], step, best, "  ".join(filter(None, remarks))]


@command("show", Door.MANAGE, order=0)
def show(
    run: options.Run,
    text: Annotated[
        str | None, Option("--note", metavar="TEXT", help="Replace its note first.")
    ] = None,
    tag: Annotated[
        list[str] | None, Option("--tag", metavar="TAG", help="Add a tag. Can be repeated.")
    ] = None,
    untag: Annotated[
        list[str] | None, Option(metavar="TAG", help="Remove a tag. Can be repeated.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Show a run's command, commit, attempts and settings."""
    from tx_tui.engine.experiments.run_page import page_lines, page_record
    from tx_tui.engine.runs.notes import edit_note
    from tx_tui.engine.runs.store.collection import find_run

    folder = find_run(run)
    if text is not None or tag or untag:
        edit_note(folder, text, tag or (), untag or ())
    if as_json:
        return say_json(page_record(folder))
    for heading, line in page_lines(page_record(folder)):
        say(f"{heading:10}{line}")
