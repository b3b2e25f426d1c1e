"""The runs as plain data, for `tx-tui runs` and the Python API."""

from typing import Any

import msgspec

from tx_tui.corpora.common.printable import printable
from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.settings import flat_settings
from tx_tui.engine.logs.checkup import run_warnings
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.notes import read_note
from tx_tui.engine.runs.store.sweeps import membership


def run_record(run: RunFolder) -> dict[str, Any]:
    status, own, note = run.status(), membership(run), read_note(run)
    task, settings, cause = "", {}, status.cause
    try:
        if script := run.script():
            task, settings = script.task, script.settings
        else:
            config = run.config()
            task, settings = config.task, flat_settings(config)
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
        "warnings": msgspec.to_builtins(run_warnings(run, status)),
        "note": note.text,
        "tags": list(note.tags),
        "exit_code": status.exit_code,
        "output": printable(str(run.output_path)) if run.output_path.exists() else None,
        "sweep": own.sweep if own else None,
        "settings": {
            key: printable(value) if isinstance(value, str) and not value.isprintable() else value
            for key, value in settings.items()
        },
    }
