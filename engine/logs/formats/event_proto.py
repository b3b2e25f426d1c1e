"""Where the numbers lie in one TensorBoard `Event`, a protocol buffer.

Knowing the places, rather than the values, lets thousands of like records be read at once.
`protobuf` gives only the values, a record at a time, which is slower.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5
_SESSION_START = b"\x08\x01"
# By the number of a tensor's dtype.
_TENSOR_TYPES = {1: "<f4", 2: "<f8"}


@dataclass
class EventShape:
    time: int | None = None
    """The offset of the event's time, a float64."""
    step: range = range(0)
    """The bytes of the event's step, a varint. Step 0 is not written."""
    scalars: list[tuple[str, int, str]] = field(default_factory=list)
    """Each scalar's tag, offset and numpy type."""
    purges: bool = False
    """Whether a writer resumed here, and takes back what was logged from this step on."""


def varint(data: bytes, start: int) -> tuple[int, int]:
    """Reads a varint, and returns its value and where it ends."""
    value = 0
    for index, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, start + index + 1
    raise ValueError("a varint has no end")


def fields(data: bytes, span: range) -> Iterator[tuple[tuple[int, int], range]]:
    """Each field's number and wire type, and the bytes of its content."""
    end = span.start
    while end < span.stop:
        key, start = varint(data, end)
        wire_type = key & 7
        if wire_type == _VARINT:
            end = varint(data, start)[1]
        elif wire_type == _BYTES:
            length, start = varint(data, start)
            end = start + length
        elif wire_type in (_FIXED32, _FIXED64):
            end = start + (4 if wire_type == _FIXED32 else 8)
        else:
            raise ValueError("unknown wire type")
        if end > span.stop:
            raise ValueError("a field is longer than its message")
        yield (key >> 3, wire_type), range(start, end)


def _scalar(data: bytes, span: range) -> tuple[str, int, str] | None:
    """Locates the number in a `Summary.Value`.

    It is a float or, from TensorFlow 2 and Keras, a tensor of rank 0.
    """
    value = dict(fields(data, span))
    name = value.get((1, _BYTES), range(0))
    tag = data[name.start : name.stop].decode(errors="replace")
    if simple := value.get((2, _FIXED32)):
        return tag, simple.start, "<f4"
    tensor = dict(fields(data, value.get((8, _BYTES), range(0))))
    dtype = tensor.get((1, _VARINT))
    kind = _TENSOR_TYPES.get(data[dtype.start]) if dtype else None
    if kind and not tensor.get((2, _BYTES)):  # no dimensions
        for number in (4, 5, 6):  # raw content, floats, doubles
            if (content := tensor.get((number, _BYTES))) and len(content) == int(kind[-1]):
                return tag, content.start, kind
    return None


def event_shape(data: bytes) -> EventShape:
    """Locates an event's numbers. Raises ValueError if `data` is no protocol buffer."""
    event = dict(fields(data, range(len(data))))
    time, session = event.get((1, _FIXED64)), event.get((7, _BYTES))
    values = fields(data, event.get((5, _BYTES), range(0)))
    scalars = (_scalar(data, span) for key, span in values if key == (1, _BYTES))
    return EventShape(
        time.start if time else None,
        event.get((2, _VARINT), range(0)),
        [scalar for scalar in scalars if scalar],
        session is not None and data.startswith(_SESSION_START, session.start),
    )
