"""What stands in `config.json` when a run is somebody's own script, and not one of our tasks."""

import re
from typing import Any

import msgspec

from tx_tui.engine.config.schema import FORMAT

SCRIPT_TASK = "script"
SCRIPT_SCORE = "val/loss"
"""The key in `Status.best_scores` of the lowest validation loss, whatever the script calls it."""
# Only within these sections, since `teacher.run_id` and `resume.output_dir` name an input.
_SECTION = (
    r"hydra|train(er|ing)?|(init_)?args|log(ger|ging)?|paths|exp(eriment)?|wandb|mlflow|slurm"
)
_OUTPUT = re.compile(
    rf"(({_SECTION})[._])*"
    r"((out|output|log|logs|logging|save|work|results?|run|default_root|tb|tensorboard)"
    r"[._]?(dir|folder|path|file)|(run|wandb|job)[._](name|id)|timestamp)"
)


def is_output(key: str) -> bool:
    """Whether a setting only names the run or its output, and so differs in every run."""
    return _OUTPUT.fullmatch(key.lower().replace("-", "_")) is not None


class ScriptConfig(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    task: str
    command: tuple[str, ...] = ()
    """The script's command line, as a record. It is never executed from here."""
    settings: dict[str, Any] = {}
    """The script's settings, as plain values by dotted key."""
    checksum: str = ""
    """The checksum of the files that the command names and of the variables that they read."""
