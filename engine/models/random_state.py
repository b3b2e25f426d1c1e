"""torch's random state belongs to the process, and threads share it. All use of it is here."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_LOCK = threading.RLock()
_DRAWING = {"uniform_", "normal_", "random_", "bernoulli_", "rand", "randn", "randint", "randperm"}


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """What is drawn in the block depends on `seed` alone, whatever our other threads do."""
    with _LOCK:
        torch.manual_seed(seed)
        yield


class _OwnGenerator(TorchFunctionMode):
    """Makes torch draw from a private generator, in this thread only."""

    def __init__(self) -> None:
        super().__init__()
        self._generator = torch.Generator()

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        options = dict(kwargs or {})
        if "generator" in options or getattr(func, "__name__", "") in _DRAWING:
            options["generator"] = options.get("generator") or self._generator
        return func(*args, **options)


@contextmanager
def own_random_state() -> Iterator[None]:
    """Leaves the shared random state alone while a model that will be overwritten is built.

    It works on the CPU only. Putting the shared state back afterwards would rewind it under any
    thread that is drawing.
    """
    with _LOCK, _OwnGenerator():
        yield
