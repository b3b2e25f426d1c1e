"""A W&B run's `.wandb` file: protocol buffers (`wandb_internal.proto`) in LevelDB's log format."""

import json
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from tx_tui.engine.logs.formats.event_proto import fields
from tx_tui.engine.logs.formats.json_logs import parse_object, record_changes
from tx_tui.engine.logs.formats.steps import Timeline
from tx_tui.engine.logs.settings import flatten
from tx_tui.engine.logs.source import Change, Damage, Log, StartedOver
from tx_tui.engine.logs.tail import Tail, TailedLog

SIGNATURE = b":W&B\xe1\xbe\x00"
_BLOCK = 32768
_HEADER = struct.Struct("<IHB")  # checksum, length, kind
_FULL, _FIRST, _LAST = 1, 2, 4
_HISTORY, _CONFIG, _RUN = 2, 5, 17  # fields of a `Record`
_RUN_CONFIG, _RUN_NAME = 4, 8
_KEY, _NESTED_KEY, _JSON = 1, 2, 16  # fields of an item


def _field(message: bytes, number: int) -> list[bytes]:
    found = fields(message, range(len(message)))
    return [message[span.start : span.stop] for key, span in found if key == (number, 2)]


def _items(message: bytes) -> dict[str, str]:
    """Each key's value as JSON."""
    items = {}
    for item in _field(message, 1):
        keys = _field(item, _KEY) + _field(item, _NESTED_KEY)
        items[b"/".join(keys).decode()] = b"".join(_field(item, _JSON)).decode() or "null"
    return items


class _Records:
    def __init__(self) -> None:
        self.damaged = False
        self._held, self._offset = b"", 0
        self._next = len(SIGNATURE)
        self._pieces: list[bytes] = []

    def feed(self, new: bytes) -> Iterator[bytes]:
        data, at = self._held + new, self._next - self._offset
        while at + _HEADER.size <= len(data):
            room = _BLOCK - (self._offset + at) % _BLOCK
            checksum, length, kind = _HEADER.unpack_from(data, at)
            end = at + _HEADER.size + length
            if len(data) < end <= at + room:
                break
            piece = data[at + _HEADER.size : end]
            if end > at + room or zlib.crc32(bytes([kind]) + piece) != checksum:
                if room >= _HEADER.size:  # else it is a block's padding
                    self.damaged, self._pieces = True, []
                at += room
                continue
            at = end
            if kind in (_FULL, _FIRST):
                self._pieces = [piece]
            elif self._pieces:
                self._pieces.append(piece)
            if kind in (_FULL, _LAST) and self._pieces:
                yield b"".join(self._pieces)
                self._pieces = []
        self._next = self._offset + at
        self._held, self._offset = data[at:], self._offset + min(at, len(data))


def wandb_logs(path: Path, step_column: str | None) -> Iterator[Log]:
    name = ""
    config: dict[str, Any] = {}
    with suppress(ValueError, RecursionError):
        for record in islice(_Records().feed(Tail(path).read().data), 100):
            updates = _field(record, _CONFIG)
            for run in _field(record, _RUN):
                name = b"".join(_field(run, _RUN_NAME)).decode()
                updates += _field(run, _RUN_CONFIG)
            for update in updates:
                items = _items(update).items()
                config |= {key: json.loads(text) for key, text in items if key[:1] != "_"}
    yield Log(path, WandbLog(path, step_column), name, lambda: flatten(config))


class WandbLog(TailedLog):
    _tail: Tail

    def __init__(self, path: Path, step_column: str | None) -> None:
        self._tail, self._records = Tail(path), _Records()
        self._timeline = Timeline(step_column or "_step")

    def poll(self) -> Iterator[Change]:
        data, started_over = self._tail.read()
        if started_over:
            self._records, self._timeline = _Records(), self._timeline.anew()
            yield StartedOver()
        rows: list[dict[str, Any]] = []
        for record in self._records.feed(data):
            try:
                rows += map(_row, _field(record, _HISTORY))
            except ValueError:
                self._records.damaged = True
        yield from record_changes(rows, self._timeline)
        if data and self._records.damaged:
            yield Damage(f"Damaged records in {self._tail.path.name} are left out.")


def _row(history: bytes) -> dict[str, Any]:
    items = _items(history)
    items.pop("_runtime", None)  # `_timestamp` says the same
    pairs = ",".join(f"{json.dumps(key)}:{text}" for key, text in items.items())
    return parse_object(f"{{{pairs}}}") or {}
