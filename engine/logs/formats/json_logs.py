"""Logs made of JSON objects: JSON Lines, and whole documents such as `trainer_state.json`."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from tx_tui.engine.logs.formats.cells import read_seconds
from tx_tui.engine.logs.formats.columns import NAME, SPLIT, VALUE, find_column
from tx_tui.engine.logs.formats.steps import Timeline, in_split
from tx_tui.engine.logs.roles import is_held_out, is_loss
from tx_tui.engine.logs.source import MAX_STEP, Change, Damage, Note, StartedOver
from tx_tui.engine.logs.tail import LineTail, TailedLog
from tx_tui.engine.runs.events import Mark

TRAINER_STATE = "trainer_state.json"
CHECKPOINT = re.compile(r"checkpoint-(\d{1,15})")
_RECORDS_AT_ONCE = 5000
_COPY_SECONDS = 60  # files this close in time may be a copy, which has lost their order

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
def _labels(keys: tuple[str, ...]) -> tuple[str | None, ...]:
    return tuple(find_column(keys, known) for known in (NAME, VALUE, SPLIT))


def has_axis(record: dict[str, Any], timeline: Timeline) -> bool:
    return timeline.has_axis(_numbers(record))


def record_changes(records: Iterable[dict[str, Any]], timeline: Timeline) -> Iterator[Change]:
    rows, places = [], []
    for record in records:
        numbers = _numbers(record)
        name, value, split = _labels(tuple(record))
        step, epoch, tokens, time = timeline.columns((*record, *numbers))
        place = [numbers.get(key, math.nan) if key else math.nan for key in (step, epoch, tokens)]
        place.append(
            numbers[time] if time in numbers else read_seconds(str(record.get(time or "")))
        )
        for key in (step or epoch, tokens, time):
            numbers.pop(key or "", None)
        if name and value in numbers:
            numbers = {str(record[name]): numbers[value]}
        if split and is_held_out(label := str(record[split])):
            numbers = {in_split(key, label): number for key, number in numbers.items()}
            if epoch and step == "iter":  # OpenMMLab counts the batches of the validation here
                place[0] = math.nan
        rows.append(numbers)
        places.append(place)
    if rows:
        axes = timeline.axes(*np.array(places).T)
        yield from axes.spread(rows)
        yield from timeline.remarks()
        if any(any(map(is_loss, rows[row])) for row in np.flatnonzero(np.isnan(axes.steps))):
            yield Damage("Lines with a loss but no step are left out.")


class JsonLinesLog(TailedLog):
    def __init__(self, path: Path, step_column: str | None = None) -> None:
        self._tail = LineTail(path, trust_last_line=True)
        self._timeline = Timeline(step_column)

    def poll(self) -> Iterator[Change]:
        data, started_over = self._tail.read()
        if started_over:
            self._timeline = self._timeline.anew()
            yield StartedOver()
        records = []
        for line in data.splitlines(keepends=True):
            text = line.decode(errors="replace").removeprefix("\ufeff")
            if (record := parse_object(text)) is not None:
                records.append(record)
            elif text.strip() and text[-1] in "\r\n":
                yield Damage(f"A line that is no JSON object is left out: {text.strip()[:40]!r}.")
        time_was_metric = self._timeline.time_is_metric
        yield from record_changes(records, self._timeline)
        if self._timeline.time_is_metric != time_was_metric:
            self._tail.restart()


def read_document(path: Path) -> dict[str, Any]:
    """Reads a trainer's state, or makes one of a list of objects or Keras's object of lists."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    whole = (parse_object(f'{{"": {text}}}') or {}).get("")
    if isinstance(whole, dict) and "log_history" not in whole:
        lists = {key: value for key, value in whole.items() if isinstance(value, list)}
        lengths = {len(value) for value in lists.values()}
        if len(lengths) != 1 or not any(map(is_loss, lists)):
            return {}
        whole = [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
        if not Timeline().has_axis(lists):
            numbered = [{"epoch": float(at), **row} for at, row in enumerate(whole)]
            return {"log_history": numbered, "is_numbered": True}
    state = whole if isinstance(whole, dict) else {"log_history": whole}
    return state if isinstance(state["log_history"], list) else {}


def _continues(later: dict[str, Any], earlier: dict[str, Any]) -> bool:
    start = earlier["log_history"]
    return bool(later) and repr(later["log_history"][: len(start)]) == repr(start)  # NaN too


class JsonDocumentLog:
    """A log in one JSON file, or in a trainer's folder, where each checkpoint has a longer copy."""

    def __init__(self, path: Path, step_column: str | None = None) -> None:
        self._path = path
        self._timeline = Timeline(step_column)
        self._stamps: dict[Path, tuple[float, int]] = {}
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
        time_was_metric = self._timeline.time_is_metric
        yield from record_changes(points, self._timeline)
        if self._timeline.time_is_metric != time_was_metric:
            self._stamps, self.caught_up = {}, False

    def _files(self) -> list[Path]:
        if not self._path.is_dir():
            return [self._path]
        saved = self._path.glob(f"checkpoint-*/{TRAINER_STATE}")
        return list(filter(Path.is_file, [self._path / TRAINER_STATE, *saved]))

    def _latest_state(self) -> Iterator[tuple[Path, dict[str, Any]]]:
        """Yields a trainer's states, the best guess last.

        An earlier training may have left longer ones.
        """
        stamps, final = self._stamps, self._path / TRAINER_STATE
        newest = max(stamps, key=stamps.__getitem__)
        recent = [file for file in stamps if stamps[file][0] > stamps[newest][0] - _COPY_SECONDS]
        if newest == final:
            shorter = [file for file in recent if stamps[file][1] < stamps[final][1]]
            newest = max(shorter, key=stamps.__getitem__, default=final)
        yield newest, (state := read_document(newest))
        for file in sorted(recent, key=lambda file: -stamps[file][1]):
            if file == newest or (self._records and not state):
                return
            if (longer := read_document(file)) and (not state or _continues(longer, state)):
                yield file, longer
                return

    def _reread(self) -> Iterator[Change]:
        stats = {file: file.stat() for file in self._files()}
        stamps = {file: (stat.st_mtime, stat.st_size) for file, stat in stats.items()}
        if stamps == self._stamps or not stamps:
            return
        self._stamps = stamps
        *_, (file, state) = self._latest_state()
        if not state:
            if not self._records:  # else it is being written, and the last one still holds
                yield Damage(f"{file.name} is cut off, or has no log_history.")
            return
        self._records, self._given, self._timeline = state["log_history"], 0, self._timeline.anew()
        yield StartedOver()
        if state.get("is_numbered"):
            yield Note("No step is logged, so the values are numbered from 0.")
        if stamps[file][1] < max(size for _, size in stamps.values()):
            yield Note(f"Read from {file.parent.name}. A longer state is of an earlier training.")
        best = CHECKPOINT.search(str(state.get("best_model_checkpoint"))[-40:])
        if best and int(best[1]) < MAX_STEP:
            yield Mark(int(best[1]), "best", "best checkpoint")
