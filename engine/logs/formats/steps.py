"""One x axis for rows that give a step, an epoch, or a step within an epoch."""

import math


class StepCounter:
    """NaN stands for what a row doesn't say."""

    def __init__(self) -> None:
        self.latest = math.nan
        """Where the last row with a step was put."""
        self._epoch = self._first = self._step = self._length = math.nan
        self._offset = 0.0

    def place(self, step: float, epoch: float, length: float = math.nan) -> float:
        """`length` is the 500 of `step 10/500`."""
        if math.isnan(step):  # an epoch's summary follows its last step
            return epoch if math.isnan(self.latest) or math.isnan(epoch) else self.latest
        if math.isfinite(epoch):
            if epoch // 1 != self._epoch:
                repeats = 0 < step == self._step == self._first
                if epoch > self._epoch and (step < self._step or repeats):
                    is_known = self._length >= self._step
                    self._offset += self._length if is_known else self._step + (step == 0)
                self._epoch, self._first = epoch // 1, step
            self._step, self._length = step, length
        self.latest = self._offset + step
        return self.latest
