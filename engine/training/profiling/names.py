"""The metrics in `profile.jsonl`: a prefix, and a layer's name or a phase. No torch is needed."""

from pathlib import Path
from typing import Literal

from tx_tui.corpora.errors import UserError
from tx_tui.engine.runs.folder import RunFolder

GRADIENT = "gradient/"
"""The norm of the layer's gradients."""
UPDATE = "update/"
"""The norm of the change in the layer's weights, over the norm of those weights."""
MILLISECONDS = "step_ms/"

Phase = Literal["data", "forward", "backward", "update", "other"]


def samples_of(run: RunFolder) -> Path:
    if not run.profile_path.is_file():
        way_out = "Give `watch` the model and the optimiser." if run.script() else "Train it on."
        raise UserError(f"Run {run.name!r} has no samples of its layers or step times. {way_out}")
    return run.profile_path
