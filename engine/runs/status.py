"""What a run is doing now, as its engine last wrote it to `status.json`."""

from typing import Literal

import msgspec

State = Literal["preparing", "training", "paused", "stopped", "finished", "failed", "interrupted"]
Ability = Literal["answer", "pause", "rate"]
LIVE_STATES: tuple[State, ...] = ("preparing", "training", "paused")


class Activity(msgspec.Struct, frozen=True):
    """Work other than a training step: downloading, tokenizing, validating."""

    text: str
    done: int = 0
    total: int = 0


class Status(msgspec.Struct, kw_only=True):
    state: State = "preparing"
    step: int = 0
    steps: int = 0
    activity: Activity | None = None
    eta_seconds: float | None = None
    device: str = ""
    precision: str = ""
    parameters: int = 0
    lr: float = 0.0
    """The learning rate of the next step."""
    best_step: int | None = None
    best_scores: dict[str, float] = {}
    """The validation metrics of the best checkpoint, by name, such as `val/bleu`."""
    cause: str = ""
    """Why the run failed or was interrupted, in one line."""
    diverged: bool = False
    """The loss turned NaN: resuming with a lower learning rate is the way out."""
    progressed_at: float = 0.0
    """Unix time when the engine last got something done; it falls behind in a stall."""
    abilities: tuple[Ability, ...] = ()
    """What somebody's own script can be asked to do, besides stop."""
    exit_code: int | None = None
    """Of the command that `tx-tui run` started; as in a shell, 128 + N stands for signal N."""

    @property
    def live(self) -> bool:
        return self.state in LIVE_STATES
