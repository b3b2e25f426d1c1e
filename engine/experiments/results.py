"""What a run or a log has reached, for a row of a table."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.scores import SHARES
from tx_tui.engine.logs.health import has_diverged
from tx_tui.engine.logs.history import History
from tx_tui.engine.logs.roles import Role, is_held_out, is_whole_loss, with_role, words
from tx_tui.engine.runs.status import Status

VAL_LOSS, TRAIN_LOSS = "val loss", "train loss"
_MOST_SCORES = 3


class Result(NamedTuple):
    state: str
    """Empty for another tool's log, unless that has diverged."""
    step: float
    values: dict[str, float]
    """The scores and the validation loss at the best validation, and the last training loss."""


def state_word(status: Status) -> str:
    if status.diverged:
        return "diverged"
    return "waiting" if status.state == "stopped" and not status.step else status.state


def tally(states: Iterable[str]) -> str:
    """`20 of 24 finished, 1 diverged, 3 waiting`."""
    counts = Counter(states)
    total, finished = counts.total(), counts.pop("finished", 0)
    others = (f"{count} {state}" for state, count in counts.items())
    return ", ".join([f"{finished} of {total} finished", *others])


def main_loss(history: History, kind: Role) -> str | None:
    """The whole loss rather than a part, and the one that is logged most often."""
    return min(
        with_role(history.series, kind),
        key=lambda name: (not is_whole_loss(name), -len(history.series[name]), len(name)),
        default=None,
    )


def score_names(history: History) -> list[str]:
    """The task's own first, then those on held-out data."""
    own = None
    if history.run:
        with suppress(UserError):
            own = task_info(str(history.settings.get("task"))).score
    names = with_role(history.series, "score")
    return sorted(names, key=lambda name: (name != own, not is_held_out(name)))[:_MOST_SCORES]


def result_of(history: History) -> Result:
    state = state_word(history.run.status()) if history.run else ""
    val, train = main_loss(history, "val loss"), main_loss(history, "train loss")
    best: float | None = history.best_step
    if best is None and val:
        losses = history.series[val]
        best = losses.steps[np.nan_to_num(losses.values, nan=np.inf).argmin()].item()

    def at_best(name: str) -> float:
        series = history.series[name]
        index = len(series) if best is None else np.searchsorted(series.steps, best, "right")
        return float(series.values[max(index - 1, 0)])

    values = {name: at_best(name) for name in score_names(history)}
    if val:
        values[VAL_LOSS] = at_best(val)
    if train:
        values[TRAIN_LOSS] = float(history.series[train].values[-1])
    if state in ("", "finished") and has_diverged(history):
        state = "diverged"
    return Result(state, history.last_step, values)


def result_names(results: Sequence[Result]) -> list[str]:
    """Those that most runs have, with the losses after the first score."""
    found = [name for result in results for name in result.values]
    scores = [name for name in dict.fromkeys(found) if name not in (VAL_LOSS, TRAIN_LOSS)]
    scores = sorted(scores, key=found.count, reverse=True)[:_MOST_SCORES]
    ordered = [*scores[:1], VAL_LOSS, *scores[1:], TRAIN_LOSS]
    return [name for name in ordered if name in found]


def lower_is_better(name: str) -> bool:
    return not {"loss", "wer", "cer"}.isdisjoint(words(name))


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
    """Over seeds, without those that diverged or have not begun, if any other is left."""
    having = [result for result in results if name in result.values]
    sound = [result for result in having if result.state != "diverged"]
    done = [result for result in sound if result.state in ("", "finished")]
    values = [result.values[name] for result in done or sound or having]
    return (sum(values) / len(values), min(values), max(values)) if values else None
