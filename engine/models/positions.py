"""Two ways to tell a model where a token stands, both from the same waves."""

import torch
from torch import Tensor, nn

BASE = 10_000.0


def _angles(length: int, size: int) -> Tensor:
    frequencies = BASE ** -(torch.arange(0, size, 2, dtype=torch.float64) / size)
    return torch.outer(torch.arange(length, dtype=torch.float64), frequencies)  # [length, size/2]


def sinusoids(length: int, width: int) -> Tensor:
    """Vectors to add to the embeddings (Vaswani et al. 2017): all sines, then all cosines."""
    angles = _angles(length, width)
    return torch.cat([angles.sin(), angles.cos()], dim=-1).float()  # [length, width]


class Rotary(nn.Module):
    """Turns queries and keys by their position, so scores depend on distance (Su et al. 2021)."""

    cos: Tensor
    sin: Tensor

    def __init__(self, length: int, head_size: int) -> None:
        super().__init__()
        angles = _angles(length, head_size)
        cos, sin = angles.cos().float(), angles.sin().float()
        self.register_buffer("cos", torch.cat([cos, cos], dim=-1), persistent=False)
        self.register_buffer("sin", torch.cat([-sin, sin], dim=-1), persistent=False)

    def forward(self, x: Tensor) -> Tensor:  # [batch, heads, length, head size]
        length, head_size = x.shape[-2:]
        cos, sin = self.cos[:length].to(x.dtype), self.sin[:length].to(x.dtype)
        # Coordinate i and coordinate i + head_size/2 make one plane.
        return torch.addcmul(x * cos, x.roll(head_size // 2, dims=-1), sin)
