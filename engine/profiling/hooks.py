"""Profiles a loop that is not ours, through hooks that are there only during a sampled step."""

import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import torch
from torch import nn

from tx_tui.engine.profiling.profiler import Profiler, append
from tx_tui.engine.runs.events import Metrics


def is_sharded(model: nn.Module) -> bool:
    """By FSDP or DeepSpeed: then one rank alone can neither read nor run it."""
    names = (type(part).__name__ for part in (*model.modules(), *model.parameters()))
    is_fsdp = any(name in ("FullyShardedDataParallel", "DTensor") for name in names)
    return is_fsdp or any(hasattr(weight, "ds_id") for weight in model.parameters())


class _Hook:
    """Never raises, and is nothing in a model that gets compiled, copied or pickled."""

    def __init__(self, call: Callable[[], None]) -> None:
        self._call = call

    def __call__(self, *_: object) -> None:
        if not torch.compiler.is_compiling():
            with suppress(Exception):
                self._call()

    def __reduce__(self) -> tuple[object, ...]:
        # It takes any arguments, does nothing, and loads where tx-tui is not installed.
        return partial, (sys.audit, "tx_tui.hook")


class HookedProfiler:
    """A step runs from one update's end to the next one's.

    What precedes a forward pass counts as data. If no forward pass can be seen, as inside compiled
    code, all but the update counts as other.
    """

    def __init__(self, called: nn.Module, model: nn.Module, path: Path) -> None:
        """`called` is `model` in whatever wrappers the script calls it through."""
        self._called, self._model, self._path = called, model, path
        self._profiler = Profiler(model, with_layers=not is_sharded(model))
        self._hooks = ExitStack()
        self._is_hooked = self._saw_forward = False
        self._sample: dict[str, float] = {}

    @property
    def idle(self) -> bool:
        """Neither call around the update has anything to do, as at most steps."""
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
            keep = self._hooks.enter_context
            keep(self._called.register_forward_pre_hook(_Hook(self._forward_begins)))
            keep(
                self._called.register_forward_hook(_Hook(partial(self._profiler.enter, "backward")))
            )
            # The first weights get their gradient last. Another micro-batch may follow.
            first = next((each for each in self._model.parameters() if each.requires_grad), None)
            if first is not None and first.is_leaf:
                keep(first.register_post_accumulate_grad_hook(_Hook(self._backward_ends)))

    def write(self, step: int, seconds: float) -> None:
        sample, self._sample = self._sample, {}
        if sample:
            append(self._path, Metrics(step, round(seconds, 3), 0, sample))

    def discard(self) -> None:
        """This step is not like the others."""
        self._hooks.close()
        self._profiler.phase = None

    def _backward_ends(self) -> None:
        if self._saw_forward:
            self._profiler.enter("data")

    def _forward_begins(self) -> None:
        if torch.is_grad_enabled():
            self._saw_forward = True
            self._profiler.enter("forward")
        else:  # a validation
            self._profiler.phase = None
