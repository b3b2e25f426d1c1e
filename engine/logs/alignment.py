"""Mends the steps of logs whose writer gave none, or counted some metrics in epochs."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from tx_tui.engine.logs.roles import with_role
from tx_tui.engine.logs.series import Series
from tx_tui.engine.logs.source import Change, Note, Points, Purge

_MOST_EPOCHS_APART = 10
BY_TIME = "Some metrics count epochs, and others steps. The first are placed by their time."


class Numbering:
    """Numbers the points that have no step, which TensorBoard and MLflow store as step 0."""

    def __init__(self) -> None:
        self._at_zero: dict[str, list[Points]] = {}
        self._counts: dict[str, int] = {}
        self._stepped: set[str] = set()

    def mend(self, changes: Iterable[Change]) -> Iterator[Change]:
        for change in changes:
            if not isinstance(change, Points) or change.name in self._stepped:
                yield change
            elif change.steps.any():
                self._stepped.add(change.name)
                if earlier := self._at_zero.pop(change.name, None):  # they did mean step 0
                    yield Purge(-1, frozenset([change.name]))
                    yield from earlier
                yield change
            else:
                self._at_zero.setdefault(change.name, []).append(change)
                start = self._counts.get(change.name, 0)
                end = self._counts[change.name] = start + len(change.steps)
                yield replace(change, steps=np.arange(start, end))
                if end > 2:
                    yield Note("Some metrics have no step, so their points are numbered in order.")


def placed_by_time(series: dict[str, Series]) -> dict[str, Series]:
    """Returns the series that count epochs, moved to the training loss's steps by their times."""
    losses = (series[name] for name in with_role(series, "train loss"))
    pacer = max(losses, key=len, default=None)
    if pacer is None or pacer.times is None:
        return {}
    moved = {}
    for name, one in series.items():
        if one.times is None or not 1 < len(one) < len(pacer):
            continue
        if 2 * (one.steps[-1] + 1) > pacer.steps[-1]:
            continue
        places = np.maximum(np.searchsorted(pacer.times, one.times, "right") - 1, 0)
        steps = pacer.steps[places]
        # Steps that are real lie where their times do, and a later evaluation lies at the end.
        is_spread = len(np.unique(places)) > 0.9 * len(one) and steps[-1] > 2 * one.steps[-1] + 1
        is_faster = steps[-1] - steps[0] >= 2 * (one.steps[-1] - one.steps[0])
        if is_spread and is_faster and np.diff(one.steps).max() <= _MOST_EPOCHS_APART:
            moved[name] = Series()
            moved[name].extend(Points(name, steps, one.values, one.tokens, one.times))
    return moved
