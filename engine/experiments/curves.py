"""The curves of a comparison: seeds as a mean with its range."""

import warnings
from collections.abc import Sequence

import numpy as np

from tx_tui.engine.experiments.comparison import Comparison, Variant
from tx_tui.engine.logs.health import has_diverged
from tx_tui.engine.logs.history import History
from tx_tui.engine.logs.series import Series
from tx_tui.engine.logs.source import Change, Floats, Points
from tx_tui.engine.runs.events import Reference


class _NoSource:
    caught_up = True

    def poll(self) -> list[Change]:
        return []


class Means:
    """Each variant as one history, which is worked out again only when a run has logged more."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._known: dict[tuple[str, History], tuple[object, History]] = {}

    def of(self, variants: Sequence[Variant]) -> list[History]:
        histories = [self._mean(variant) for variant in variants]
        bases = [self._comparison.basis(variant.histories[0]) for variant in variants]
        several = len({*bases} - {None}) > 1
        seen = set()
        for variant, history, basis in zip(variants, histories, bases, strict=True):
            own = next((one.references for one in variant.histories if one.references), {})
            history.references = {} if basis and basis in seen else dict(own)
            seen |= {basis} if own else set()
            if basis and several:
                sizes = {other.vocabulary for other in bases if other}
                which = f"{basis.vocabulary:,} tokens" if len(sizes) > 1 else variant.name
                history.references = {
                    name: Reference(
                        one.step, name, one.value, f"{one.label.removesuffix(' alone')}, {which}"
                    )
                    for name, one in history.references.items()
                }
        return histories

    def _mean(self, variant: Variant) -> History:
        state = [(history, history.revision, history.caught_up) for history in variant.histories]
        key = variant.name, variant.histories[0]
        if key not in self._known or self._known[key][0] != state:
            self._known[key] = state, mean_history(variant)
        return self._known[key][1]


def mean_history(variant: Variant) -> History:
    """Averages a variant's seeds. Those that diverged are left out, unless all did."""
    members = [history for history in variant.histories if history.series]
    if len(members) > 1:
        members = [history for history in members if not has_diverged(history)] or members
    first = (members or variant.histories)[0]
    mean = History(variant.name, _NoSource(), first.run, step_column=first.step_name)
    if len(members) <= 1:
        mean.series = first.series
        mean.marks = first.marks if len(variant.histories) == 1 else []
        return mean
    for name in dict.fromkeys(name for history in members for name in history.series):
        all_series = [history.series[name] for history in members if name in history.series]
        longest = max(all_series, key=lambda series: series.steps[-1])
        table = np.array([_along(series, longest) for series in all_series])  # (seeds, points)
        with warnings.catch_warnings(action="ignore"):  # where every seed has a NaN
            rows = np.nanmean(table, 0), np.nanmin(table, 0), np.nanmax(table, 0)
        mean.series[name], low, high = (_like(longest, name, row) for row in rows)
        mean.ranges[name] = low, high
    return mean


def _along(series: Series, other: Series) -> Floats:
    values: Floats = np.interp(other.steps, series.steps, series.values, np.nan, np.nan)
    return values


def _like(other: Series, name: str, values: Floats) -> Series:
    series = Series()
    series.extend(Points(name, other.steps, values, other.tokens, other.times))
    return series
