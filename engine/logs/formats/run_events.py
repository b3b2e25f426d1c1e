"""The `events.jsonl` of one of our own runs."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import cast

import numpy as np

from tx_tui.engine.logs.source import MAX_STEP, Change, RowAxes, StartedOver
from tx_tui.engine.logs.tail import Bookmark, LineTail, TailedLog
from tx_tui.engine.runs.events import Event, Metrics, Rewind, decode_lines


class RunEvents(TailedLog):
    _tail: LineTail

    def __init__(self, path: Path) -> None:
        self._tail = LineTail(path)
        self._earlier: list[Change] = []

    @property
    def bookmark(self) -> Bookmark:
        return self._tail.bookmark

    def go_on_from(self, bookmark: Bookmark, earlier: list[Change]) -> None:
        """Continues reading at a bookmark. `earlier` stands for all that lies before it."""
        self._tail.go_to(bookmark)
        self._earlier = earlier

    def poll(self) -> Iterator[Change]:
        earlier, self._earlier = self._earlier, []
        yield from earlier
        data, started_over = self._tail.read()
        if started_over:
            yield StartedOver()
        for kind, group in groupby(decode_lines(data), type):
            if kind is Metrics:
                rows = [
                    row
                    for row in cast(Iterator[Metrics], group)
                    if 0 <= row.step <= MAX_STEP and -MAX_STEP < row.tokens < MAX_STEP
                ]
                tokens = np.array([row.tokens for row in rows], float)
                axes = RowAxes(
                    np.array([row.step for row in rows], float),
                    tokens if tokens.any() else None,  # a script's run counts none
                    np.array([row.time for row in rows], float),
                )
                yield from axes.spread([row.values for row in rows])
            else:
                yield from cast(Iterator[Change], filter(_is_in_range, group))


def _is_in_range(event: Event) -> bool:
    """Whether an event's step is possible. A rewind may go to -1, which takes back step 0 too."""
    return (-1 if type(event) is Rewind else 0) <= event.step <= MAX_STEP
