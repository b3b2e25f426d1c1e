"""One optimiser step: batch, loss, gradients, update. It knows nothing of files or screens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from tx_tui.corpora.errors import UserError
from tx_tui.engine.tasks.task import AnyTask, Batch
from tx_tui.engine.training.compiler import Compiler
from tx_tui.engine.training.device import Hardware, is_out_of_memory
from tx_tui.engine.training.distributed import ProcessGroup
from tx_tui.engine.training.optimizer import Optimizer

_FP16_SCALE = 2.0**12
_FP16_GROWTH_STEPS = 1000


class StepResult(NamedTuple):
    """The tensors stay on the device: reading one would wait for the GPU."""

    loss: Tensor
    grad_norm: Tensor
    tokens: int


class _Objective(nn.Module):
    """DDP watches a module's `forward`, so the loss has to be one."""

    def __init__(self, task: AnyTask, model: nn.Module) -> None:
        super().__init__()
        self.task, self.model = task, model

    def forward(self, batch: Batch) -> Tensor:
        return self.task.batch_loss(self.model, batch)


class Trainer:
    def __init__(
        self, task: AnyTask, hardware: Hardware, group: ProcessGroup | None = None
    ) -> None:
        self.task, self.hardware, self.group = task, hardware, group or ProcessGroup()
        self.micro_batches = task.config.train.accumulate
        self.loss_scale = _FP16_SCALE
        torch.manual_seed(task.config.seed)
        self.model: nn.Module = task.new_model().to(hardware.device)
        self.optimizer = Optimizer(self.model, task.config.train, hardware.dtype)
        self.compiler = Compiler(self.model, task.config.train.compile)
        self._parameters = list(self.model.parameters())
        self._objective: nn.Module = _Objective(task, self.model)
        if self.group.size > 1:
            self._objective = DistributedDataParallel(self._objective, broadcast_buffers=False)

    @property
    def loss_scale(self) -> float:
        """fp16 loses small gradients unless they are scaled up. Otherwise it is 1."""
        return self._scaler.get_scale()

    @loss_scale.setter
    def loss_scale(self, scale: float) -> None:
        self._scaler = torch.amp.GradScaler(
            self.hardware.device.type,
            scale,
            growth_interval=_FP16_GROWTH_STEPS,
            enabled=self.hardware.precision == "fp16",
        )

    def step(
        self, step: int, lr: float, between_micro_batches: Callable[[], None] = lambda: None
    ) -> StepResult:
        batch = self.task.batch(step)
        try:
            with self.compiler.training():
                loss = self._backward(step, batch, between_micro_batches)
        except RuntimeError as error:
            if not self.compiler.give_up_after(error):
                raise
            self.drop_gradients()
            return self.step(step, lr, between_micro_batches)
        grads = [p.grad for p in self._parameters if p.grad is not None]
        self._scaler.unscale_(self.optimizer)  # type: ignore[arg-type]
        norm = nn.utils.get_total_norm(grads)
        if clip := self.task.config.train.clip:
            nn.utils.clip_grads_with_norm_(self._parameters, clip, norm)
        self._update(lr)
        self.drop_gradients()
        return StepResult(loss, norm, batch.tokens)

    def drop_gradients(self) -> None:
        for parameter in self._parameters:
            parameter.grad = None

    @contextmanager
    def reading(self) -> Iterator[None]:
        """For validation and questions, which must leave training as they found it."""
        was_training = self.model.training
        self.model.eval()
        try:
            with torch.no_grad(), self.compiler.bypassed():
                yield
        finally:
            self.model.train(was_training)

    def is_sound(self, step: int) -> bool:
        """Whether training could go on from here: weights can be finite, yet overflow in use."""
        batch = self.task.batch(step + 1)
        with self.reading(), self.hardware.autocast():
            loss = self.task.batch_loss(self.model, batch.take(np.arange(min(4, batch.rows))))
            sums = [tensor.sum() for tensor in (*self._parameters, *self.optimizer.state.values())]
            return bool(torch.stack([loss, *sums]).isfinite().all())

    def _backward(
        self, step: int, batch: Batch, between_micro_batches: Callable[[], None]
    ) -> Tensor:
        """The mean loss of the whole batch, however it is divided among ranks and micro-batches."""
        config, group = self.task.config, self.group
        if config.model.dropout or config.model.inner_dropout:
            seed = np.random.SeedSequence([config.seed, step, group.rank]).generate_state(1)
            torch.manual_seed(int(seed[0]))
        weight = 1 / max(1, batch.predictions)
        rows = np.arange(batch.rows)[group.rank :: group.size]
        if not len(rows):  # DDP waits for a backward pass from every rank
            rows, weight = np.arange(1), 0

        total = torch.zeros((), device=self.hardware.device)
        micro_batches = np.array_split(rows, min(self.micro_batches, len(rows)))
        for part in micro_batches:
            more = part is not micro_batches[-1]
            ddp = self._objective if isinstance(self._objective, DistributedDataParallel) else None
            with ddp.no_sync() if ddp and more else nullcontext():
                with self.hardware.autocast():
                    loss = self._objective(batch.take(part)) * weight
                # DDP takes the mean of the ranks' gradients, where their sum is wanted.
                self._scaler.scale(loss * group.size).backward()
            total += loss.detach()
            if more:
                between_micro_batches()
        return group.sum(total)

    def _update(self, lr: float) -> None:
        try:
            self._scaler.step(self.optimizer, lr)  # type: ignore[arg-type]
            self._scaler.update()
        except (RuntimeError, MemoryError) as error:
            if is_out_of_memory(error):  # some weights have moved, so the step can't be retried
                raise UserError("Out of memory in the update. Free some, and resume.") from None
            raise
