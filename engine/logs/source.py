"""What every log, ours or another tool's, looks like to the monitor."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from tx_tui.engine.runs.events import MAX_STEP as MAX_STEP
from tx_tui.engine.runs.events import Mark, Reference, Rewind

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Steps = NDArray[Any]
"""Integers, unless a log counts only in fractions of an epoch."""

_SURELY_MILLISECONDS = 1e11  # as seconds, the year 5138


@dataclass(frozen=True)
class Points:
    """New values of one metric, in the order of the log."""

    name: str
    steps: Steps
    values: Floats
    tokens: Floats | None = None
    times: Floats | None = None
    """Seconds since the run began."""


@dataclass(frozen=True)
class StartedOver:
    """The log was rewritten: nothing that came before holds."""


@dataclass(frozen=True)
class Damage:
    """A part of the log was left out, and the user should know."""

    text: str


@dataclass(frozen=True)
class Note:
    """Nothing is wrong, but something was guessed, and the user should know."""

    text: str


@dataclass(frozen=True)
class Purge:
    """A `Rewind` of some metrics only."""

    step: int
    names: frozenset[str]


Change = Points | Mark | Reference | Rewind | Purge | StartedOver | Damage | Note


class MetricSource(Protocol):
    @property
    def caught_up(self) -> bool:
        """Whether the last poll reached the end of the log."""

    def poll(self) -> Iterable[Change]:
        """What is new. One call reads a bounded amount, and never writes."""


class Log(NamedTuple):
    """One run's log, found but not yet read."""

    path: Path
    source: MetricSource
    name: str = ""
    """The run's name, if the tool keeps a better one than the path."""
    settings: Callable[[], dict[str, Any]] | None = None
    """Reads the run's settings. Without it, they are looked for beside the log."""


@dataclass(frozen=True)
class RowAxes:
    """Where each of some rows lies on the x axes. NaN stands for a row that doesn't say."""

    steps: Floats
    tokens: Floats | None = None
    times: Floats | None = None
    fractions: bool = False
    """Whether a step may be a fraction."""

    def points(self, name: str, rows: Integers, values: Floats) -> Iterator[Points]:
        """A metric that has `values` in these `rows`, without the rows that have no step."""
        steps = self.steps[rows]
        whole = is_step(steps)
        kept = np.abs(steps) <= MAX_STEP if self.fractions else whole
        if kept.any():
            rows = rows[kept]
            tokens, times = (
                None if axis is None else axis[rows] for axis in (self.tokens, self.times)
            )
            kind = np.int64 if whole[kept].all() else np.float64
            yield Points(name, steps[kept].astype(kind), values[kept], tokens, times)

    def spread(self, records: Iterable[Mapping[str, float]]) -> Iterator[Points]:
        """Turns a record for each row into one `Points` for each name."""
        rows: defaultdict[str, list[int]] = defaultdict(list)
        values: defaultdict[str, list[float]] = defaultdict(list)
        for row, record in enumerate(records):
            for name, value in record.items():
                rows[name].append(row)
                values[name].append(value)
        for name in rows:
            yield from self.points(name, np.array(rows[name]), np.array(values[name], float))


def is_step(numbers: Floats) -> NDArray[np.bool_]:
    whole: NDArray[np.bool_] = (np.abs(numbers) <= MAX_STEP) & (numbers == np.floor(numbers))
    return whole


class Clock:
    """Turns a log's timestamps into seconds since its first one."""

    def __init__(self) -> None:
        self._origin: float | None = None

    def elapsed(self, stamps: Floats) -> Floats:
        if self._origin is None and len(known := stamps[np.isfinite(stamps)]):
            self._origin = float(known.min())
        origin = self._origin or 0.0
        return (stamps - origin) / (1000 if origin > _SURELY_MILLISECONDS else 1)
