"""`runs`."""

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.printable import printable
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.script import SCRIPT_SCORE
from tx_tui.tui.cli import options
from tx_tui.tui.cli.output import note, say_json, say_table


def list_all(as_json: options.Json = False) -> None:
    """List the runs, newest first."""
    from tx_tui.engine.hosting.progress import score_phrase
    from tx_tui.engine.runs.collection import list_runs

    records, rows = [], []
    for run in list_runs():
        status = run.status()
        task, metric, cause = "", "", status.cause
        try:
            script = run.script()
            task = (script or run.config()).task
            metric = SCRIPT_SCORE if script else task_info(task).score
        except UserError as error:  # one bad folder must not hide the others
            cause = str(error)
        records.append(
            {
                "name": printable(run.name),
                "task": task,
                "state": status.state,
                "step": status.step,
                "steps": status.steps,
                "best_step": status.best_step,
                "best": status.best_scores,
                "cause": cause,
                "exit_code": status.exit_code,
            }
        )
        score = status.best_scores.get(metric)
        best = "" if score is None else score_phrase(metric, score)
        step = f"{status.step:,}/{status.steps:,}" if status.steps else f"{status.step:,}"
        rows.append([run.name, task, status.state, step, best, cause])
    if as_json:
        say_json(records)
    elif rows:
        say_table([["NAME", "TASK", "STATE", "STEP", "BEST", ""], *rows])
    else:
        note("There are no runs yet. Start one: tx-tui train copy")
