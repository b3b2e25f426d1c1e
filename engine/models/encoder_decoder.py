"""The Transformer of "Attention Is All You Need" (Vaswani et al. 2017), with norms first."""

import torch
from torch import Tensor, nn

from tx_tui.corpora.tokenization.tokenizer import SPECIAL_IDS, SpecialIds
from tx_tui.engine.config.schema import ModelConfig
from tx_tui.engine.models.attention import KeyValueCache, SelfAttention, pick
from tx_tui.engine.models.dropout import Dropout
from tx_tui.engine.models.hooks import HookPoint
from tx_tui.engine.models.layers import DecoderLayer, EncoderLayer, FeedForward
from tx_tui.engine.models.output import OutputLayer
from tx_tui.engine.models.positions import positions_of, rotary_of, sinusoids


class DecoderCache:
    """Each decoder layer's keys and values, of the target so far and of the source."""

    def __init__(self, layers: int) -> None:
        self.length = 0
        self.layers = [(KeyValueCache(), KeyValueCache()) for _ in range(layers)]

    def keep(self, rows: Tensor) -> None:
        for own, source in self.layers:
            own.keep(rows)
            source.keep(rows)


class EncoderDecoder(nn.Module):
    own_positions = "sinusoidal"
    positions: Tensor

    def __init__(
        self, config: ModelConfig, vocabulary: int, outputs: int, special: SpecialIds = SPECIAL_IDS
    ) -> None:
        super().__init__()
        width, tied = config.width, config.tie_embeddings
        self.context, self.special = config.context, special
        self.embedding = nn.Embedding(vocabulary, width)
        kind = positions_of(config, self.own_positions)
        if kind == "learned":
            self.positions = nn.Parameter(torch.empty(config.context, width))
        else:
            rows = config.context if kind == "sinusoidal" else 0
            self.register_buffer("positions", sinusoids(rows, width), persistent=False)
        self.position_vectors = HookPoint()
        rotary = rotary_of(config, self.own_positions)
        self.dropout = Dropout(config.dropout)
        self.encoder = nn.ModuleList(
            EncoderLayer(
                config,
                SelfAttention(width, config.heads, config.inner_dropout, rotary=rotary),
                FeedForward(config),
            )
            for _ in range(config.layers)
        )
        self.encoder_norm = nn.LayerNorm(width)
        self.target_embedding = self.embedding if tied else nn.Embedding(outputs, width)
        self.decoder = nn.ModuleList(DecoderLayer(config, rotary) for _ in range(config.layers))
        self.decoder_norm = nn.LayerNorm(width)
        self.output = OutputLayer(width, outputs, self.embedding if tied else None)

        for name, parameter in self.named_parameters():
            if name == "positions":
                nn.init.normal_(parameter, std=0.5**0.5)  # as large as the waves
            elif parameter.dim() == 2:
                fused = "qkv" in name or "key_value" in name
                for matrix in parameter.detach().split(width if fused else len(parameter)):
                    nn.init.xavier_uniform_(matrix)

    def embed(self, table: nn.Embedding, ids: Tensor, start: int = 0) -> Tensor:
        x: Tensor = table(ids) * table.embedding_dim**0.5
        if len(self.positions):
            x = x + self.position_vectors(self.positions[start : start + ids.shape[1]])
        dropped: Tensor = self.dropout(x)
        return dropped  # [batch, length, width]

    def encode(self, source: Tensor) -> tuple[Tensor, Tensor]:
        """The source's vectors, and which of them are not padding."""
        visible = (source != self.special.pad)[:, None, None, :]
        x = self.embed(self.embedding, source)
        for layer in self.encoder:
            x = layer(x, visible)
        return self.encoder_norm(x), visible

    def decode(
        self, target: Tensor, memory: Tensor, visible: Tensor, cache: DecoderCache | None = None
    ) -> Tensor:
        """Returns the target's vectors. With a `cache`, `target` holds only the new tokens."""
        cache = cache or DecoderCache(len(self.decoder))
        x = self.embed(self.target_embedding, target, cache.length)
        cache.length += target.shape[1]
        # Padding comes last, so no real token reads it, and a GPU's flash kernel takes no mask.
        for layer, caches in zip(self.decoder, cache.layers, strict=True):
            x = layer(x, memory, visible, *caches)
        vectors: Tensor = self.decoder_norm(x)
        return vectors  # [batch, new, width]

    def forward(self, source: Tensor, target: Tensor, wanted: Tensor | None = None) -> Tensor:
        """Scores of the next token, after every position of `target` or after those `wanted`."""
        scores: Tensor = self.output(pick(self.decode(target, *self.encode(source)), wanted))
        return scores

    def loss(
        self,
        source: Tensor,
        target: Tensor,
        wanted: Tensor,
        truth: Tensor,
        smoothing: float,
        consistency: float = 0.0,
    ) -> Tensor:
        if not consistency:
            vectors = self.decode(target, *self.encode(source))
            return self.output.loss(pick(vectors, wanted), truth, smoothing)
        twice = self.decode(target.repeat(2, 1), *self.encode(source.repeat(2, 1)))
        vectors = torch.stack([pick(each, wanted) for each in twice.chunk(2)])
        return self.output.loss_of_two_passes(vectors, truth, smoothing, consistency)
