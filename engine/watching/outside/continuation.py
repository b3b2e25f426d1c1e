"""Where a resumed command's printed lines and table rows go on the curve of its earlier attempts.

Batches within an epoch, progress bars and lines without a step are counted from the start of an
attempt. Left so, epoch 3 would take the place of epoch 1.
"""

import os
from collections.abc import Sequence
from contextlib import suppress

import msgspec
import numpy as np

from tx_tui.corpora.common.atomic import append_line
from tx_tui.engine.logs.formats.printed.axis import UNKNOWN, Landmark
from tx_tui.engine.logs.series import Series
from tx_tui.engine.runs.journal import Journal

_LANDMARKS = "landmarks.jsonl"


def table_shift(step: int, epoch: float, earlier_epochs: Series) -> int:
    """Returns what to add to the steps of a table whose first row has this step and epoch.

    A step that the first epoch had already passed, in a later epoch, is counted within its epoch.
    """
    steps, epochs = earlier_epochs.steps, np.floor(earlier_epochs.values)
    before = steps[epochs < np.floor(epoch)]
    if not len(before) or not (steps[epochs == epochs[0]] > step).any():
        return 0
    return int(before[-1]) + int(steps[0] == 0)


class Continuation:
    """Keeps each attempt's landmarks in the run, and moves a new attempt's steps by them."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self._last_step = journal, journal.status.step
        self._earlier: list[Landmark] = []
        self._kept_count, content = 0, b""
        with suppress(OSError):
            content = (journal.run.path / _LANDMARKS).read_bytes()
        self._earlier_bytes = len(content)
        for line in content.splitlines():
            with suppress(ValueError, msgspec.DecodeError):  # a kill may have cut it off
                landmark = msgspec.json.decode(line, type=Landmark)
                while self._earlier and self._earlier[-1].at >= landmark.at:
                    self._earlier.pop()
                self._earlier.append(landmark)

    @property
    def has_earlier(self) -> bool:
        return bool(self._earlier)

    def shift(self, own: Sequence[Landmark]) -> int:
        """Returns what to add to the steps of this attempt, whose landmarks are `own`."""
        return round(self._place(own[0]) - own[0].at) if own and self._earlier else 0

    def keep(self, own: Sequence[Landmark]) -> None:
        if new := own[self._kept_count :]:
            shift = self.shift(own)
            lines = (msgspec.json.encode(one._replace(at=one.at + shift)) + b"\n" for one in new)
            content = b"".join(lines)
            self._journal.write(lambda run: append_line(run.path / _LANDMARKS, content))
            self._kept_count = len(own)

    def take_back(self) -> None:
        """Removes the landmarks of this attempt."""
        self._kept_count = 0
        with suppress(FileNotFoundError):
            self._journal.write(lambda run: os.truncate(run.path / _LANDMARKS, self._earlier_bytes))

    def _place(self, first: Landmark) -> float:
        last = self._earlier[-1]
        if first.step == UNKNOWN:
            later = (one.at for one in self._earlier if one.epoch >= first.epoch != UNKNOWN)
            return next(later, self._last_step + 1)
        if last.step == UNKNOWN:
            return first.at
        offset = last.at - last.step
        reached = self._last_step - offset
        if first.epoch == UNKNOWN:
            if first.is_bar and 0 < first.length != last.length:  # it counts what is left
                offset = max(offset + last.length - first.length, 0)
            elif first.is_bar and first.step < reached == last.length:
                offset += last.length
        elif later_epochs := [one for one in self._earlier if one.epoch >= first.epoch]:
            offset = later_epochs[0].at - later_epochs[0].step
        elif first.step <= reached:  # the count starts again in each epoch
            offset += max(last.length, reached)
        return offset + first.step
