"""The lines of `events.jsonl`. The file only grows; a `Rewind` takes earlier lines back."""

import math
from contextlib import suppress
from typing import Literal

import msgspec

MAX_STEP = 2**53  # as far as a float counts in ones
_DAMAGED = (ValueError, RecursionError, msgspec.DecodeError)


class _Event(msgspec.Struct, tag_field="event", tag=str.lower, gc=False):
    step: int


class Metrics(_Event):
    time: float
    """Seconds that the run has worked so far."""
    tokens: int
    """Tokens trained on so far."""
    values: dict[str, float]


MarkKind = Literal[
    "best", "saved", "validated", "paused", "continued", "lr", "stopped", "restarted", "note"
]


class Mark(_Event):
    """Something that happened at a step, for the chart."""

    kind: MarkKind
    text: str


class Reference(_Event):
    """A level to draw across the chart of the metric `name`."""

    name: str
    value: float
    label: str


class Rewind(_Event):
    """The run went back to a checkpoint: whatever was logged after `step` no longer holds."""


Event = Metrics | Mark | Reference | Rewind

# Not strict, so that the strings "nan", "inf" and "-inf" are read as floats.
decoder: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event, strict=False)


def decode_lines(data: bytes) -> list[Event]:
    """Decodes events, passing over a line that a crash cut off: a resume logs its steps again."""
    with suppress(*_DAMAGED):
        return decoder.decode_lines(data)
    events = []
    for line in data.splitlines():
        with suppress(*_DAMAGED):
            events.append(decoder.decode(line))
    return events


def encode(event: Event) -> bytes:
    if not isinstance(event, Metrics) or math.isfinite(sum(event.values.values())):
        return msgspec.json.encode(event) + b"\n"
    plain = msgspec.to_builtins(event)
    plain["values"] = {
        name: value if math.isfinite(value) else str(value) for name, value in event.values.items()
    }
    return msgspec.json.encode(plain) + b"\n"
