"""A comparison as a table that can be sorted."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from tx_tui.engine.config.scores import Direction, Score
from tx_tui.engine.experiments.comparison import Comparison, Variant, setting_text
from tx_tui.engine.experiments.ranking import TRAIN_LOSS, VAL_LOSS, Ranking
from tx_tui.engine.experiments.results import Result, mean_and_range, result_of, result_text
from tx_tui.engine.experiments.seeds import is_seed
from tx_tui.engine.logs.history import History

_FIRST_RESULTS = 2
_FIRST_SETTINGS = 3
_GRAVEST_FIRST = ("failed", "diverged", "interrupted", "training", "preparing", "paused")


class Column(NamedTuple):
    kind: Literal["name", "result", "setting", "state", "step"]
    key: str
    title: str
    direction: Direction | None = None
    is_best: bool = False
    """Whether a result is each run's best value, or its last."""

    @property
    def highest_first(self) -> bool:
        return self.kind == "step" or self.direction == "max"


class ResultCell(NamedTuple):
    text: str
    number: float = math.nan


class ResultRow(NamedTuple):
    histories: tuple[History, ...]
    cells: dict[Column, ResultCell]


class ResultTable:
    def __init__(self, comparison: Comparison, asked: Sequence[Score] = ()) -> None:
        self.ranking = Ranking(comparison.histories, asked)
        self._comparison = comparison
        self._variants = comparison.variants()
        self._known: dict[History, tuple[object, Result]] = {}

    def read(self, grouped: bool = False) -> tuple[list[Column], list[ResultRow]]:
        """A row for each run, or if `grouped` for the seeds of each variant."""
        comparison = self._comparison
        scores = self.result_columns()
        results = {history: self.result(history, scores) for history in comparison.histories}
        variants = (
            self._variants
            if grouped
            else [Variant(name, (history,)) for history, name in comparison.names.items()]
        )
        settings = [
            Column("setting", key, comparison.titles[key])
            for key in comparison.keys
            if not (grouped and (is_seed(key) or f"{comparison.titles[key]}=" in variants[0].name))
        ]
        has_states = any(result.state for result in results.values())
        columns = [
            Column("name", "", "variant" if grouped else "run"),
            *scores[:_FIRST_RESULTS],
            *settings[:_FIRST_SETTINGS],
            *[Column("state", "", "state")] * has_states,
            Column("step", "", "step"),
            *scores[_FIRST_RESULTS:],
            *settings[_FIRST_SETTINGS:],
        ]
        rows = []
        for variant in variants:
            own = [results[history] for history in variant.histories]
            cells = {column: self._cell(column, variant, own) for column in columns}
            rows.append(ResultRow(variant.histories, cells))
        return columns, rows

    def result_columns(self) -> list[Column]:
        """Returns the metrics' columns.

        A training metric shows its last value: its best is a lucky batch.
        """
        columns, chosen, of_training = [], self.ranking.chosen, self.ranking.of_training()
        for name, direction in self.ranking.columns():
            is_best = bool(direction) and (name in chosen or name not in of_training)
            is_best &= name != TRAIN_LOSS
            title = f"{'best' if is_best else 'last'} {name.removeprefix('val/')}"
            columns.append(Column("result", name, title, direction, is_best))
        return columns

    def result(self, history: History, columns: Sequence[Column]) -> Result:
        wanted = {one.key: one.direction if one.is_best else None for one in columns}
        status = history.run.status() if history.run else None
        version = (
            history.revision,
            history.caught_up,
            status and (status.state, status.step),
            wanted,
        )
        if history not in self._known or self._known[history][0] != version:
            self._known[history] = version, result_of(history, wanted)
        return self._known[history][1]

    def best_first(self) -> list[History]:
        """Sorts the runs by their variant's mean. The list is empty if no column ranks them."""
        columns, rows = self.read(grouped=True)
        judge = judge_among(columns)
        return [one for row in self.in_order(rows, judge) for one in row.histories] if judge else []

    def _cell(self, column: Column, variant: Variant, results: Sequence[Result]) -> ResultCell:
        if column.kind == "name":
            return ResultCell(variant.name)
        if column.kind == "step":
            step = max(result.step for result in results)
            return ResultCell(f"{round(step, 4):,}", step)
        if column.kind == "state":
            return _state([result.state for result in results])
        if column.kind == "result":
            return result_cell(results, column)
        values = [self._comparison.settings[one].get(column.key, "") for one in variant.histories]
        text = " ".join(dict.fromkeys(map(setting_text, values)))
        with suppress(ValueError):  # YAML reads 1e-3 as text
            return ResultCell(text, float(text))
        return ResultCell(text)

    @staticmethod
    def in_order(
        rows: Sequence[ResultRow], column: Column, reverse: bool = False
    ) -> list[ResultRow]:
        """Sorts rows with the best first, and empty cells always last.

        The validation loss breaks ties.
        """

        def by(column: Column, rows: Sequence[ResultRow], reverse: bool) -> list[ResultRow]:
            numbers = [row for row in rows if not math.isnan(row.cells[column].number)]
            rest = [row for row in rows if math.isnan(row.cells[column].number)]
            texts = [row for row in rest if row.cells[column].text not in ("", "NaN")]
            falls = column.highest_first != reverse
            return [
                *sorted(numbers, key=lambda row: row.cells[column].number, reverse=falls),
                *sorted(texts, key=lambda row: _natural(row.cells[column].text), reverse=reverse),
                *(row for row in rest if row.cells[column].text in ("", "NaN")),
            ]

        for loss in rows[0].cells if rows and column.kind == "result" else ():
            if (loss.kind, loss.key) == ("result", VAL_LOSS):
                rows = by(loss, rows, reverse)
        return by(column, rows, reverse)


def judge_among(columns: Sequence[Column]) -> Column | None:
    """The column that ranks the runs. None if we don't know which way it is better."""
    first = next((one for one in columns if one.kind == "result"), None)
    return first if first and first.direction else None


def result_cell(results: Sequence[Result], column: Column) -> ResultCell:
    """Shows seeds as a mean and its range, or one run's best value with its step: `0.93 @100`."""
    if not (found := mean_and_range(results, name := column.key)):
        return ResultCell("")
    if column.is_best and len(results) == 1:
        value, step = results[0].readings[name]
        return ResultCell(f"{result_text(name, value)} @{round(step, 4):,}", value)
    mean, low, high = (result_text(name, value) for value in found)
    return ResultCell(mean if low == high else f"{mean} ({low}–{high})", found[0])


def _state(states: Sequence[str]) -> ResultCell:
    """Shows the state that most needs attention among several seeds."""
    ranks = {
        state: (*_GRAVEST_FIRST, "stopped", "waiting", "finished", "").index(state)
        for state in states
    }
    state = min(ranks, key=ranks.__getitem__)
    count = f"{states.count(state)} " * (len(states) > 1)
    return ResultCell(count + state if state else "", ranks[state])


def _natural(text: str) -> list[str | float]:
    """A sort key by which `run-9` comes before `run-10`, and `lr=0.02` before `lr=0.1`."""
    parts = re.split(r"(\d+(?:\.\d+)?(?:e-?\d+)?)", text.casefold())
    return [float(part) if at % 2 else part for at, part in enumerate(parts)]
