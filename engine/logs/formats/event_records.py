"""The records of a TensorBoard event file, checked and decoded many at a time.

A record is its length (8 bytes), a checksum of that, an `Event`, and a checksum of that.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import google_crc32c
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tx_tui.engine.logs.formats.event_proto import EventShape, event_shape
from tx_tui.engine.logs.source import Floats, Integers

_HEADER, _FOOTER = 12, 4
_MAX_SCALAR_RECORD = 1 << 18  # longer ones are images, audio or graphs

Bytes = NDArray[np.uint8]


class TagColumn(NamedTuple):
    """Values of one tag; without a tag, the places where a writer resumed."""

    tag: str | None
    offsets: Integers
    steps: Integers
    times: Floats
    values: Floats


def _masked(checksums: NDArray[np.uint32]) -> NDArray[np.uint32]:
    rotated = (checksums >> np.uint32(15)) | (checksums << np.uint32(17))
    return rotated + np.uint32(0xA282EAD8)


def _length(header: bytes) -> int | None:
    checksum = _masked(np.array([google_crc32c.value(header[:8])], np.uint32))
    intact = int(checksum[0]) == int.from_bytes(header[8:], "little")
    return int.from_bytes(header[:8], "little") if intact else None


def _each_row(rows: Bytes) -> list[bytes]:
    each: list[bytes] = np.ascontiguousarray(rows).view(f"V{rows.shape[1]}")[:, 0].tolist()
    return each


def _read(rows: Bytes, offset: int, kind: str) -> Floats:
    cells = np.ascontiguousarray(rows[:, offset : offset + int(kind[-1])])
    with np.errstate(invalid="ignore"):
        return cells.view(kind)[:, 0].astype(float)


def _fixed_bits(shape: EventShape, length: int) -> bytes:
    """The bits that all records of this shape share."""
    mask = np.full(length, 0xFF, np.uint8)
    mask[shape.step.start : shape.step.stop] = 0x80
    if shape.time is not None:
        mask[shape.time : shape.time + 8] = 0
    for _, offset, kind in shape.scalars:
        mask[offset : offset + int(kind[-1])] = 0
    return mask.tobytes()


def _columns(shape: EventShape, rows: Bytes, offsets: Integers) -> Iterator[TagColumn]:
    steps = np.zeros(len(rows), np.int64)
    for index, place in enumerate(shape.step):
        steps |= (rows[:, place] & 0x7F).astype(np.int64) << (7 * index)
    times = np.full(len(rows), np.nan) if shape.time is None else _read(rows, shape.time, "<f8")
    for tag, offset, kind in shape.scalars:
        yield TagColumn(tag, offsets, steps, times, _read(rows, offset, kind))
    if shape.purges:
        yield TagColumn(None, offsets, steps, times, times)


class RecordReader:
    def __init__(self) -> None:
        self.damaged = False
        self._held = b""
        self._to_skip = 0
        self._lengths: dict[bytes, int] = {}

    def feed(self, data: bytes) -> list[TagColumn]:
        """The records that `data` completes. Offsets give their order within this call."""
        skipped = min(self._to_skip, len(data))
        data = self._held + data[skipped:]
        self._to_skip -= skipped
        columns: list[TagColumn] = []
        for length, starts in self._frame(data).items():
            if 0 < length <= _MAX_SCALAR_RECORD:
                offsets = np.array(starts)
                windows = sliding_window_view(np.frombuffer(data, np.uint8), length + _FOOTER)
                rows = windows[offsets + _HEADER]  # (records, length + footer)
                found = np.fromiter(
                    map(google_crc32c.value, _each_row(rows[:, :length])), np.uint32
                )
                intact = _masked(found) == _read(rows, length, "<u4")
                self.damaged |= not intact.all()
                columns += self._decode(rows[intact, :length], offsets[intact])
        return columns

    def _frame(self, data: bytes) -> dict[int, list[int]]:
        """The starts of whole records, by their length."""
        starts: defaultdict[int, list[int]] = defaultdict(list)
        lengths, size, start = self._lengths, len(data), 0
        while start + _HEADER <= size:
            header = data[start : start + _HEADER]
            if (length := lengths.get(header)) is None:
                if (length := _length(header)) is None:
                    self.damaged = True
                    found = (data.find(known, start + 1) for known in lengths)
                    start = min((at for at in found if at >= 0), default=size - _HEADER + 1)
                    continue
                if length < 256:
                    lengths[header] = length
            end = start + _HEADER + length + _FOOTER
            if end > size:
                if length > _MAX_SCALAR_RECORD:
                    self._to_skip, start = end - size, size
                break
            starts[length].append(start)
            start = end
        self._held = data[start:]
        return starts

    def _shape(self, row: Bytes) -> EventShape:
        try:
            return event_shape(row.tobytes())
        except ValueError:
            self.damaged = True
            return EventShape()

    def _decode(self, rows: Bytes, offsets: Integers) -> Iterator[TagColumn]:
        """Decodes records, parsing just once those that are equal but for time, step and value."""
        waiting = np.ones(len(rows), bool)
        for first in range(len(rows)):
            if not waiting[first]:
                continue
            shape = self._shape(rows[first])
            if not shape.scalars:
                waiting[first] = False
                yield from _columns(shape, rows[first : first + 1], offsets[first : first + 1])
                continue
            mask = _fixed_bits(shape, rows.shape[1])
            left = np.flatnonzero(waiting)
            alike: defaultdict[bytes, list[int]] = defaultdict(list)
            keys = _each_row(rows[left] & np.frombuffer(mask, np.uint8))
            for index, key in zip(left.tolist(), keys, strict=True):
                alike[key].append(index)
            for group in alike.values():
                shape = self._shape(rows[group[0]])
                if _fixed_bits(shape, rows.shape[1]) == mask:
                    chosen = np.array(group)
                    waiting[chosen] = False
                    yield from _columns(shape, rows[chosen], offsets[chosen])
            if not waiting.any():
                return
