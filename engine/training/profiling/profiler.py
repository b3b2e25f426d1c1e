"""Measures a step now and then: how its time divides, and what it does to each layer."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn

from tx_tui.engine.runs import events
from tx_tui.engine.training.profiling.layers import LayerSizes, parameters_by_layer
from tx_tui.engine.training.profiling.names import MILLISECONDS, Phase

_SHARE_OF_TIME = 0.0025
_SAMPLES_SO_FAR = 200  # the longer a run, the sparser: a chart has no more columns than this
_LEAST_SECONDS, _MOST_SECONDS = 0.1, 30.0
_LOST_OVERLAP_SECONDS = 0.05  # the most that a step is taken to lose by waiting for its GPU


class Profiler:
    """Samples a step now and then, and only reads the model.

    In other steps its calls do nothing.
    """

    def __init__(self, model: nn.Module, with_layers: bool = True) -> None:
        self.phase: Phase | None = None
        """The phase being timed, or None if this step is not sampled."""
        self._layers = parameters_by_layer(model) if with_layers else {}
        self._weights: list[Tensor] = list(model.parameters())
        self._first = next(iter(self._weights), torch.empty(0))
        self._sizes: LayerSizes | None = None
        self._seconds: dict[Phase, float] = defaultdict(float)
        self._since = self._cost = self._due = 0.0
        self._started = time.perf_counter()

    @property
    def due(self) -> bool:
        return time.perf_counter() >= self._due

    def begin_step(self) -> bool:
        """Starts a step, and returns whether it is sampled."""
        self.phase = None
        if self.due:
            self._sizes, self._cost = None, 0.0
            self._seconds.clear()
            self.phase, self._since = "data", self._now()
            self._due = self._since + _LEAST_SECONDS
        return self.phase is not None

    def enter(self, phase: Phase, ended: Phase | None = None) -> None:
        """Starts timing `phase`. With `ended`, the time so far counts for that phase instead."""
        if self.phase:
            now = self._now()
            self._seconds[ended or self.phase] += now - self._since
            self.phase, self._since = phase, now

    def before_update(self, ended: Phase | None = None) -> None:
        if self.phase:
            self.enter("update", ended)
            with self.aside():
                self._sizes = LayerSizes(self._layers)

    def end_step(self) -> dict[str, float]:
        """Ends a step, and returns its sample if it was sampled."""
        if not self.phase:
            return {}
        with self.aside():
            values = self._sizes.read() if self._sizes else {}
            values |= {MILLISECONDS + phase: 1000 * spent for phase, spent in self._seconds.items()}
            values = {name: float(f"{value:.4g}") for name, value in values.items()}
        if not self._first.is_cpu:
            self._cost += min(sum(self._seconds.values()), _LOST_OVERLAP_SECONDS)
        spacing = min((self._since - self._started) / _SAMPLES_SO_FAR, _MOST_SECONDS)
        self._due = self._since + max(self._cost / _SHARE_OF_TIME, spacing, _LEAST_SECONDS)
        self.phase = self._sizes = None
        return values

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Counts the block's time as the cost of sampling, and not as any phase."""
        self.enter(self.phase or "other")
        yield
        if self.phase:
            now = self._now()
            self._cost, self._since = self._cost + now - self._since, now

    @contextmanager
    def sealed(self, gradient_norms: Tensor | None = None) -> Iterator[None]:
        """Wraps the replay of a CUDA graph, inside which nothing may be timed or read.

        A graph that includes the update must leave each parameter's norm in `gradient_norms`.
        """
        self.enter("other")
        if self.phase and gradient_norms is not None:
            with self.aside():
                norms = dict(zip(self._weights, gradient_norms.unbind(), strict=True))
                self._sizes = LayerSizes(self._layers, norms)
        phase, self.phase = self.phase, None
        yield
        self.phase = phase

    def _now(self) -> float:
        if not self._first.is_cpu:
            # `accelerator` came with torch 2.6, and a watched script may have an older one.
            getattr(torch, "accelerator", torch.cuda).synchronize(self._first.device)
        return time.perf_counter()


def append(path: Path, event: events.Event) -> None:
    with path.open("ab") as file:
        file.write(events.encode(event))


def rewind(path: Path, step: int) -> None:
    """Takes back the samples after `step`, and ends a line that a crash may have cut off."""
    if path.exists():
        with path.open("ab") as file:
            file.write(b"\n" + events.encode(events.Rewind(step)))
