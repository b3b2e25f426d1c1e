"""From what a user typed to a sweep's plan: every combination of some settings, over seeds."""

import csv
import itertools
import math
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from tx_tui.corpora.errors import Caution, UserError
from tx_tui.engine.config.settings import (
    flat_settings,
    overlaid,
    parse_assignments,
    unused_settings,
)
from tx_tui.engine.hosting.origins import new_config
from tx_tui.engine.runs.store.sweeps import Membership, Plan, Trial

MAX_RUNS = 100  # as many as open at once
MAX_NAME = 56  # a run's name adds its number

Grid = dict[str, list[str]]


def parse_grid(assignments: Iterable[str]) -> Grid:
    """Reads assignments of the form `KEY=A,B`. A value with a comma stands in double quotes."""
    grid: Grid = {}
    for assignment in assignments:
        if "=" not in assignment:
            raise UserError(
                f"{assignment[:80]!r} has no values. Write KEY=A,B, as in lr=0.01,0.03."
            )
        ((key, text),) = parse_assignments([assignment]).items()
        cells = itertools.chain(*csv.reader(text.splitlines(), skipinitialspace=True))
        values = [cell.strip() for cell in cells if cell.strip()]
        if key == "task":
            raise UserError("A sweep has one task. Make one for each, and open them together.")
        if key in grid:
            raise UserError(f"{key} is varied twice. Give all its values at once, as {key}=A,B.")
        if not values:
            raise UserError(f"{key} has no values. Write {key}=A,B.")
        grid[key] = values
    return grid


def plan_sweep(
    name: str,
    task: str,
    preset: str | None,
    changes: Mapping[str, Any],
    grid: Grid,
    seeds: int | None = None,
) -> Plan:
    """Plans a sweep and checks every run's settings. Seeds vary last, so the grid is seen early."""
    if len(name) > MAX_NAME:
        raise UserError(f"A sweep's name has at most {MAX_NAME} characters. Shorten it.")
    if seeds is not None and "seed" in grid:
        raise UserError("Both a number of seeds and their values are given. Give one of them.")
    if seeds is not None and seeds < 1:
        raise UserError(f"A sweep can't have {seeds} seeds. Give 1 or more.")
    if not grid and seeds is None:
        raise UserError("A sweep needs something to vary: KEY=A,B, or a number of seeds.")
    if {"train.steps", "train.minutes"} <= grid.keys():
        raise UserError("Steps and minutes both set a run's length. Vary one of them.")
    if (count := math.prod(map(len, grid.values())) * (seeds or 1)) > MAX_RUNS:
        raise UserError(
            f"That makes {count:,} runs, and a sweep has at most {MAX_RUNS}. Vary less."
        )

    keys = [key for key in grid if key != "seed"]
    trials: list[Trial] = []
    for offset, seed, *values in itertools.product(
        range(seeds or 1), grid.get("seed", [None]), *(grid[key] for key in keys)
    ):
        own = overlaid(
            changes, dict(zip(keys, values, strict=True)), {"seed": seed} if seed else {}
        )
        if offset:
            own["seed"] = trials[0].config.seed + int(offset)
        config = new_config(task, None if "preset" in grid else preset, own)
        flat = flat_settings(config)
        varied = {key: flat[key] for key in keys}
        if any(config == trial.config for trial in trials):
            which = ", ".join(f"{key}={flat[key]}" for key in grid)
            raise UserError(f"{which} would run twice. Give each value once.")
        number = str(len(trials) + 1).zfill(len(str(count)))
        trials.append(Trial(f"{name}-{number}", Membership(name, len(trials), varied), config))

    unused = [set(unused_settings(trial.config, [*changes, *grid])) for trial in trials]
    if idle := set.intersection(*(set(unused_settings(trial.config, grid)) for trial in trials)):
        raise UserError(f"{min(idle)} Vary another setting.")
    for text in sorted(set.intersection(*unused)):
        warnings.warn(text, Caution, stacklevel=2)
    return Plan(trials=trials)
