"""Multi-head attention: softmax(Q Kᵀ · scale) V."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from tx_tui.engine.models.dropout import Dropout
from tx_tui.engine.models.hooks import HookPoint
from tx_tui.engine.models.positions import Rotary

AttentionKind = Literal["encoder", "decoder", "cross"]
_VECTOR_BYTES = 64  # of AVX-512


class Softmax(nn.Module):
    """A softmax over the keys. It pads short rows, on which a CPU is several times slower."""

    def forward(self, scores: Tensor) -> Tensor:
        keys = scores.shape[-1]
        missing = _VECTOR_BYTES // scores.element_size() - keys
        if self.training and scores.is_cpu and missing > 0:
            return functional.pad(scores, (0, missing), value=-torch.inf).softmax(-1)[..., :keys]
        return scores.softmax(-1)


class KeyValueCache:
    """The keys and values decoded so far: [batch, heads, length, head size] each."""

    def __init__(self) -> None:
        self.tensors: tuple[Tensor, Tensor] | None = None

    @property
    def length(self) -> int:
        return self.tensors[0].shape[2] if self.tensors else 0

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


class HookPoints(nn.Module):
    """The stages of attention, in order. Each is [batch, heads, length, head size or keys]."""

    def __init__(self) -> None:
        super().__init__()
        self.queries, self.keys, self.values = HookPoint(), HookPoint(), HookPoint()
        self.scores, self.masked_scores, self.weights = HookPoint(), HookPoint(), HookPoint()
        self.mixed = HookPoint()


class Attention(nn.Module):
    """What self-attention and cross-attention share, once they have queries, keys and values."""

    def __init__(
        self,
        kind: AttentionKind,
        width: int,
        heads: int,
        dropout: float,
        scale: float | None = None,
    ) -> None:
        super().__init__()
        self.kind = kind
        self.heads = heads
        self.head_size = width // heads
        self.scale = scale or self.head_size**-0.5
        self.softmax = Softmax()
        self.dropout = Dropout(dropout)
        self.hooks = HookPoints()

    def split(self, x: Tensor) -> tuple[Tensor, ...]:
        """Splits [batch, length, n × width] into n tensors of [batch, heads, length, head size]."""
        x = x.unflatten(-1, (-1, self.heads, self.head_size))
        return x.permute(2, 0, 3, 1, 4).contiguous().unbind()

    def mix(self, queries: Tensor, keys: Tensor, values: Tensor, visible: Tensor | None) -> Tensor:
        """Mixes the values by how well each key matches the query.

        `visible` says which keys each query may read: [batch, heads, queries, keys], or 1s. Without
        it, a decoder's token reads itself and its past, and an encoder's reads all.
        """
        new, seen = queries.shape[2], keys.shape[2]
        causal = self.kind == "decoder" and visible is None and new > 1
        # On a CPU the fused kernel gains only by skipping the future, and only in plain fp32.
        suits_cpu = causal and queries.dtype == torch.float32 and not self.dropout.rate
        fused = self.training and (queries.is_cuda or (queries.is_cpu and suits_cpu))
        if causal and not (fused and new == seen):
            visible = queries.new_ones(new, seen, dtype=torch.bool).tril(seen - new)
            causal = False
        penalty = None
        if visible is not None:
            # Not -inf, which would make a row of only padding NaN.
            penalty = (~visible).to(queries.dtype) * (torch.finfo(queries.dtype).min / 2)
        if fused:
            mixed = functional.scaled_dot_product_attention(
                queries, keys, values, penalty, self.dropout.rate, causal, scale=self.scale
            )
        else:
            hook = self.hooks
            queries, keys, values = hook.queries(queries), hook.keys(keys), hook.values(values)
            scores = hook.scores((queries * self.scale) @ keys.mT)  # [batch, heads, queries, keys]
            scores = hook.masked_scores(scores if penalty is None else scores + penalty)
            weights = hook.weights(self.softmax(scores))
            mixed = hook.mixed(self.dropout(weights) @ values)  # [batch, heads, queries, head size]
        return mixed.transpose(1, 2).flatten(2)  # [batch, queries, width]


class SelfAttention(Attention):
    def __init__(
        self,
        width: int,
        heads: int,
        dropout: float,
        *,
        kind: AttentionKind = "encoder",
        qkv_bias: bool = True,
        out_bias: bool = True,
        scale: float | None = None,
        rotary: Rotary | None = None,
    ) -> None:
        super().__init__(kind, width, heads, dropout, scale)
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
            start = cache.length if cache else 0
            queries, keys = self.rotary(queries, start), self.rotary(keys, start)
        if cache:
            keys, values = cache.extend(keys, values)
        mixed = self.mix(queries, keys, values, visible)
        result: Tensor = self.out(pick(mixed, wanted))
        return result


class CrossAttention(Attention):
    """Attention whose queries come from the decoder, and keys and values from the encoder."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__("cross", width, heads, dropout)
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
    """Picks the vectors of [batch, length, width] at the flat indices `wanted`. None picks all."""
    return x if wanted is None else x.flatten(0, 1).index_select(0, wanted)


def attention_layers(model: nn.Module) -> dict[tuple[AttentionKind, int], Attention]:
    """Returns a model's attention modules, by kind and depth."""
    layers: dict[tuple[AttentionKind, int], Attention] = {}
    for module in model.modules():
        if isinstance(module, Attention):
            layers[module.kind, sum(kind == module.kind for kind, _ in layers)] = module
    return layers
