"""The layers that every model here is stacked from. Each normalises before a sublayer."""

from collections.abc import Callable

from torch import Tensor, nn
from torch.nn import functional

from tx_tui.engine.config.schema import ModelConfig
from tx_tui.engine.models.attention import CrossAttention, KeyValueCache, SelfAttention, pick
from tx_tui.engine.models.dropout import Dropout
from tx_tui.engine.models.positions import Rotary


class FeedForward(nn.Module):
    """Widens each vector, activates it and narrows it. If `gated`, one half gates the other."""

    def __init__(
        self,
        config: ModelConfig,
        gated: bool = False,
        activation: Callable[[Tensor], Tensor] = functional.relu,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.gated, self.activation = gated, activation
        bias = bias and not gated
        self.up = nn.Linear(config.width, config.feed_forward * (1 + gated), bias=bias)
        self.dropout = Dropout(config.inner_dropout)
        self.down = nn.Linear(config.feed_forward, config.width, bias=bias)

    def forward(self, x: Tensor) -> Tensor:
        wide = self.up(x)
        if self.gated:
            gate, wide = wide.chunk(2, dim=-1)
            wide = functional.silu(gate) * wide
        else:
            wide = self.activation(wide)
        result: Tensor = self.down(self.dropout(wide))
        return result


class EncoderLayer(nn.Module):
    def __init__(
        self,
        config: ModelConfig,
        attention: SelfAttention,
        feed_forward: FeedForward,
        norm_bias: bool = True,
    ) -> None:
        super().__init__()
        self.attention_norm: nn.Module = nn.LayerNorm(config.width, bias=norm_bias)
        self.attention = attention
        self.feed_forward_norm = nn.LayerNorm(config.width, bias=norm_bias)
        self.feed_forward = feed_forward
        self.dropout = Dropout(config.dropout)

    def forward(self, x: Tensor, visible: Tensor | None, wanted: Tensor | None = None) -> Tensor:
        """Returns the vectors at `wanted`.

        Only a last layer may drop the others, as none reads them.
        """
        attended = self.attention(self.attention_norm(x), visible, wanted=wanted)
        x = pick(x, wanted) + self.dropout(attended)
        result: Tensor = x + self.dropout(self.feed_forward(self.feed_forward_norm(x)))
        return result


class CausalLayer(nn.Module):
    """A GPT's layer: a decoder's, with no source to read."""

    def __init__(
        self,
        config: ModelConfig,
        attention: SelfAttention,
        feed_forward: FeedForward,
        norm: Callable[[int], nn.Module],
    ) -> None:
        super().__init__()
        self.attention_norm = norm(config.width)
        self.attention = attention
        self.feed_forward_norm = norm(config.width)
        self.feed_forward = feed_forward
        self.dropout = Dropout(config.dropout)

    def forward(self, x: Tensor, cache: KeyValueCache | None = None) -> Tensor:
        x = x + self.dropout(self.attention(self.attention_norm(x), None, cache))
        result: Tensor = x + self.dropout(self.feed_forward(self.feed_forward_norm(x)))
        return result


class DecoderLayer(nn.Module):
    def __init__(self, config: ModelConfig, rotary: Rotary | None = None) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(config.width)
        self.attention = SelfAttention(
            config.width, config.heads, config.inner_dropout, kind="decoder", rotary=rotary
        )
        self.cross_attention_norm = nn.LayerNorm(config.width)
        self.cross_attention = CrossAttention(config.width, config.heads, config.inner_dropout)
        self.feed_forward_norm = nn.LayerNorm(config.width)
        self.feed_forward = FeedForward(config)
        self.dropout = Dropout(config.dropout)

    def forward(
        self,
        x: Tensor,
        memory: Tensor,
        source_visible: Tensor,
        own_cache: KeyValueCache | None = None,
        source_cache: KeyValueCache | None = None,
    ) -> Tensor:
        x = x + self.dropout(self.attention(self.attention_norm(x), None, own_cache))
        asking = self.cross_attention_norm(x)
        x = x + self.dropout(self.cross_attention(asking, memory, source_visible, source_cache))
        result: Tensor = x + self.dropout(self.feed_forward(self.feed_forward_norm(x)))
        return result
