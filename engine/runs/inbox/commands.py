"""What a viewer can tell a live engine or a watched script to do, and what each command means."""

from collections.abc import Collection
from typing import Annotated, NamedTuple

import msgspec
from msgspec.structs import replace

from tx_tui.engine.runs.events import MarkKind
from tx_tui.engine.runs.status import Ability


class _Command(msgspec.Struct, frozen=True, tag_field="command", tag=True):
    pass


class Pause(_Command, frozen=True):
    pass


class Continue(_Command, frozen=True):
    pass


class Save(_Command, frozen=True):
    pass


class Validate(_Command, frozen=True):
    pass


class ScaleLearningRate(_Command, frozen=True):
    """Multiply the rest of the schedule by `factor`."""

    factor: Annotated[float, msgspec.Meta(gt=0, le=1e12)]


class Stop(_Command, frozen=True):
    pass


Command = Pause | Continue | Save | Validate | ScaleLearningRate | Stop


class ControlState(msgspec.Struct, frozen=True):
    """What the commands so far add up to."""

    factor: float = 1.0
    """The factor on the learning rate of the run's own schedule."""
    paused: bool = False
    stops: int = 0


class Effect(NamedTuple):
    state: ControlState
    mark: tuple[MarkKind, str] | None = None
    """The chart's mark for the command once it is done. Its kind says what is to be done."""


def interpret(command: Command, state: ControlState, abilities: Collection[Ability]) -> Effect:
    """Works out a command's effect.

    One that the run can't obey has none; any run can be stopped.
    """
    match command:
        case Pause() if "pause" in abilities and not state.paused:
            return Effect(replace(state, paused=True), ("paused", "Paused"))
        case Continue() if state.paused:
            return Effect(replace(state, paused=False), ("continued", "Continued"))
        case Save() if "save" in abilities:
            return Effect(state, ("saved", "Saved"))
        case Validate() if "validate" in abilities:
            return Effect(state, ("validated", "Validated"))
        case ScaleLearningRate(factor) if "rate" in abilities:
            scaled = replace(state, factor=min(state.factor * factor, 1e30))
            return Effect(scaled, ("lr", f"Learning rate times {factor:.3g}"))
        case Stop():
            return Effect(replace(state, paused=False, stops=state.stops + 1))
    return Effect(state)
