"""Multi-head attention: softmax(Q Kᵀ · scale) V."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tx_tui.engine.models.dropout import Dropout
from tx_tui.engine.models.positions import Rotary


class KeyValueCache:
    """What decoding has computed already: [batch, heads, length, head size] each."""

    def __init__(self) -> None:
        self.tensors: tuple[Tensor, Tensor] | None = None

    def extend(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        if self.tensors:
            keys = torch.cat([self.tensors[0], keys], dim=2)
            values = torch.cat([self.tensors[1], values], dim=2)
        self.tensors = keys, values
        return self.tensors

    def keep(self, rows: Tensor) -> None:
        if self.tensors:
            keys, values = self.tensors
            self.tensors = keys.index_select(0, rows), values.index_select(0, rows)


class Attention(nn.Module):
    """What self-attention and cross-attention share, once they have queries, keys and values."""

    def __init__(self, width: int, heads: int, dropout: float, scale: float | None = None) -> None:
        super().__init__()
        self.heads = heads
        self.head_size = width // heads
        self.scale = scale or self.head_size**-0.5
        self.softmax = nn.Softmax(dim=-1)  # a module, so that a hook can read the weights
        self.dropout = Dropout(dropout)

    def split(self, x: Tensor) -> tuple[Tensor, ...]:
        """[batch, length, n × width] to n tensors of [batch, heads, length, head size]."""
        x = x.unflatten(-1, (-1, self.heads, self.head_size))
        return x.permute(2, 0, 3, 1, 4).contiguous().unbind()

    def mix(self, queries: Tensor, keys: Tensor, values: Tensor, visible: Tensor | None) -> Tensor:
        """`visible` says which keys each query may read: [batch, heads, queries, keys], or 1s."""
        penalty = None
        if visible is not None:
            # Not -inf, which would make a row of only padding NaN.
            penalty = (~visible).to(queries.dtype) * (torch.finfo(queries.dtype).min / 2)
        if self.training and queries.is_cuda:
            # On a CPU, the fused kernel's backward pass is slower than the products below.
            mixed = functional.scaled_dot_product_attention(
                queries, keys, values, penalty, self.dropout.rate, scale=self.scale
            )
        else:
            scores = (queries * self.scale) @ keys.mT  # [batch, heads, queries, keys]
            weights = self.softmax(scores if penalty is None else scores + penalty)
            mixed = self.dropout(weights) @ values  # [batch, heads, queries, head size]
        return mixed.transpose(1, 2).flatten(2)  # [batch, queries, width]


class SelfAttention(Attention):
    def __init__(
        self,
        width: int,
        heads: int,
        dropout: float,
        *,
        qkv_bias: bool = True,
        out_bias: bool = True,
        scale: float | None = None,
        rotary: Rotary | None = None,
    ) -> None:
        super().__init__(width, heads, dropout, scale)
        self.qkv = nn.Linear(width, 3 * width, bias=qkv_bias)  # one product instead of three
        self.rotary = rotary
        self.out = nn.Linear(width, width, bias=out_bias)

    def forward(
        self,
        x: Tensor,
        visible: Tensor | None,
        cache: KeyValueCache | None = None,
        wanted: Tensor | None = None,
    ) -> Tensor:
        queries, keys, values = self.split(self.qkv(x))
        if self.rotary:
            queries, keys = self.rotary(queries), self.rotary(keys)
        if cache:
            keys, values = cache.extend(keys, values)
        mixed = self.mix(queries, keys, values, visible)
        result: Tensor = self.out(pick(mixed, wanted))
        return result


class CrossAttention(Attention):
    """The decoder asks; the encoder's output answers."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__(width, heads, dropout)
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.out = nn.Linear(width, width)

    def forward(
        self, x: Tensor, memory: Tensor, visible: Tensor, cache: KeyValueCache | None = None
    ) -> Tensor:
        (queries,) = self.split(self.query(x))
        cache = cache or KeyValueCache()
        keys, values = cache.tensors or cache.extend(*self.split(self.key_value(memory)))
        result: Tensor = self.out(self.mix(queries, keys, values, visible))
        return result


def pick(x: Tensor, wanted: Tensor | None) -> Tensor:
    """The vectors of [batch, length, width] at `wanted`, which counts row after row; or all."""
    return x if wanted is None else x.flatten(0, 1).index_select(0, wanted)
