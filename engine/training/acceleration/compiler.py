"""`torch.compile` for training steps, if it is asked for and for as long as it works."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import nn

_PACKAGES = "torch._dynamo", "torch._inductor"  # by name, as importing them takes seconds


class Compiler:
    def __init__(self, model: nn.Module, wanted: bool) -> None:
        self._wanted = wanted
        self.failure = ""
        if wanted:
            # Layers that are alike share one compilation, so a deep model starts no later.
            for module in [*_layers(model)] or model.children():
                module.compile(dynamic=True)

    def training(self) -> AbstractContextManager[object]:
        return self.bypassed() if self.failure else nullcontext()

    def bypassed(self) -> AbstractContextManager[object]:
        """Turns compiling off: each question has new shapes, and compiled code skips new hooks."""
        return torch.compiler.set_stance("force_eager") if self._wanted else nullcontext()

    def give_up_after(self, error: Exception) -> bool:
        """Stops compiling if `error` came from the compiler, and returns whether it did."""
        if self.failure or not type(error).__module__.startswith(_PACKAGES):
            return False
        self.failure = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        return True


def _layers(module: nn.Module) -> Iterator[nn.Module]:
    """The members of the outermost `ModuleList`s, where nearly every model keeps its layers."""
    if isinstance(module, nn.ModuleList):
        yield from module
    else:
        for child in module.children():
            yield from _layers(child)
