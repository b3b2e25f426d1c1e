"""A step's thousands of kernels as one CUDA graph, trusted once it has matched an eager step."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, NamedTuple, Protocol

import torch
from numpy.typing import NDArray
from torch import Tensor

from tx_tui.engine.training.acceleration.cuda_recorder import CudaRecorder
from tx_tui.engine.training.device import is_out_of_memory

Work = Callable[[Sequence[Tensor]], None]
State = dict[str, list[Tensor]]
"""Every tensor that a step changes, in groups of like size and meaning."""

_MOST_GRAPHS = 128
# Shares of the change that the eager step made. A card adds in no fixed order, and Adam turns a
# gradient that is only rounding noise into a full move.
_TOLERANCE, _WEIGHTS_TOLERANCE = 0.05, 0.25


class GraphRecorder(Protocol):
    def load(self, static: Tensor, values: Tensor) -> None: ...

    def warm_up(self, work: Callable[[], None]) -> None: ...

    def capture(self, work: Callable[[], None]) -> Callable[[], None]:
        """A call that repeats the kernels of `work`, on the same memory, with no Python."""


def recorder_for(device: torch.device) -> GraphRecorder | None:
    return CudaRecorder(device) if device.type == "cuda" else None


class _Graph(NamedTuple):
    inputs: list[Tensor]
    replay: Callable[[], None]


class _UntrustedError(Exception):
    pass


class Graphs:
    def __init__(self, device: torch.device, state: Callable[[], State], wanted: bool) -> None:
        self._device, self._state = device, state
        self._recorder = recorder_for(device) if wanted else None
        self._graphs: dict[Hashable, _Graph] = {}
        self.failure = ""
        self.before_capture: Callable[[], None] = lambda: None
        """A callback that waits until no other thread uses the card or what may be compiled."""

    @property
    def active(self) -> bool:
        return self._recorder is not None

    @property
    def count(self) -> int:
        return len(self._graphs)

    def turn_off(self) -> None:
        self._recorder = None
        self._graphs.clear()

    def run(self, work: Work, arrays: Sequence[NDArray[Any]]) -> None:
        """Calls `work` with `arrays` on the device, or replays an earlier call of those shapes.

        So `work` must leave its results in the state, and take all that varies from `arrays`.
        """
        values = [torch.from_numpy(array) for array in arrays]
        key = work.__name__, *(array.shape for array in arrays)
        if self._recorder and (graph := self._graphs.get(key)):
            for static, value in zip(graph.inputs, values, strict=True):
                self._recorder.load(static, value)
            graph.replay()
            return
        if self._recorder:
            self.before_capture()
        on_card = self._device.type == "cuda"
        inputs = [value.to(self._device, non_blocking=on_card, copy=True) for value in values]
        if not (self.count < _MOST_GRAPHS and self._record(key, partial(work, inputs), inputs)):
            work(inputs)

    def _record(self, key: Hashable, work: Callable[[], None], inputs: list[Tensor]) -> bool:
        """Does `work` with a new graph and returns True, or leaves the state as it was."""
        if not self._recorder:
            return False
        state, before = self._state(), None
        try:
            before = _snapshot(state)
            if replay := self._checked_replay(self._recorder, work, state, before):
                self._graphs[key] = _Graph(inputs, replay)
                return True
        except Exception as error:
            if is_out_of_memory(error):
                self._give_up("there is too little memory for them")
            elif isinstance(error, _UntrustedError):
                self._give_up(str(error))
            else:  # the eager step's own
                raise
        finally:
            if before and key not in self._graphs:
                _restore(state, before)
        return False

    def _checked_replay(
        self,
        recorder: GraphRecorder,
        work: Callable[[], None],
        state: State,
        before: dict[str, Tensor],
    ) -> Callable[[], None] | None:
        with self._same_dropout():
            recorder.warm_up(work)
        eager = _snapshot(state)
        if not all(values.isfinite().all() for values in eager.values()):
            return None  # an overflow says nothing about the graph
        try:
            with self._same_dropout():
                replay = recorder.capture(work)
            _restore(state, before)
            replay()
        except Exception as error:
            cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
            raise _UntrustedError(f"the capture failed ({cause})") from None
        for name, tensors in state.items():
            allowed = _WEIGHTS_TOLERANCE if name == "weights" else _TOLERANCE
            if not eager[name].dist(_flat(tensors)) <= allowed * eager[name].dist(before[name]):
                raise _UntrustedError(f"a replay and an eager step gave different {name}")
        return replay

    def _same_dropout(self) -> AbstractContextManager[None]:
        return torch.random.fork_rng([self._device] if self._device.type == "cuda" else [])

    def _give_up(self, cause: str) -> None:
        self.failure = cause
        self.turn_off()


def _flat(tensors: list[Tensor]) -> Tensor:
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


def _snapshot(state: State) -> dict[str, Tensor]:
    return {name: _flat(tensors) for name, tensors in state.items()}


def _restore(state: State, snapshot: dict[str, Tensor]) -> None:
    for name, tensors in state.items():
        parts = snapshot[name].split([tensor.numel() for tensor in tensors])
        for tensor, part in zip(tensors, parts, strict=True):
            tensor.detach().copy_(part.view_as(tensor))
