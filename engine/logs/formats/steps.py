"""One x axis for rows that give a step, an epoch, or a step within an epoch."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tx_tui.engine.logs.formats import columns
from tx_tui.engine.logs.formats.columns import find_column
from tx_tui.engine.logs.roles import is_held_out, words
from tx_tui.engine.logs.source import Change, Clock, Damage, Floats, Note, RowAxes

BY_EPOCH = "No step is logged, so the x axis is the epoch."
COUNTED_ON = "Steps start again in each epoch, so they are counted on."


class StepCounter:
    """Counts steps across epochs. NaN stands for what a row doesn't say."""

    def __init__(self) -> None:
        self.latest = math.nan
        """Where the last row with a step was put."""
        self._epoch = self._first = self._step = self._length = math.nan
        self.offset = 0.0

    def is_past_an_epoch(self, step: float) -> bool:
        """Whether a step is larger than an epoch, and so was counted from the start of the run."""
        return self.offset > 0 and step > self._length

    def place(
        self, step: float, epoch: float, length: float = math.nan, may_repeat: bool = False
    ) -> float:
        """Returns a row's place on the x axis. `length` is the 500 of `step 10/500`.

        With `may_repeat`, each epoch may have just one row, all with the same step.
        """
        if math.isnan(step):  # an epoch's summary follows its last step
            return epoch if math.isnan(self.latest) or math.isnan(epoch) else self.latest
        if math.isfinite(epoch):
            if epoch // 1 != self._epoch:
                repeats = may_repeat and 0 < step == self._step == self._first
                if epoch > self._epoch and (step < self._step or repeats):
                    is_known = self._length >= self._step
                    self.offset += self._length if is_known else self._step + (step == 0)
                self._epoch, self._first = epoch // 1, step
            self._step, self._length = step, length
        self.latest = self.offset + step
        return self.latest


class AxisColumns(NamedTuple):
    step: str | None
    epoch: str | None
    tokens: str | None
    time: str | None


class Timeline:
    """Where the rows of one table lie on the x axes."""

    def __init__(self, step_column: str | None = None, time_is_metric: bool = False) -> None:
        self.step_column = step_column
        self.time_is_metric = time_is_metric
        """Whether the column `time` has proved to be one step's, so the table is read anew."""
        self._counter, self._clock = StepCounter(), Clock()
        self._columns: dict[tuple[str, ...], AxisColumns] = {}
        self._remarks: list[Change] = []
        self._last_timed = np.empty((0, 2))
        self._time_moves = self._time_rises = 0
        self._time_is_doubtful = False

    def anew(self) -> "Timeline":
        return Timeline(self.step_column, self.time_is_metric)

    def columns(self, header: Iterable[str]) -> AxisColumns:
        if (names := tuple(header)) not in self._columns:
            self._columns[names] = self._find_columns(names)
        return self._columns[names]

    def has_axis(self, header: Iterable[str]) -> bool:
        return any(self.columns(header)[:2])

    def _find_columns(self, names: tuple[str, ...]) -> AxisColumns:
        if given := self.step_column:
            step = given if given in names else find_column(names, (" ".join(words(given)),))
            epoch = None
        else:
            epoch = find_column(names, columns.EPOCH)
            step = find_column(names, columns.STEP + (columns.BATCH if epoch else ()))
        time = find_column(names, columns.TIME)
        if not (time or self.time_is_metric) and (time := find_column(names, columns.MAYBE_TIME)):
            self._time_is_doubtful = True
        return AxisColumns(step, epoch, find_column(names, columns.TOKENS), time)

    def axes(self, steps: Floats, epochs: Floats, tokens: Floats, times: Floats) -> RowAxes:
        has_step, by_epoch = np.isfinite(steps), False
        if not self.step_column and (steps[has_step] % 1).any():
            self._remarks.append(Damage("Rows whose step is not a whole number are left out."))
        if np.isfinite(epochs).any():
            if by_epoch := not has_step.any() and math.isnan(self._counter.latest):
                steps = epochs
                if (epochs[np.isfinite(epochs)] % 1).any():
                    self._remarks.append(Note(BY_EPOCH))
            else:
                steps = self._count_on(steps, epochs)
        if self._time_is_doubtful:
            self._judge_time(steps, times)
        times = self._clock.elapsed(np.where(np.isfinite(times), times, np.nan))
        tokens_known, times_known = (a if np.isfinite(a).any() else None for a in (tokens, times))
        return RowAxes(steps, tokens_known, times_known, by_epoch or bool(self.step_column))

    def remarks(self) -> Iterator[Change]:
        yield from self._remarks
        self._remarks = []

    def _count_on(self, steps: Floats, epochs: Floats) -> Floats:
        if np.isfinite(steps).all() and (steps[1:] >= steps[:-1]).all():  # nearly every table
            for row in (0, -1):
                self._counter.place(steps[row], epochs[row])
            placed = steps + self._counter.offset
        else:
            placed = np.array(list(map(self._counter.place, steps.tolist(), epochs.tolist())))
            placed[np.isnan(steps) & np.isnan(epochs)] = np.nan
            if (np.isnan(steps) & np.isfinite(placed)).any():
                self._remarks.append(Note("A row with only an epoch is put at the step before it."))
        if self._counter.offset:
            self._remarks.append(Note(COUNTED_ON))
        return placed

    def _judge_time(self, steps: Floats, times: Floats) -> None:
        timed = np.c_[steps, times][np.isfinite(steps) & np.isfinite(times)]
        timed = np.r_[self._last_timed, timed]
        self._last_timed = timed[-1:]
        moves = np.sign(np.diff(timed, axis=0))  # (rows, step and time)
        # A clock that counts whole seconds may stand still, and a resumed run's starts again.
        still = (moves[:, 1] == 0) & (timed[1:, 1] % 1 == 0)
        moves = moves[(moves[:, 0] != 0) & ~still]
        self._time_moves += len(moves)
        self._time_rises += int((moves[:, 0] == moves[:, 1]).sum())
        self.time_is_metric |= self._time_rises < 0.8 * self._time_moves


def in_split(name: str, split: str) -> str:
    """Adds a held-out split to a metric's name: `loss` in a row of `val` is `val/loss`."""
    return f"{split}/{name}" if is_held_out(split) and not is_held_out(name) else name
