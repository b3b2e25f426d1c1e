"""Three ways to tell a model where a token stands: a learned table, and two made of waves."""

from typing import Any

import torch
from torch import Tensor, nn

from tx_tui.engine.config.schema import ModelConfig

_FAST_RADIANS = 0.2  # a plane that turns so far with each place tells near places apart


def positions_of(config: ModelConfig, own: str) -> str:
    return own if config.positions == "auto" else config.positions


def position_table(config: ModelConfig, own: str, std: float = 1.0) -> nn.Module | None:
    """Makes the position vectors to add to token vectors of size `std`.

    Rotary positions have none.
    """
    match positions_of(config, own):
        case "learned":
            table = nn.Embedding(config.context, config.width)
            table.weight.detach().mul_(std)
            return table
        case "sinusoidal":
            # Small token vectors would drown. The paper lifts them by √width, to the same ratio.
            return Sinusoids(config.context, config.width, 1 if std >= 1 else config.width**-0.5)
    return None


def rotary_of(config: ModelConfig, own: str) -> "Rotary | None":
    if positions_of(config, own) != "rotary":
        return None
    return Rotary(config.context, config.width // config.heads, config.rotary_base)


def with_positions(x: Tensor, table: nn.Module | None, start: int = 0) -> Tensor:
    """Adds the vectors of the positions from `start` on to `x`, which is [batch, length, width]."""
    if table is not None:
        x = x + table(torch.arange(start, start + x.shape[1], device=x.device))
    return x


def _angles(length: int, size: int, base: float) -> Tensor:
    frequencies = base ** -(torch.arange(0, size, 2, dtype=torch.float64) / size)
    return torch.outer(torch.arange(length, dtype=torch.float64), frequencies)  # [length, size/2]


def sinusoids(length: int, width: int) -> Tensor:
    """Vectors to add to the embeddings (Vaswani et al. 2017): all sines, then all cosines."""
    angles = _angles(length, width, base=10_000)
    return torch.cat([angles.sin(), angles.cos()], dim=-1).float()  # [length, width]


class Sinusoids(nn.Module):
    """Sinusoidal position vectors, which are looked up like a learned table but never trained."""

    table: Tensor

    def __init__(self, length: int, width: int, amplitude: float) -> None:
        super().__init__()
        self.register_buffer("table", sinusoids(length, width) * amplitude, persistent=False)

    def forward(self, places: Tensor) -> Tensor:
        return self.table[places]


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


def neighbour_bias(config: ModelConfig) -> Tensor:
    """Makes biases for queries, keys and values that point new rotary heads at their neighbours.

    A constant key, and a query that is the same vector turned by d places, score highest at
    distance d. The heads look at -1, +1, anywhere, -2, +2, anywhere… The slow planes are left free.
    """
    size, heads = config.width // config.heads, torch.arange(config.heads)
    distances = torch.tensor([-1, 1, 0])[heads % 3] * (heads // 3 + 1)
    frequencies = _angles(2, size, config.rotary_base)[1].float()
    fast = frequencies > _FAST_RADIANS
    length = (config.locality * size**0.5 / fast.sum()).sqrt()  # scores are divided by √size
    keys = length * torch.outer(distances != 0, fast)  # [heads, planes], each a complex number
    queries = keys * torch.exp(1j * torch.outer(distances, frequencies))
    planes = torch.stack([queries, keys, torch.zeros_like(keys)])
    return torch.cat([planes.real, planes.imag], dim=-1).flatten()


def _turn(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Rotates `x` in planes. Coordinates i and i + head_size/2 make one plane."""
    return x.roll(x.shape[-1] // 2, dims=-1).mul_(sin).addcmul_(x, cos)


class _Turn(torch.autograd.Function):
    """A rotation whose gradient is the opposite one, which takes fewer passes than autograd's."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        ctx.save_for_backward(cos, sin)
        return _turn(x, cos, sin)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        cos, sin = ctx.saved_tensors
        return _turn(grads[0].contiguous(), cos, -sin), None, None
