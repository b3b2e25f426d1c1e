"""What a run is doing now, as its engine last wrote it to `status.json`."""

from typing import Annotated, Literal, get_args

import msgspec

State = Literal["preparing", "training", "paused", "stopped", "finished", "failed", "interrupted"]
Ability = Literal["answer", "pause", "rate", "stop", "save", "validate", "resume", "replay"]
ALL_ABILITIES: tuple[Ability, ...] = get_args(Ability)
"""Every ability, as a run of one of our own tasks has them."""
LIVE_STATES: tuple[State, ...] = ("preparing", "training", "paused")

# Beyond these bounds the file is damaged, and nothing that shows it need expect such a value.
_Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
_Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e13)]


class Activity(msgspec.Struct, frozen=True):
    """Work other than a training step: downloading, tokenizing, validating."""

    text: str
    done: _Count = 0
    total: _Count = 0


class Status(msgspec.Struct, kw_only=True):
    state: State = "preparing"
    step: _Count = 0
    steps: _Count = 0
    activity: Activity | None = None
    eta_seconds: _Seconds | None = None
    device: str = ""
    precision: str = ""
    parameters: _Count = 0
    trainable: _Count = 0
    """How many of the parameters are trained, if not all."""
    lr: float = 0.0
    """The learning rate of the next step."""
    best_step: _Count | None = None
    best_scores: dict[str, float] = {}
    """The validation metrics of the best checkpoint, by name, such as `val/bleu`."""
    cause: str = ""
    """Why the run ended unasked, in one line."""
    diverged: bool = False
    """Whether a value was not finite. Resuming with a lower learning rate is the way out."""
    progressed_at: _Seconds = 0.0
    """Unix time when the engine last got something done; it falls behind in a stall."""
    abilities: tuple[Ability, ...] = ()
    """What somebody's own script can be asked to do. Without `stop`, it is interrupted."""
    exit_code: int | None = None
    """The exit code of the command that `tx-tui run` started. 128 + N stands for signal N."""

    @property
    def size(self) -> str:
        if self.trainable:
            return f"{self.trainable:,} of {self.parameters:,} parameters trained"
        return f"{self.parameters:,} parameters"

    @property
    def live(self) -> bool:
        return self.state in LIVE_STATES
