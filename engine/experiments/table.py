"""A comparison as a table that can be sorted."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from tx_tui.engine.experiments.comparison import Comparison, Variant, is_seed, setting_text
from tx_tui.engine.experiments.results import (
    VAL_LOSS,
    Result,
    lower_is_better,
    mean_and_range,
    result_names,
    result_of,
    result_text,
)
from tx_tui.engine.logs.history import History

_FIRST_RESULTS = 2
_FIRST_SETTINGS = 3
_GRAVEST_FIRST = ("failed", "diverged", "interrupted", "training", "preparing", "paused")


class Column(NamedTuple):
    kind: Literal["name", "result", "setting", "state", "step"]
    key: str
    title: str

    @property
    def highest_first(self) -> bool:
        return self.kind == "step" or (self.kind == "result" and not lower_is_better(self.key))


class Cell(NamedTuple):
    text: str
    number: float = math.nan


class Row(NamedTuple):
    histories: tuple[History, ...]
    cells: dict[Column, Cell]


class ResultTable:
    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._variants = comparison.variants()
        self._known: dict[History, tuple[object, Result]] = {}

    def read(self, grouped: bool = False) -> tuple[list[Column], list[Row]]:
        """A row for each run, or if `grouped` for the seeds of each variant."""
        comparison = self._comparison
        results = {history: self._result(history) for history in comparison.histories}
        variants = (
            self._variants
            if grouped
            else [Variant(name, (history,)) for history, name in comparison.names.items()]
        )
        scores = [
            Column("result", name, name.removeprefix("val/"))
            for name in result_names([*results.values()])
        ]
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
            rows.append(Row(variant.histories, cells))
        return columns, rows

    def _result(self, history: History) -> Result:
        status = history.run.status() if history.run else None
        version = history.revision, history.caught_up, status and (status.state, status.step)
        if history not in self._known or self._known[history][0] != version:
            self._known[history] = version, result_of(history)
        return self._known[history][1]

    def _cell(self, column: Column, variant: Variant, results: Sequence[Result]) -> Cell:
        if column.kind == "name":
            return Cell(variant.name)
        if column.kind == "step":
            step = max(result.step for result in results)
            return Cell(f"{round(step, 4):,}", step)
        if column.kind == "state":
            return _state([result.state for result in results])
        if column.kind == "result":
            return result_cell(results, column.key)
        values = [self._comparison.settings[one].get(column.key, "") for one in variant.histories]
        text = " ".join(dict.fromkeys(map(setting_text, values)))
        with suppress(ValueError):  # YAML reads 1e-3 as text
            return Cell(text, float(text))
        return Cell(text)

    @staticmethod
    def in_order(rows: Sequence[Row], column: Column, reverse: bool = False) -> list[Row]:
        """The best first, and empty cells always last. The validation loss breaks ties."""

        def by(column: Column, rows: Sequence[Row], reverse: bool) -> list[Row]:
            numbers = [row for row in rows if not math.isnan(row.cells[column].number)]
            rest = [row for row in rows if math.isnan(row.cells[column].number)]
            texts = [row for row in rest if row.cells[column].text not in ("", "NaN")]
            falls = column.highest_first != reverse
            return [
                *sorted(numbers, key=lambda row: row.cells[column].number, reverse=falls),
                *sorted(texts, key=lambda row: _natural(row.cells[column].text), reverse=reverse),
                *(row for row in rest if row.cells[column].text in ("", "NaN")),
            ]

        loss = Column("result", VAL_LOSS, VAL_LOSS)
        if column.kind == "result" and rows and loss in rows[0].cells:
            rows = by(loss, rows, reverse)
        return by(column, rows, reverse)


def result_cell(results: Sequence[Result], name: str) -> Cell:
    if not (found := mean_and_range(results, name)):
        return Cell("")
    mean, low, high = (result_text(name, value) for value in found)
    return Cell(mean if low == high else f"{mean} ({low}–{high})", found[0])


def _state(states: Sequence[str]) -> Cell:
    """Of several seeds, the state that most needs attention."""
    ranks = {
        state: (*_GRAVEST_FIRST, "stopped", "waiting", "finished", "").index(state)
        for state in states
    }
    state = min(ranks, key=ranks.__getitem__)
    count = f"{states.count(state)} " * (len(states) > 1)
    return Cell(count + state if state else "", ranks[state])


def _natural(text: str) -> list[str | float]:
    """`run-9` comes before `run-10`, and `lr=0.02` before `lr=0.1`."""
    parts = re.split(r"(\d+(?:\.\d+)?(?:e-?\d+)?)", text.casefold())
    return [float(part) if at % 2 else part for at, part in enumerate(parts)]
