"""A model's parameters by layer, and the size of each layer's gradient and update."""

import math
from collections.abc import Iterator, Mapping
from itertools import chain

import torch
from torch import Tensor, nn

from tx_tui.engine.training.profiling.names import GRADIENT, UPDATE

_SAMPLED_WEIGHTS = 8192  # of each tensor: a whole copy could be what runs a GPU out of memory


def _is_stack(module: nn.Module) -> bool:
    kinds = [type(child) for child in module.children() if any(True for _ in child.children())]
    is_of_blocks = isinstance(module, nn.Sequential) and len(kinds) > len(set(kinds))
    return isinstance(module, nn.ModuleList) or is_of_blocks


def _layers(module: nn.Module, prefix: str) -> Iterator[tuple[str, list[nn.Parameter]]]:
    yield from ((prefix + name, [own]) for name, own in module.named_parameters(recurse=False))
    parts = [(name, child) for name, child in module.named_children() if list(child.parameters())]
    for name, child in parts:
        is_wrapped = len(parts) == 1 and not prefix and any(True for _ in child.children())
        if not _is_stack(module) and (is_wrapped or any(map(_is_stack, child.modules()))):
            yield from _layers(child, f"{prefix}{name}.")
        else:
            yield prefix + name, list(child.parameters())


def parameters_by_layer(model: nn.Module) -> dict[str, list[nn.Parameter]]:
    """Groups parameters by each block of a stack and each part beside it.

    A tied table counts once.
    """
    seen: set[int] = set()
    layers = {}
    for name, parameters in _layers(model, ""):
        if new := [each for each in parameters if id(each) not in seen]:
            seen.update(map(id, new))
            layers[name] = new
    return layers


def _sample(weight: Tensor) -> Tensor:
    """Returns an even sample of a weight's numbers, by a stride that reaches every column."""
    stride = math.ceil((count := weight.numel()) / _SAMPLED_WEIGHTS)
    while math.gcd(stride, count) > 1:
        stride += 1
    return weight.reshape(-1)[::stride] if stride > 1 else weight


def _norm(tensor: Tensor) -> Tensor:
    values = tensor.coalesce().values() if tensor.is_sparse else tensor
    wider = torch.float32 if tensor.dtype == torch.float16 else None
    norm: Tensor = torch.linalg.vector_norm(values, dtype=wider)
    return norm


class LayerSizes:
    """Measures each layer's gradient and update. Make it before the update, and read it after."""

    @torch.no_grad()
    def __init__(
        self, layers: dict[str, list[nn.Parameter]], norms: Mapping[Tensor, Tensor] | None = None
    ) -> None:
        """`norms`, by weight, will hold the gradients' norms if those can't be taken now."""
        if norms is None:
            every = chain.from_iterable(layers.values())
            norms = {each: _norm(each.grad) for each in every if each.grad is not None}
        self._before = [
            (name, weight, norms[weight], _sample(weight).to(torch.float32, copy=True))
            for name, weights in layers.items()
            for weight in weights
            if weight in norms and weight.numel()
        ]

    @torch.no_grad()
    def read(self) -> dict[str, float]:
        squares: dict[str, list[float]] = {}  # of the gradient, the change and the weights
        for name, weight, gradient, old in self._before:
            sums, share = squares.setdefault(name, [0.0] * 3), weight.numel() / old.numel()
            norms = gradient, torch.dist(_sample(weight), old), torch.linalg.vector_norm(old)
            for at, norm in enumerate(map(Tensor.item, norms)):
                sums[at] += norm * norm * (share if at else 1)
        sizes = {GRADIENT + name: math.sqrt(sums[0]) for name, sums in squares.items()}
        for name, (_, change, weights) in squares.items():
            if weights:  # a layer may start at zero
                sizes[UPDATE + name] = math.sqrt(change / weights)
        return sizes
