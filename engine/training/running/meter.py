"""Turns steps into metrics and an ETA, reading the device only now and then."""

import time
from collections import deque

import torch

from tx_tui.engine.runs.checkpoint_index import Checkpoint
from tx_tui.engine.runs.events import Metrics
from tx_tui.engine.training.trainer import StepResult

_READ_SECONDS = 0.1
_RECENT_SECONDS = 30  # the ETA follows the speed of about this long


class Meter:
    def __init__(self, start: Checkpoint) -> None:
        self.tokens, self.seconds = start.tokens, start.seconds
        self._unread: list[tuple[int, float, StepResult]] = []
        self._unread_seconds = 0.0
        self._recent: deque[tuple[int, float]] = deque()  # step, seconds spent training
        self._training_seconds = 0.0

    def add(self, step: int, lr: float, result: StepResult, seconds: float) -> None:
        self._unread.append((step, lr, result))
        self._unread_seconds += seconds

    @property
    def due(self) -> bool:
        return self._unread_seconds >= _READ_SECONDS

    def read(self) -> list[Metrics]:
        """Returns the metrics of the unread steps.

        They share one speed, as a GPU runs behind the host.
        """
        if not self._unread:
            return []
        started = time.perf_counter()
        results = [result for _, _, result in self._unread]
        figures = torch.stack([x for each in results for x in (each.loss, each.grad_norm)])
        rows = figures.view(-1, 2).tolist()
        seconds = self._unread_seconds + time.perf_counter() - started
        speed = sum(result.tokens for result in results) / seconds

        metrics = []
        for (step, lr, result), (loss, grad_norm) in zip(self._unread, rows, strict=True):
            self.tokens += result.tokens
            self.seconds += result.tokens / speed
            values = {
                "train/loss": loss,
                "train/lr": lr,
                "train/tokens_per_sec": round(speed, 1),
                "train/grad_norm": grad_norm,
            }
            metrics.append(Metrics(step, round(self.seconds, 3), self.tokens, values))
        self._unread, self._unread_seconds = [], 0.0

        self._training_seconds += seconds
        self._recent.append((metrics[-1].step, self._training_seconds))
        while (
            len(self._recent) > 2 and self._training_seconds - self._recent[1][1] > _RECENT_SECONDS
        ):
            self._recent.popleft()
        return metrics

    def seconds_per_step(self) -> float | None:
        """The recent time of a step. The first reading is left out, as it includes warming up."""
        if len(self._recent) < 2:
            return None
        (first_step, first), (last_step, last) = self._recent[0], self._recent[-1]
        return (last - first) / (last_step - first_step)
