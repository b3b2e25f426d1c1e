"""The metrics of one attempt, read without NumPy."""

import math
from collections import deque
from contextlib import suppress
from itertools import pairwise

import msgspec

from tx_tui.engine.logs.roles import role
from tx_tui.engine.runs import events
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.status import Status
from tx_tui.engine.runs.trouble import HealthWarning, stall

_RECENT_STEPS = 20
_LONGEST_LINE_BYTES = 1 << 24


class NewRows:
    def __init__(self, offset: int) -> None:
        self.count = 0
        self._offset = offset
        self._times: deque[float] = deque(maxlen=_RECENT_STEPS)
        self._lost_at: int | None = None

    def read(self, run: RunFolder) -> None:
        with suppress(OSError), run.events_path.open("rb") as file:
            if run.events_path.stat().st_size < self._offset:  # a `watch` has begun it anew
                self._offset = 0
            file.seek(self._offset)
            while (line := file.readline(_LONGEST_LINE_BYTES)).endswith(b"\n"):
                self._offset += len(line)
                with suppress(ValueError, RecursionError, msgspec.DecodeError):
                    if isinstance(row := events.decoder.decode(line), events.Metrics):
                        self._note(row)

    def _note(self, row: events.Metrics) -> None:
        self.count += 1
        if losses := [value for name, value in row.values.items() if role(name) == "train loss"]:
            self._times.append(row.time)
            if all(map(math.isfinite, losses)):
                self._lost_at = None
            elif self._lost_at is None:
                self._lost_at = row.step

    def warnings(self, run: RunFolder, status: Status) -> list[HealthWarning]:
        """Returns the warnings that need no statistics: a stall, and a loss that is not finite."""
        slowest = max((later - earlier for earlier, later in pairwise(self._times)), default=0)
        found = [stall(run, status, slowest, self.count > 1)]
        if self._lost_at is not None:
            text = f"Diverged: the loss is not finite since step {self._lost_at:,}."
            found.append(HealthWarning("diverged", self._lost_at, text))
        return list(filter(None, found))
