"""Two ways to tell a model where a token stands, both from the same waves."""

from typing import Any

import torch
from torch import Tensor, nn


def _angles(length: int, size: int, base: float) -> Tensor:
    frequencies = base ** -(torch.arange(0, size, 2, dtype=torch.float64) / size)
    return torch.outer(torch.arange(length, dtype=torch.float64), frequencies)  # [length, size/2]


def sinusoids(length: int, width: int) -> Tensor:
    """Vectors to add to the embeddings (Vaswani et al. 2017): all sines, then all cosines."""
    angles = _angles(length, width, base=10_000)
    return torch.cat([angles.sin(), angles.cos()], dim=-1).float()  # [length, width]


class Rotary(nn.Module):
    """Turns queries and keys by their position, so scores depend on distance (Su et al. 2021)."""

    cos: Tensor
    sin: Tensor

    def __init__(self, length: int, head_size: int, base: float) -> None:
        super().__init__()
        angles = _angles(length, head_size, base)
        cos, sin = angles.cos().float(), angles.sin().float()
        self.register_buffer("cos", torch.cat([cos, cos], dim=-1), persistent=False)
        self.register_buffer("sin", torch.cat([-sin, sin], dim=-1), persistent=False)

    def forward(self, x: Tensor, start: int = 0) -> Tensor:  # [batch, heads, length, head size]
        places = slice(start, start + x.shape[-2])
        cos, sin = self.cos[places].to(x.dtype), self.sin[places].to(x.dtype)
        turned: Tensor = _Turn.apply(x, cos, sin)  # type: ignore[no-untyped-call]
        return turned


def _turn(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Coordinate i and coordinate i + head_size/2 make one plane."""
    return x.roll(x.shape[-1] // 2, dims=-1).mul_(sin).addcmul_(x, cos)


class _Turn(torch.autograd.Function):
    """The gradient of a turn is the opposite turn, which takes fewer passes than autograd's."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        ctx.save_for_backward(cos, sin)
        return _turn(x, cos, sin)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        cos, sin = ctx.saved_tensors
        return _turn(grads[0].contiguous(), cos, -sin), None, None
