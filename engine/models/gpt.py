"""Decoders that guess the next token (Radford et al. 2018)."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace
from torch import Tensor, nn
from torch.nn import functional

from tx_tui.corpora.tokenization.tokenizer import SPECIAL_IDS, SpecialIds
from tx_tui.engine.config.schema import ModelConfig
from tx_tui.engine.models.attention import KeyValueCache, SelfAttention, pick
from tx_tui.engine.models.dropout import Dropout
from tx_tui.engine.models.layers import CausalLayer, FeedForward
from tx_tui.engine.models.norms import RMSNorm
from tx_tui.engine.models.output import OutputLayer
from tx_tui.engine.models.positions import position_table, rotary_of, with_positions


class Gpt(nn.Module):
    """A GPT embeds a text, reads it from left to right, and guesses. Subclasses pick the parts."""

    positions: nn.Module | None
    layers: nn.ModuleList
    norm: nn.Module
    output: OutputLayer

    def __init__(self, config: ModelConfig, vocabulary: int, special: SpecialIds) -> None:
        super().__init__()
        self.special = special
        self.embedding = nn.Embedding(vocabulary, config.width)
        self.dropout = Dropout(config.dropout)

    def embed(self, ids: Tensor, start: int) -> Tensor:
        return with_positions(self.embedding(ids), self.positions, start)

    def new_cache(self) -> list[KeyValueCache]:
        return [KeyValueCache() for _ in self.layers]

    def decode(self, ids: Tensor, cache: Sequence[KeyValueCache] | None = None) -> Tensor:
        """Returns a vector for each token. With a `cache`, `ids` holds only the new tokens."""
        x = self.dropout(self.embed(ids, cache[0].length if cache else 0))
        for depth, layer in enumerate(self.layers):
            x = layer(x, cache[depth] if cache else None)
        vectors: Tensor = self.norm(x)
        return vectors  # [batch, length, width]

    def forward(self, ids: Tensor, wanted: Tensor | None = None) -> Tensor:
        """Scores of the next token, after every position or after the flat indices `wanted`."""
        scores: Tensor = self.output(pick(self.decode(ids), wanted))
        return scores

    def loss(
        self,
        ids: Tensor,
        wanted: Tensor | None,
        targets: Tensor,
        smoothing: float,
        times: Tensor | None = None,
    ) -> Tensor:
        vectors = pick(self.decode(ids), wanted).flatten(0, -2)
        return self.output.loss(vectors, targets, smoothing, times)


class Gpt2(Gpt):
    """GPT-2 without biases, as nanoGPT has it: learned positions, LayerNorm and GELU."""

    own_positions = "learned"

    def __init__(
        self, config: ModelConfig, vocabulary: int, outputs: int, special: SpecialIds = SPECIAL_IDS
    ) -> None:
        super().__init__(config, vocabulary, special)
        width, norm = config.width, partial(nn.LayerNorm, bias=False)
        self.positions = position_table(config, self.own_positions, std=0.02)
        self.layers = nn.ModuleList()
        for _ in range(config.layers):
            feed_forward = FeedForward(
                replace(config, inner_dropout=0), activation=functional.gelu, bias=False
            )
            attention = _attention(config, self.own_positions)
            self.layers.append(CausalLayer(config, attention, feed_forward, norm))
        self.norm = norm(width)
        tied_to = self.embedding if config.tie_embeddings else None
        self.output = OutputLayer(width, outputs, tied_to, bias=False)
        for name, parameter in self.named_parameters():
            if parameter.dim() == 2:
                # What each sublayer adds to the stream is scaled down by their number.
                adds = name.endswith((".out.weight", ".down.weight"))
                nn.init.normal_(parameter, std=0.02 / (2 * config.layers if adds else 1) ** 0.5)


class Llama(Gpt):
    """Rotary positions, RMSNorm and gated feed-forward layers (Touvron et al. 2023)."""

    own_positions = "rotary"

    def __init__(
        self, config: ModelConfig, vocabulary: int, outputs: int, special: SpecialIds = SPECIAL_IDS
    ) -> None:
        super().__init__(config, vocabulary, special)
        width = config.width
        # Tied embeddings are also the output's weights, so they must start small.
        std = 0.05 if config.tie_embeddings else 1
        self.positions = position_table(config, self.own_positions, std)
        self.layers = nn.ModuleList()
        for _ in range(config.layers):
            attention = _attention(config, self.own_positions)
            feed_forward = FeedForward(config, gated=True)
            self.layers.append(CausalLayer(config, attention, feed_forward, RMSNorm))
        self.norm = RMSNorm(width)
        tied_to = self.embedding if config.tie_embeddings else None
        self.output = OutputLayer(width, outputs, tied_to, bias=False)
        nn.init.normal_(self.embedding.weight, std=std)


def _attention(config: ModelConfig, own_positions: str) -> SelfAttention:
    return SelfAttention(
        config.width,
        config.heads,
        config.inner_dropout,
        kind="decoder",
        qkv_bias=False,
        out_bias=False,
        rotary=rotary_of(config, own_positions),
    )
