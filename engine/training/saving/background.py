"""One job at a time beside a card's steps, in a thread and on a CUDA stream of its own."""

import copy
from collections.abc import Callable
from concurrent import futures

import torch

from tx_tui.corpora.errors import Cancelled
from tx_tui.corpora.spec import Progress
from tx_tui.engine.runs.inbox.control import Control
from tx_tui.engine.training.trainer import Trainer, TrainingState

Job = Callable[[TrainingState, Progress], None]

_SHARE_OF_FREE_MEMORY = 0.1  # so that a validation that fits at all nearly always fits beside it


def can_overlap(trainer: Trainer) -> bool:
    """Whether a save can run beside the steps, which needs CUDA graphs and spare memory.

    An eager step needs the GIL, and a step on the CPU needs the cores.
    """
    if not trainer.graphs.active:
        return False
    tensors = *trainer.model.parameters(), *trainer.optimizer.state.values()
    needed = sum(tensor.nbytes for tensor in tensors)
    return needed < _SHARE_OF_FREE_MEMORY * trainer.hardware.free_memory()


class Background:
    def __init__(self, trainer: Trainer, control: Control) -> None:
        self.activity = "", 0, 0
        """The job's last report of its progress."""
        self._trainer, self._control, device = trainer, control, trainer.hardware.device
        self._thread = futures.ThreadPoolExecutor(1, "checkpointer")
        # A validation waits for its results again and again, so they go ahead of queued steps.
        self._stream = torch.cuda.Stream(device, priority=-1) if device.type == "cuda" else None
        self._future: futures.Future[None] | None = None

    def start(self, job: Job) -> bool:
        """Calls `job` with a copy of the trainer's state. False if it is better done in line."""
        if not can_overlap(self._trainer):
            return False
        try:
            state = copy.deepcopy(self._trainer.state)
        except Exception:  # memory has run out after all, or a plug-in's model can't be copied
            return False
        state.model.eval()
        if self._stream:
            self._stream.wait_stream(torch.cuda.current_stream(self._stream.device))
        self.activity = "Saving", 0, 0
        self._future = self._thread.submit(self._run, job, state)
        return True

    def is_busy(self, patience: float = 0) -> bool:
        return self._future is not None and not futures.wait([self._future], patience).done

    def result(self) -> None:
        """Waits for the job, and raises its error if it had one."""
        future, self._future = self._future, None
        if future:
            future.result()

    def close(self) -> None:
        """Waits for the job."""
        self._thread.shutdown()

    def _run(self, job: Job, state: TrainingState) -> None:
        if not self._stream:
            return job(state, self._progress)
        torch.cuda.set_device(self._stream.device)
        try:
            with torch.cuda.stream(self._stream):
                job(state, self._progress)
        finally:
            self._stream.synchronize()  # before the copy's memory goes back to the steps' stream

    def _progress(self, what: str, done: int, total: int) -> None:
        self.activity = what, done, total
        if self._control.leaving:
            raise Cancelled
