"""Named places in a forward pass, at which its values can be read or replaced."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TypeVar

from torch import Tensor, nn

_Key = TypeVar("_Key")


class HookPoint(nn.Module):
    """Does nothing, unless a forward hook is registered on it."""

    def forward(self, x: Tensor) -> Tensor:
        return x


@contextmanager
def recording(points: Mapping[_Key, nn.Module]) -> Iterator[dict[_Key, Tensor]]:
    """Collects the last output of each of `points` while the block runs."""
    values: dict[_Key, Tensor] = {}

    def record(key: _Key, _module: nn.Module, _inputs: object, output: Tensor) -> None:
        values[key] = output

    with ExitStack() as hooks:
        for key, point in points.items():
            hooks.enter_context(point.register_forward_hook(partial(record, key)))
        yield values
