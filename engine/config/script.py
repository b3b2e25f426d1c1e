"""What stands in `config.json` when a run is somebody's own script, and not one of our tasks."""

from typing import Any

import msgspec

from tx_tui.engine.config.schema import FORMAT

SCRIPT_TASK = "script"
SCRIPT_SCORE = "val/loss"
"""The key in `Status.best_scores` of the lowest validation loss, whatever the script calls it."""


class ScriptConfig(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    task: str
    command: tuple[str, ...] = ()
    """A record to read. It is never executed from here."""
    settings: dict[str, Any] = {}
    """Plain values by dotted key."""
