"""The `events.jsonl` of one of our own runs."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import cast

import numpy as np

from tx_tui.engine.logs.source import MAX_STEP, Change, RowAxes, StartedOver
from tx_tui.engine.logs.tail import LineTail, TailedLog
from tx_tui.engine.runs.events import Event, Metrics, Rewind, decode_lines


class RunEvents(TailedLog):
    def __init__(self, path: Path) -> None:
        self._tail = LineTail(path)

    def poll(self) -> Iterator[Change]:
        data, started_over = self._tail.read()
        if started_over:
            yield StartedOver()
        events = (event for event in decode_lines(data) if _is_in_range(event))
        for kind, group in groupby(events, type):
            if kind is Metrics:
                rows = [row for row in cast(Iterator[Metrics], group) if abs(row.tokens) < MAX_STEP]
                tokens = np.array([row.tokens for row in rows], float)
                axes = RowAxes(
                    np.array([row.step for row in rows], float),
                    tokens if tokens.any() else None,  # a script's run counts none
                    np.array([row.time for row in rows], float),
                )
                yield from axes.spread(row.values for row in rows)
            else:
                yield from cast(Iterator[Change], group)


def _is_in_range(event: Event) -> bool:
    """A rewind to -1 takes back step 0 as well."""
    return (-1 if type(event) is Rewind else 0) <= event.step <= MAX_STEP
