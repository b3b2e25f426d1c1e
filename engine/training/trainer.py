"""One optimiser step: batch, loss, gradients, update. It knows nothing of files or screens."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from tx_tui.corpora.errors import UserError
from tx_tui.engine.backbones.base import Ids, trained_weights
from tx_tui.engine.models.random_state import seeded
from tx_tui.engine.tasks.task import AnyTask, Batch
from tx_tui.engine.training.acceleration.compiler import Compiler
from tx_tui.engine.training.acceleration.graphs import Graphs, State
from tx_tui.engine.training.acceleration.threads import WAIT_POLICY
from tx_tui.engine.training.device import Hardware, is_out_of_memory
from tx_tui.engine.training.distributed import ProcessGroup
from tx_tui.engine.training.optimizer import Optimizer
from tx_tui.engine.training.profiling.profiler import Profiler

_FP16_SCALE = 2.0**12
_FP16_GROWTH_STEPS = 1000


class DivergedError(UserError):
    def __init__(self, step: int, what: str) -> None:
        way_out = (
            "Go back to the last checkpoint with a lower learning rate: press r in the app, or "
            "resume with --lr-factor 0.25."
            if step
            else "Nothing was trained yet: start again with --set precision=fp32, or another model."
        )
        super().__init__(f"{what} at step {step}. {way_out}")
        self.step = step

    @classmethod
    def at_value(cls, step: int, name: str, value: float) -> Self:
        return cls(step, f"The {name} turned {'NaN' if math.isnan(value) else 'infinite'}")


class StepResult(NamedTuple):
    """A step's figures. The tensors stay on the device, as reading one would wait for the GPU."""

    loss: Tensor
    grad_norm: Tensor
    tokens: int


class TrainingState(NamedTuple):
    """All that a checkpoint keeps of a trainer."""

    model: nn.Module
    optimizer: dict[str, Tensor]
    micro_batches: int
    loss_scale: float


class _Objective(nn.Module):
    """The task's loss as a module, because DDP only watches a module's `forward`."""

    def __init__(self, task: AnyTask, model: nn.Module) -> None:
        super().__init__()
        self.task, self.model = task, model

    def forward(self, tensors: Sequence[Tensor]) -> Tensor:
        return self.task.loss(self.model, tensors)


