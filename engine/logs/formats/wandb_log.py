"""A W&B run's `.wandb` file: protocol buffers (`wandb_internal.proto`) in LevelDB's log format."""

import json
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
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
_HISTORY, _CONFIG, _METRIC, _RUN = 2, 5, 12, 17  # fields of a `Record`
_RUN_CONFIG, _RUN_NAME = 4, 8
_METRIC_NAME, _METRIC_GLOB, _STEP_METRIC = 1, 2, 4  # what `define_metric` writes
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
    with suppress(ValueError):
        for record in islice(_Records().feed(Tail(path).read().data), 100):
            for run in _field(record, _RUN):
                name = b"".join(_field(run, _RUN_NAME)).decode() or name
    yield Log(path, WandbLog(path, step_column), name, partial(_settings, path))


def _settings(path: Path) -> dict[str, Any]:
    """Reads a run's settings from the whole file, since it may add one at any time."""
    config: dict[str, Any] = {}
    tail, records = Tail(path), _Records()
    while not tail.caught_up:
        for record in records.feed(tail.read().data):
            with suppress(ValueError, RecursionError):
                updates = _field(record, _CONFIG)
                updates += [one for run in _field(record, _RUN) for one in _field(run, _RUN_CONFIG)]
                for update in updates:
                    items = _items(update).items()
                    config |= {key: json.loads(text) for key, text in items if key[:1] != "_"}
    return flatten(config)


class _StepMetrics:
    """Which key is the x axis of which metrics, as `define_metric` declared."""

    def __init__(self) -> None:
        self._named: dict[str, str] = {}
        self._globs: dict[str, str] = {}
        self._latest: dict[str, float] = {}

    def declare(self, metric: bytes) -> None:
        name, glob, step = (
            b"".join(_field(metric, number)).decode()
            for number in (_METRIC_NAME, _METRIC_GLOB, _STEP_METRIC)
        )
        if step:
            (self._named if name else self._globs)[name or glob] = step
            self._latest.setdefault(step, 0.0)

    def _step_of(self, name: str) -> str:
        matching = [glob for glob in self._globs if fnmatchcase(name, glob)]
        return self._named.get(name) or self._globs.get(max(matching, key=len, default=""), "_step")

    def split(self, row: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """Yields a row for each axis, whose `_step` is that axis's latest value."""
        if not self._latest:
            yield row
            return
        self._latest |= {key: row[key] for key in self._latest if type(row.get(key)) is float}
        groups: dict[str, dict[str, Any]] = {}
        for name, value in row.items():
            if name not in self._latest and name not in ("_step", "_timestamp"):
                groups.setdefault(self._step_of(name), {})[name] = value
        for step, values in groups.items():
            at = self._latest.get(step, row.get("_step"))
            yield {"_step": at, "_timestamp": row.get("_timestamp"), **values}


class WandbLog(TailedLog):
    _tail: Tail

    def __init__(self, path: Path, step_column: str | None) -> None:
        self._tail, self._records, self._steps = Tail(path), _Records(), _StepMetrics()
        self._timeline = Timeline(step_column or "_step")
        self._has_given_step = bool(step_column)

    def poll(self) -> Iterator[Change]:
        data, started_over = self._tail.read()
        if started_over:
            self._records, self._timeline = _Records(), self._timeline.anew()
            self._steps = _StepMetrics()
            yield StartedOver()
        rows: list[dict[str, Any]] = []
        for record in self._records.feed(data):
            try:
                for history in _field(record, _HISTORY):
                    rows += self._steps.split(_row(history))
                for metric in () if self._has_given_step else _field(record, _METRIC):
                    self._steps.declare(metric)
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
