"""Writes a script's metrics, and the status that follows from them."""

import math
from collections import deque
from collections.abc import Sequence

from tx_tui.engine.config.scores import Score, direction_of
from tx_tui.engine.config.script import SCRIPT_SCORE
from tx_tui.engine.logs.roles import is_held_out, is_whole_loss
from tx_tui.engine.runs.events import Metrics
from tx_tui.engine.runs.journal import Journal

_RECENT_SECONDS = 30  # the ETA follows the speed of about this long


class Recorder:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._judge: str | None = None
        self._recent: deque[Metrics] = deque()

    def write(self, rows: Sequence[Metrics]) -> None:
        self.note(rows)
        if rows:
            self._journal.log(*(row for row in rows if row.values))

    def note(self, rows: Sequence[Metrics]) -> None:
        """Brings the status up to date with rows that are written elsewhere."""
        if not rows:
            return
        status = self._journal.status
        status.step = max(status.step, *(row.step for row in rows))
        for row in rows:
            self._note_best(row)
        self._recent.append(rows[-1])
        while len(self._recent) > 2 and rows[-1].time - self._recent[1].time > _RECENT_SECONDS:
            self._recent.popleft()
        first, last = self._recent[0], self._recent[-1]
        if first.step < last.step <= status.steps:
            step_seconds = (last.time - first.time) / (last.step - first.step)
            status.eta_seconds = (status.steps - last.step) * step_seconds

    def rewind(self) -> None:
        """Takes back all that was written."""
        status = self._journal.status
        status.step, status.best_step, status.best_scores = 0, None, {}
        self._judge = None
        self._recent.clear()
        self._journal.rewind(-1)

    def _note_best(self, row: Metrics) -> None:
        """The validation loss judges. Without one, the first held-out score that we know does."""
        status = self._journal.status
        if not (self._judge and is_whole_loss(self._judge)):
            held_out = [name for name in row.values if is_held_out(name) and direction_of(name)]
            if loss := next(filter(is_whole_loss, held_out), None):
                self._judge, status.best_step, status.best_scores = loss, None, {}
            self._judge = self._judge or next(iter(held_out), None)
        if self._judge and math.isfinite(value := row.values.get(self._judge, math.nan)):
            name = SCRIPT_SCORE if is_whole_loss(self._judge) else self._judge
            merit = Score(name, direction_of(name)).merit
            if merit(value) > merit(status.best_scores.get(name, math.nan)):
                status.best_step, status.best_scores = row.step, {name: value}