class Trainer:
    def __init__(
        self, task: AnyTask, hardware: Hardware, group: ProcessGroup | None = None
    ) -> None:
        self.task, self.hardware, self.group = task, hardware, group or ProcessGroup()
        hardware.reclaim()
        self.micro_batches = task.config.train.accumulate
        self.loss_scale = _FP16_SCALE
        task.backbone.reads_frozen = self.group.rank == 0  # DDP sends them to the others
        if hardware.precision == "bf16":
            task.backbone.frozen_dtype = torch.bfloat16
        with seeded(task.config.seed):
            self.model: nn.Module = task.new_model().to(hardware.device)
        self.optimizer = Optimizer(self.model, task.config.train, hardware.dtype, task.spellings())
        self.compiler = Compiler(self.model, task.config.train.compile)
        # DDP's exchange of gradients is driven from Python, which a replay leaves out.
        graphed = task.config.train.graphs and self.group.size == 1
        self.graphs = Graphs(hardware.device, self._graph_state, graphed)
        self._parameters = list(trained_weights(self.model).values())
        self._figures = torch.zeros(2, device=hardware.device)  # the step's loss and gradient norm
        self.profiler = Profiler(self.model)
        self._gradient_norms = torch.zeros(len(self._parameters), device=hardware.device)
        self._gradient_sums: list[Tensor] = []
        self._objective: nn.Module = _Objective(task, self.model)
        if self.group.size > 1:
            self._objective = DistributedDataParallel(self._objective, broadcast_buffers=False)

    @property
    def loss_scale(self) -> float:
        """The factor that keeps fp16 from losing small gradients. In other precisions it is 1."""
        return self._scaler.get_scale()

    @loss_scale.setter
    def loss_scale(self, scale: float) -> None:
        self._scaler = torch.amp.GradScaler(
            self.hardware.device.type,
            scale,
            growth_interval=_FP16_GROWTH_STEPS,
            enabled=self.hardware.precision == "fp16",
        )

    @property
    def state(self) -> TrainingState:
        """The live weights and optimiser state. They are not copies: the next step changes them."""
        return TrainingState(self.model, self.optimizer.state, self.micro_batches, self.loss_scale)

    def step(
        self, step: int, lr: float, between_micro_batches: Callable[[], None] = lambda: None
    ) -> StepResult:
        batch = self.task.batch(step)
        if self.hardware.device.type == "cpu":
            WAIT_POLICY.adapt()
        try:
            with self._randomness(step), self.compiler.training():
                self._step(step, lr, batch, between_micro_batches)
        except RuntimeError as error:
            if not self.compiler.give_up_after(error):
                raise
            self.drop_gradients()
            return self.step(step, lr, between_micro_batches)
        self.optimizer.average(step)
        loss, norm = self._figures.clone()
        return StepResult(self.group.sum(loss), norm, batch.tokens)

    @property
    def setbacks(self) -> list[str]:
        """Returns a note for each speed-up that was given up, with the reason."""
        causes = {"uncompiled": self.compiler.failure, "without CUDA graphs": self.graphs.failure}
        return [f"Training goes on {how}: {cause}" for how, cause in causes.items() if cause]

    def drop_gradients(self) -> None:
        for parameter in self._parameters:
            parameter.grad = None

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Puts the model in eval mode for validation or a question, and then back as it was."""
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

    def _randomness(self, step: int) -> AbstractContextManager[None]:
        config = self.task.config
        if not (config.model.dropout or config.model.inner_dropout):
            return nullcontext()
        seed = np.random.SeedSequence([config.seed, step, self.group.rank]).generate_state(1)
        return seeded(int(seed[0]))

    def _step(
        self, step: int, lr: float, batch: Batch, between_micro_batches: Callable[[], None]
    ) -> None:
        task, graphs = self.task, self.graphs
        parts, weight = self._own_micro_batches(batch)
        factors = np.array([weight, lr], np.float32)  # a graph would keep a plain number for ever
        collate = task.collate_for_graph if graphs.active else task.collate
        self._figures.zero_()
        # In fp16 the host decides whether to skip the update, so it can't be part of a graph.
        if graphs.active and len(parts) == 1 and not self._scaler.is_enabled():
            arrays: list[np.ndarray] = [*collate(batch.take(parts[0])), factors]
            with self.profiler.sealed(self._gradient_norms):
                graphs.run(self._whole_step, arrays)
            return

        if graphs.active:
            self._sum_gradients_in_place()
        ddp = self._objective if isinstance(self._objective, DistributedDataParallel) else None
        for part in parts:
            more = part is not parts[-1]
            arrays = [*collate(batch.take(part)), factors]
            with (
                ddp.no_sync() if ddp and more else nullcontext(),
                self.profiler.sealed() if graphs.active else nullcontext(),
            ):
                graphs.run(self._backward, arrays)
            if more:
                self.profiler.enter("data")
                with self.profiler.aside():
                    between_micro_batches()
        self._update(lr)

    def _own_micro_batches(self, batch: Batch) -> tuple[list[Ids], float]:
        """This rank's rows, and the weight that makes all the parts' losses add up to the mean."""
        rows = np.arange(batch.rows)[self.group.rank :: self.group.size]
        if not len(rows):  # DDP waits for a backward pass from every rank
            return [np.arange(1)], 0
        return np.array_split(rows, min(self.micro_batches, len(rows))), 1 / max(
            1, batch.predictions
        )

    def _whole_step(self, tensors: Sequence[Tensor]) -> None:
        self.drop_gradients()  # of a capture that failed half way
        self._backward(tensors)
        self._update(lr=tensors[-1][1])

    def _backward(self, tensors: Sequence[Tensor]) -> None:
        *collated, factors = tensors
        self.profiler.enter("forward")
        with self.hardware.autocast():
            loss = self._objective(collated) * factors[0]
        self.profiler.enter("backward")
        # DDP takes the mean of the ranks' gradients, where their sum is wanted.
        self._scaler.scale(loss * self.group.size).backward()
        self._figures[0].add_(loss.detach())

    def _update(self, lr: Tensor | float) -> None:
        self._scaler.unscale_(self.optimizer)  # type: ignore[arg-type]
        self.profiler.before_update()
        # Kept for the profiler, which sees no gradient of a replay.
        norm = self._gradient_norms.copy_(self.optimizer.gradient_norms()).norm()
        if clip := self.task.config.train.clip:
            nn.utils.clip_grads_with_norm_(self._parameters, clip, norm)
        self._figures[1].copy_(norm)
        try:
            self._scaler.step(self.optimizer, lr)  # type: ignore[arg-type]
            self._scaler.update()
        except (RuntimeError, MemoryError) as error:
            if is_out_of_memory(error):  # some weights have moved, so the step can't be retried
                raise UserError("Out of memory in the update. Free some, and resume.") from None
            raise
        self.drop_gradients()

    def _sum_gradients_in_place(self) -> None:
        """Gives the gradients fixed addresses, so that micro-batches' graphs can add to them."""
        if not self._gradient_sums:
            self._gradient_sums = [torch.empty_like(parameter) for parameter in self._parameters]
        for parameter, total in zip(self._parameters, self._gradient_sums, strict=True):
            parameter.grad = total.zero_()

    def _graph_state(self) -> State:
        """Returns the tensors that the next CUDA graph may change."""
        loss, norm = self._figures
        if self._gradient_sums and self._parameters[0].grad is self._gradient_sums[0]:
            return {"losses": [loss], "gradients": self._gradient_sums}
        state: State = defaultdict(list, losses=[loss], norms=[norm], weights=[*self._parameters])
        for name, tensor in self.optimizer.state.items():
            if not name.startswith("average"):
                state[name.partition(".")[0]].append(tensor)
        return state
