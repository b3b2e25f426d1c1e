"""Profiles a loop that is not ours. It looks on only in a sampled step, from outside the model."""

from contextlib import ExitStack, suppress

import torch
from torch import nn
from torch.autograd.graph import get_gradient_edge

from tx_tui.engine.training.profiling.calls import observing_calls
from tx_tui.engine.training.profiling.profiler import Profiler


def is_sharded(model: nn.Module) -> bool:
    """Whether FSDP or DeepSpeed has split the model, so that one rank can't read or run it."""
    names = (type(part).__name__ for part in (*model.modules(), *model.parameters()))
    is_fsdp = any(name in ("FullyShardedDataParallel", "DTensor") for name in names)
    return is_fsdp or any(hasattr(weight, "ds_id") for weight in model.parameters())


class HookedProfiler:
    """Profiles a script's steps, each from the end of one update to the end of the next.

    What precedes a forward pass counts as data. If no forward pass can be seen, as inside compiled
    code, all but the update counts as other.
    """

    def __init__(self, called: nn.Module, model: nn.Module) -> None:
        """`called` is `model` in whatever wrappers the script calls it through."""
        self._called, self._model = called, model
        self._profiler = Profiler(model, with_layers=not is_sharded(model))
        self._hooks = ExitStack()
        self._is_hooked = self._saw_forward = False
        self._sample: dict[str, float] = {}

    @property
    def idle(self) -> bool:
        """Whether the calls before and after the update have nothing to do, as at most steps."""
        return not (self._is_hooked or self._profiler.due)

    def before_update(self) -> None:
        self._hooks.close()
        # Clipping, and DDP's wait for the other ranks, count as backward.
        self._profiler.before_update("backward" if self._saw_forward else "other")

    def after_update(self) -> None:
        self._hooks.close()
        self._sample = self._profiler.end_step() or self._sample
        self._is_hooked = self._profiler.begin_step()
        if self._is_hooked:
            self._saw_forward = False
            self._hooks.enter_context(
                observing_calls(self._called, self._forward_begins, self._forward_ends)
            )

    def take_sample(self) -> dict[str, float]:
        sample, self._sample = self._sample, {}
        return sample

    def discard(self) -> None:
        """Drops the sample of this step, which is not like the others."""
        self._hooks.close()
        self._profiler.phase = None

    def _forward_begins(self) -> None:
        is_capturing = torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()
        is_tracing = torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
        # A validation, an export, or a CUDA graph's capture, in which nothing may wait for the GPU.
        if not torch.is_grad_enabled() or is_tracing or is_capturing:
            self._profiler.phase = None
        self._profiler.enter("forward")

    def _forward_ends(self) -> None:
        if self._profiler.phase and not self._saw_forward:
            self._saw_forward = True
            # The first weights get their gradient last. Another micro-batch may follow.
            first = next((each for each in self._model.parameters() if each.requires_grad), None)
            if first is not None:
                # On the graph's node, as a weight would keep the place of a removed hook.
                node = get_gradient_edge(first).node
                self._hooks.callback(lambda: node)  # it lives until the step ends
                self._hooks.enter_context(node.register_hook(self._backward_ends))
        self._profiler.enter("backward")

    def _backward_ends(self, *_: object) -> None:
        with suppress(Exception):
            self._profiler.enter("data")
