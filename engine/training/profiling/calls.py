"""Sees a model being called, and puts nothing into the model.

A forward hook is part of its module: TorchScript compiles it, and a copy or a pickle keeps it.
Torch's global hooks make `torch.compile` warn and recompile. So we wrap the class's `__call__`,
which no copy, export or checkpoint includes.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import torch
from torch import nn


class _ObservedCall:
    """A descriptor for `__call__` that observes one model. Other instances get the usual call."""

    def __init__(
        self, model: nn.Module, before: Callable[[], None], after: Callable[[], None]
    ) -> None:
        self._model, self._before, self._after = model, before, after
        self._kind = type(model)
        self.own = vars(self._kind).get("__call__")

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if self.own is None:
            usual = super(self._kind, owner if instance is None else instance).__call__  # type: ignore[misc]
        else:
            usual = self.own.__get__(instance, owner)
        if torch.compiler.is_compiling() or instance is not self._model:
            return usual

        def observed(*args: Any, **kwargs: Any) -> Any:
            _quietly(self._before)
            result = usual(*args, **kwargs)
            _quietly(self._after)
            return result

        return observed

    def __reduce__(self) -> tuple[object, ...]:
        """Pickles as the usual `__call__`, for cloudpickle and dill, which copy classes."""
        if self.own is not None:
            return next, (iter([self.own]),)
        base = next(each for each in self._kind.__mro__[1:] if "__call__" in vars(each))
        return getattr, (base, "__call__")


def _quietly(call: Callable[[], None]) -> None:
    with suppress(Exception):
        call()


@contextmanager
def observing_calls(
    model: nn.Module, before: Callable[[], None], after: Callable[[], None]
) -> Iterator[None]:
    kind, observed = type(model), _ObservedCall(model, before, after)
    kind.__call__ = observed  # type: ignore[assignment]
    try:
        yield
    finally:
        if vars(kind).get("__call__") is observed:
            if observed.own is None:
                del kind.__call__
            else:
                kind.__call__ = observed.own  # type: ignore[method-assign]
