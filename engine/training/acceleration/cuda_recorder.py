"""All the calls into CUDA that a graph needs. `graphs.py` decides when to make them."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

# Enough to bridge a busy moment of the host, and few enough that a question is answered soon.
_MOST_QUEUED = 8


class CudaRecorder:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._stream = torch.cuda.Stream(device)
        # No graph leaves a result in its own memory, so they can share it, in any order.
        self._pool = torch.cuda.graph_pool_handle()
        self._queued: deque[torch.cuda.Event] = deque()

    def load(self, static: Tensor, values: Tensor) -> None:
        # A copy from pageable memory may wait for all the work that is queued.
        static.copy_(values.pin_memory(), non_blocking=True)

    def warm_up(self, work: Callable[[], None]) -> None:
        """Runs `work` once on our stream.

        Libraries set up on first use, which a capture forbids.
        """
        with self._on_own_stream():
            work()

    def capture(self, work: Callable[[], None]) -> Callable[[], None]:
        graph = torch.cuda.CUDAGraph()
        # thread_local: what the program's other threads do with CUDA can't break the capture.
        capturing = torch.cuda.graph(graph, self._pool, self._stream, "thread_local")
        try:
            with self._on_own_stream(), capturing:
                work()
        except Exception:
            # In older releases of torch the generator would go on capturing, and refuse to draw.
            generator = torch.cuda.default_generators[torch.cuda.current_device()]
            generator.graphsafe_set_state(generator.clone_state())
            raise

        def replay() -> None:
            graph.replay()
            stream = torch.cuda.current_stream(self._device)
            self._queued.append(stream.record_event())
            if len(self._queued) > _MOST_QUEUED:
                self._queued.popleft().synchronize()

        return replay

    @contextmanager
    def _on_own_stream(self) -> Iterator[None]:
        """Switches to our stream, and, unlike `torch.cuda.graph`, back after a failed capture."""
        usual = torch.cuda.current_stream(self._device)
        self._stream.wait_stream(usual)
        try:
            with torch.cuda.stream(self._stream):
                yield
        finally:
            usual.wait_stream(self._stream)
