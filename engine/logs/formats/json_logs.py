"""Logs made of JSON objects: JSON Lines, and Hugging Face's `trainer_state.json`."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from tx_tui.engine.logs.formats.columns import NAME, STEP, TIME, TOKENS, VALUE, find_column
from tx_tui.engine.logs.source import MAX_STEP, Change, Clock, Damage, RowAxes, StartedOver
from tx_tui.engine.logs.tail import LineTail
from tx_tui.engine.runs.events import Mark

TRAINER_STATE = "trainer_state.json"
CHECKPOINT = re.compile(r"checkpoint-(\d{1,15})")
_RECORDS_AT_ONCE = 5000

# Python's own decoder, as it alone reads the NaN and Infinity that Python's encoder writes.
_decode = json.JSONDecoder(parse_int=float).decode


def parse_object(text: str) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := _decode(text), dict):
            return parsed
    return None


def _numbers(record: dict[str, Any], prefix: str = "", depth: int = 4) -> dict[str, float]:
    found = {}
    for key, value in record.items():
        if type(value) is float:
            found[prefix + key] = value
        elif isinstance(value, str):
            with suppress(ValueError):
                found[prefix + key] = float(value)
        elif isinstance(value, dict) and depth:
            found |= _numbers(value, f"{prefix}{key}/", depth - 1)
    return found


@lru_cache(maxsize=256)
def _columns(keys: tuple[str, ...]) -> tuple[str | None, ...]:
    return tuple(find_column(keys, known) for known in (STEP, TOKENS, TIME, NAME, VALUE))


def _changes(records: Iterable[dict[str, Any]], clock: Clock) -> Iterator[Change]:
    rows, places = [], []
    for record in records:
        *axis_keys, name, value = _columns(tuple(record))
        numbers = _numbers(record)
        places.append([numbers.pop(key, math.nan) if key else math.nan for key in axis_keys])
        if name and value in numbers:
            numbers = {str(record[name]): numbers[value]}
        rows.append(numbers)
    if rows:
        steps, tokens, times = np.array(places).T
        if (steps[np.isfinite(steps)] % 1).any():
            yield Damage("Lines whose step is not a whole number are left out.")
        known = (
            axis if np.isfinite(axis).any() else None for axis in (tokens, clock.elapsed(times))
        )
        yield from RowAxes(steps, *known).spread(rows)


class JsonLinesLog:
    def __init__(self, path: Path) -> None:
        self._tail = LineTail(path, trust_last_line=True)
        self._clock = Clock()

    @property
    def caught_up(self) -> bool:
        return self._tail.caught_up

    def poll(self) -> Iterator[Change]:
        data, started_over = self._tail.read()
        if started_over:
            self._clock = Clock()
            yield StartedOver()
        records = []
        for line in data.splitlines(keepends=True):
            text = line.decode(errors="replace").removeprefix("\ufeff")
            if (record := parse_object(text)) is not None:
                records.append(record)
            elif text.strip() and text[-1] in "\r\n":
                yield Damage(f"A line that is no JSON object is left out: {text.strip()[:40]!r}.")
        yield from _changes(records, self._clock)


class TrainerStateLog:
    """One file, or a trainer's output folder, where each checkpoint has a longer copy of it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stamp: tuple[Path, int, int] | None = None
        self._records: list[Any] = []
        self._given = 0
        self.caught_up = False

    def poll(self) -> Iterator[Change]:
        with suppress(OSError):  # old checkpoints are deleted as training goes on
            yield from self._reread()
        records = self._records[self._given : self._given + _RECORDS_AT_ONCE]
        self._given += len(records)
        self.caught_up = self._given == len(self._records)
        # The closing row sums up the whole run: its `train_loss` is a mean, not a point.
        points = (row for row in records if isinstance(row, dict) and "total_flos" not in row)
        yield from _changes(points, Clock())

    def _newest_file(self) -> Path:
        if not self._path.is_dir():
            return self._path
        final = self._path / TRAINER_STATE
        saved = {
            int(numbered[1]): file
            for file in self._path.glob(f"checkpoint-*/{TRAINER_STATE}")
            if (numbered := CHECKPOINT.fullmatch(file.parent.name))
        }
        # A copy loses the times of files, but a later state is always a longer one.
        files = [*filter(Path.is_file, [final]), *(saved[step] for step in sorted(saved)[-1:])]
        return max(files, key=lambda file: file.stat().st_size, default=final)

    def _reread(self) -> Iterator[Change]:
        file = self._newest_file()
        stat = file.stat()
        if (stamp := (file, stat.st_size, stat.st_mtime_ns)) == self._stamp:
            return
        self._stamp = stamp
        state = parse_object(file.read_text(encoding="utf-8-sig", errors="replace")) or {}
        if not isinstance(records := state.get("log_history"), list):
            if not self._records:  # else it is being written, and the last one still holds
                yield Damage(f"{file.name} is cut off, or has no log_history.")
            return
        self._records, self._given = records, 0
        yield StartedOver()
        best = CHECKPOINT.search(str(state.get("best_model_checkpoint"))[-40:])
        if best and int(best[1]) < MAX_STEP:
            yield Mark(int(best[1]), "best", "best checkpoint")
