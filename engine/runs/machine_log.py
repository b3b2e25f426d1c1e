"""The load of the machine that trains, as events in `machine.jsonl`."""

import os
import re
import threading
import time
from contextlib import suppress
from typing import NamedTuple

import msgspec

from tx_tui.corpora.common.atomic import append
from tx_tui.engine.machine.system import Load, gpu_loads, machine_load
from tx_tui.engine.runs import events
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.journal import Journal

_SHORTEST_SECONDS, _LONGEST_SECONDS = 2.0, 10.0
_FRESH_SECONDS = 60
_LAST_LINE_BYTES = 1 << 14
_GIB = 2**30
_CARD = re.compile(r"gpu(\d{1,4})/total_gib")


class LoadSample(NamedTuple):
    host: Load
    cards: dict[int, Load]
    """Each GPU's load, by the number that `nvidia-smi` gives it."""


def log_machine(journal: Journal, until: threading.Event) -> None:
    """Logs the machine's load from a thread, as a busy driver can take seconds to answer."""

    def log(seconds: float) -> None:
        values = _values("host", machine_load())
        for number, load in gpu_loads().items():
            values |= _values(f"gpu{number}", load)
        line = events.encode(events.Metrics(journal.status.step, round(seconds, 1), 0, values))
        if not until.is_set():
            journal.write(lambda run: append(run.machine_path, line))

    def keep_logging() -> None:
        started, seconds = time.monotonic(), 0.0
        with suppress(Exception):
            machine_load()  # the first reading only starts the count
        # A long run is sampled less often, which keeps its file small.
        while not until.wait(min(max(_SHORTEST_SECONDS, seconds / 60), _LONGEST_SECONDS)):
            seconds = time.monotonic() - started
            with suppress(Exception):  # training matters more than a sample
                log(seconds)

    threading.Thread(target=keep_logging, name="machine", daemon=True).start()


def _values(part: str, load: Load) -> dict[str, float]:
    values = {} if load.busy is None else {f"{part}/load": round(load.busy, 2)}
    values[f"{part}/used_gib"] = round(load.used_bytes / _GIB, 2)
    values[f"{part}/total_gib"] = round(load.total_bytes / _GIB, 2)
    return values


def _load(part: str, values: dict[str, float]) -> Load:
    used, total = (round(values[f"{part}/{name}_gib"] * _GIB) for name in ("used", "total"))
    return Load(values.get(f"{part}/load"), used, total)


def current_sample(run: RunFolder) -> LoadSample | None:
    """Returns the newest sample, unless it is too old to stand for the present."""
    damage = OSError, ValueError, LookupError, OverflowError, RecursionError, msgspec.DecodeError
    with suppress(*damage), run.machine_path.open("rb") as file:
        stat = os.fstat(file.fileno())
        file.seek(max(stat.st_size - _LAST_LINE_BYTES, 0))
        row = events.decoder.decode(file.read().split(b"\n")[-2])
        if isinstance(row, events.Metrics) and time.time() - stat.st_mtime < _FRESH_SECONDS:
            numbers = [int(match[1]) for name in row.values if (match := _CARD.fullmatch(name))]
            cards = {number: _load(f"gpu{number}", row.values) for number in numbers}
            return LoadSample(_load("host", row.values), cards)
    return None
