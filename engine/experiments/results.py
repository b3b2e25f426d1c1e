"""What a run or a log has reached, for a row of a table."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tx_tui.engine.config.scores import SHARES, Direction
from tx_tui.engine.experiments.ranking import metric_of, spec_of
from tx_tui.engine.logs.health import has_diverged
from tx_tui.engine.logs.history import History
from tx_tui.engine.runs.status import Status


class Reading(NamedTuple):
    value: float
    step: float


class Result(NamedTuple):
    state: str
    """The run's state. Another tool's log has none, unless it has diverged."""
    step: float
    readings: dict[str, Reading]


def state_word(status: Status) -> str:
    if status.diverged:
        return "diverged"
    return "waiting" if status.state == "stopped" and not status.step else status.state


def tally(states: Iterable[str]) -> str:
    """Counts states in words: `20 of 24 finished, 1 diverged, 3 waiting`."""
    counts = Counter(states)
    total, finished = counts.total(), counts.pop("finished", 0)
    others = (f"{count} {state}" for state, count in counts.items())
    return ", ".join([f"{finished} of {total} finished", *others])


def state_of(history: History) -> str:
    state = state_word(history.run.status()) if history.run else ""
    return "diverged" if state in ("", "finished") and has_diverged(history) else state


def result_of(history: History, columns: Mapping[str, Direction | None]) -> Result:
    """Returns each column's best value in a run, or its last if the column has no direction."""
    readings = {}
    for column, direction in columns.items():
        if name := metric_of(history, column):
            series, index = history.series[name], -1
            # As for the best checkpoint, the untrained model of one of our tasks doesn't count.
            counts = np.isfinite(series.values) & ((series.steps > 0) | (not spec_of(history)))
            if direction and counts.any():
                signed = series.values if direction == "min" else -series.values
                index = int(np.where(counts, signed, np.inf).argmin())
            readings[column] = Reading(float(series.values[index]), series.steps[index].item())
    return Result(state_of(history), history.last_step, readings)


def result_text(name: str, value: float) -> str:
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else str(value)
    if name in SHARES and 0 <= value <= 1:
        return f"{value:.1%}"
    if "e" not in (text := f"{value:#.4g}"):
        return text.rstrip(".")
    digits, _, power = f"{value:.2e}".partition("e")  # so that a mean with its range fits a cell
    return f"{digits}e{int(power)}"


def mean_and_range(results: Sequence[Result], name: str) -> tuple[float, float, float] | None:
    """Returns a result's mean and range over seeds.

    Seeds that diverged or have not finished are left out, if any other is left.
    """
    having = [result for result in results if name in result.readings]
    sound = [result for result in having if result.state != "diverged"]
    done = [result for result in sound if result.state in ("", "finished")]
    values = [result.readings[name].value for result in done or sound or having]
    return (sum(values) / len(values), min(values), max(values)) if values else None
