"""What a warning is, and when a run has stalled. `logs/health.py` finds the other warnings."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from tx_tui.corpora.common.printable import printable
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.status import Status

STALL_SECONDS = 60
STACK_SECONDS = 5
"""How often a silent script says where it stands."""

Kind = Literal[
    "diverged",
    "diverging",
    "gradient",
    "overfitting",
    "not_learning",
    "slower",
    "stalled",
    "unread",
]
# These may quote the log, or name a folder or the user's code.
_PUBLIC_TEXTS = {"unread": "A part of the log was not read.", "stalled": "Stalled."}


@dataclass(frozen=True)
class HealthWarning:
    kind: Kind
    step: int | float | None
    """Where it began. It is None for a part of the log that couldn't be read."""
    text: str
    """A sentence for people. Programs go by `kind`."""

    @property
    def is_divergence(self) -> bool:
        return self.kind in ("diverged", "diverging")

    @property
    def public_text(self) -> str:
        return _PUBLIC_TEXTS.get(self.kind, self.text)


def stall(
    run: RunFolder | None, status: Status, step_seconds: float, has_pace: bool
) -> HealthWarning | None:
    """Warns if a run has been silent for too long.

    `step_seconds` is the slowest recent step. `has_pace` means that two steps were logged.
    """
    if status.state not in ("preparing", "training") or not status.progressed_at:
        return None
    silent = time.time() - status.progressed_at
    if silent < max(STALL_SECONDS, 5 * step_seconds):
        return None
    if not has_pace and run and run.script():  # it may still be loading its data
        return None
    text = f"Stalled: no progress for {silent / 60:.0f} min."
    if run and (place := _standing(run)):
        text += f" The script stands at {place}."
    elif status.activity:
        text += f" Last seen: {printable(status.activity.text)}."
    return HealthWarning("stalled", status.step, text)


def _standing(run: RunFolder) -> str:
    """Returns where a silent script stands, unless its note is too old to be true any more."""
    with suppress(OSError):
        if time.time() - run.stack_path.stat().st_mtime < 4 * STACK_SECONDS:
            return printable(run.stack_path.read_text("utf-8", "replace")[:300])
    return ""
