"""The runs as plain data, for `tx-tui runs` and the Python API."""

from typing import Any

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.printable import printable
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.script import SCRIPT_TASK
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.sweeps import membership


def run_record(run: RunFolder) -> dict[str, Any]:
    status, own = run.status(), membership(run)
    task, settings, cause = "", {}, status.cause
    try:
        task, settings = (run.script() or run.config()).task, run.settings()
        if task != SCRIPT_TASK:
            task_info(task)  # its package may be gone
    except UserError as error:  # one bad folder must not hide the others
        cause = str(error)
    return {
        "name": printable(run.name),
        "task": task,
        "state": status.state,
        "step": status.step,
        "steps": status.steps,
        "best_step": status.best_step,
        "best": status.best_scores,
        "cause": cause,
        "exit_code": status.exit_code,
        "output": printable(str(run.output_path)) if run.output_path.exists() else None,
        "sweep": own.sweep if own else None,
        "settings": {
            key: printable(value) if isinstance(value, str) and not value.isprintable() else value
            for key, value in settings.items()
        },
    }
