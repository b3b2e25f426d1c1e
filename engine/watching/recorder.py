"""Writes a script's metrics, and the status that follows from them."""

import math
import os
from collections import deque
from collections.abc import Sequence

from tx_tui.corpora.common.atomic import append_line
from tx_tui.engine.config.scores import Score, direction_of
from tx_tui.engine.config.script import SCRIPT_SCORE
from tx_tui.engine.logs.roles import is_held_out, is_whole_loss
from tx_tui.engine.runs.events import Metrics, Rewind, encode
from tx_tui.engine.runs.journal import Journal
from tx_tui.engine.watching.earlier import EarlierAttempts

_RECENT_SECONDS = 30  # the ETA follows the speed of about this long


class Recorder:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._judge: str | None = None
        self._recent: deque[Metrics] = deque()
        self._earlier = EarlierAttempts(journal.run.events_path)
        self.awaits_restart = self._earlier.exist
        """Whether it is still unknown from which step this attempt goes on."""
        self._go_back(self._earlier.step)

    @property
    def earlier_seconds(self) -> float:
        return self._earlier.seconds

    def write(self, rows: Sequence[Metrics]) -> None:
        """Writes rows whose time counts from the start of this attempt."""
        for row in rows if self.earlier_seconds else ():
            row.time = round(row.time + self.earlier_seconds, 3)
        while rows and self.awaits_restart:
            self.look_for_restart(rows[0])
            self._log(rows[:1])
            rows = rows[1:]
        self._log(rows)

    def look_for_restart(self, row: Metrics) -> None:
        """Checks whether training goes on from a row.

        Call it for each one while `awaits_restart`.
        """
        if self._earlier.is_restart(row):
            self.restart_at(row.step)

    def restart_at(self, step: int) -> None:
        """Takes back what the earlier attempts logged after `step`. It stays in the files."""
        if self.awaits_restart:
            self._journal.rewind(step)
            self.awaits_restart = False
            self._go_back(step)
            for path in self._journal.run.profile_path, self._journal.run.texts_path:
                if path.exists():
                    append_line(path, encode(Rewind(step)))

    def _log(self, rows: Sequence[Metrics]) -> None:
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
        """Takes back all that this attempt has written."""
        self._go_back(self._earlier.step)
        self._earlier.start_over()
        self.awaits_restart = self._earlier.exist
        self._journal.write(lambda run: os.truncate(run.events_path, self._earlier.bytes))

    def _go_back(self, step: int) -> None:
        status = self._journal.status
        status.step, status.best_step, status.best_scores = step, None, {}
        self._judge = None
        self._recent.clear()
        for row in self._earlier.validations(step):
            self._note_best(row)

    def _note_best(self, row: Metrics) -> None:
        """Notes the best step, by validation loss or else the first known held-out score."""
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
