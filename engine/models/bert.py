"""Encoders that guess hidden words (Devlin et al. 2019)."""

from typing import Self

from torch import Tensor, nn

from tx_tui.corpora.tokenization.tokenizer import SPECIAL_IDS, SpecialIds
from tx_tui.engine.config.schema import ModelConfig
from tx_tui.engine.models.attention import SelfAttention
from tx_tui.engine.models.dropout import Dropout
from tx_tui.engine.models.layers import EncoderLayer, FeedForward
from tx_tui.engine.models.output import OutputLayer
from tx_tui.engine.models.positions import neighbour_bias, position_table, rotary_of, with_positions


class Bert(nn.Module):
    """A BERT embeds a text, reads it in both directions, and guesses. Subclasses pick the parts."""

    embedding: nn.Embedding
    layers: nn.ModuleList
    norm: nn.LayerNorm
    head: nn.Module
    output: OutputLayer
    labels_texts = False
    """Whether it scores the labels of a whole text, instead of each position."""

    def __init__(self, special: SpecialIds) -> None:
        super().__init__()
        self.special = special

    def embed(self, ids: Tensor) -> Tensor:
        raise NotImplementedError

    def with_labels(self, count: int, of_words: bool) -> Self:
        """Turns the model into a tagger or a classifier, which scores labels in place of tokens."""
        self.output = OutputLayer(self.embedding.embedding_dim, count, tied_to=None)
        self.labels_texts = not of_words
        return self

    def pool(self, vectors: Tensor, ids: Tensor) -> Tensor:
        """Averages each text's vectors, from [batch, length, width] to [batch, width]."""
        real = (ids != self.special.pad)[..., None]
        return (vectors * real).sum(dim=1) / real.sum(dim=1)

    def features(self, ids: Tensor, wanted: Tensor | None) -> Tensor:
        vectors = self.encode(ids, wanted)
        features: Tensor = self.head(self.pool(vectors, ids) if self.labels_texts else vectors)
        return features

    def encode(self, ids: Tensor, wanted: Tensor | None = None) -> Tensor:
        """Turns ids [batch, length] into vectors [batch, length, width], or [wanted, width]."""
        visible = (ids != self.special.pad)[:, None, None, :]  # nobody reads padding
        x = self.embed(ids)
        *layers, last = self.layers
        for layer in layers:
            x = layer(x, visible)
        vectors: Tensor = self.norm(last(x, visible, wanted))
        return vectors

    def forward(self, ids: Tensor, wanted: Tensor | None = None) -> Tensor:
        """Scores of the tokens, at every position or at the flat indices `wanted`."""
        scores: Tensor = self.output(self.features(ids, wanted))
        return scores

    def loss(
        self,
        ids: Tensor,
        wanted: Tensor | None,
        targets: Tensor,
        smoothing: float,
        times: Tensor | None = None,
    ) -> Tensor:
        return self.output.loss(self.features(ids, wanted), targets, smoothing, times)


class NotebookBert(Bert):
    """The course notebook's model: learned positions, ReLU, and a plain linear head."""

    own_positions = "learned"

    def __init__(
        self, config: ModelConfig, vocabulary: int, outputs: int, special: SpecialIds = SPECIAL_IDS
    ) -> None:
        super().__init__(special)
        width = config.width
        self.embedding = nn.Embedding(vocabulary, width)
        self.positions = position_table(config, self.own_positions)
        self.layers = nn.ModuleList()
        for _ in range(config.layers):
            attention = SelfAttention(
                width,
                config.heads,
                config.inner_dropout,
                qkv_bias=False,
                scale=width**-0.5,  # the notebook's: the paper has a head's size
                rotary=rotary_of(config, self.own_positions),
            )
            self.layers.append(EncoderLayer(config, attention, FeedForward(config)))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Identity()
        self.output = OutputLayer(width, outputs, self.embedding if config.tie_embeddings else None)

    def embed(self, ids: Tensor) -> Tensor:
        return with_positions(self.embedding(ids), self.positions)

    def with_labels(self, count: int, of_words: bool) -> Self:
        if not of_words:  # the paper's pooler
            width = self.embedding.embedding_dim
            self.head = nn.Sequential(nn.Linear(width, width), nn.Tanh())
        return super().with_labels(count, of_words)

    def pool(self, vectors: Tensor, ids: Tensor) -> Tensor:
        """As in the paper, the first position stands for the text."""
        return vectors[:, 0]


class ModernBert(Bert):
    """Rotary positions, gated feed-forward layers and few biases (Warner et al. 2024)."""

    own_positions = "rotary"

    def __init__(
        self, config: ModelConfig, vocabulary: int, outputs: int, special: SpecialIds = SPECIAL_IDS
    ) -> None:
        super().__init__(special)
        width = config.width
        self.embedding = nn.Embedding(vocabulary, width)
        self.positions = position_table(config, self.own_positions, std=0.02)
        self.embedding_norm = nn.LayerNorm(width, bias=False)
        self.dropout = Dropout(config.dropout)
        self.layers = nn.ModuleList()
        for depth in range(config.layers):
            rotary = rotary_of(config, self.own_positions)
            attention = SelfAttention(
                width,
                config.heads,
                config.inner_dropout,
                qkv_bias=False,
                out_bias=False,
                rotary=rotary,
            )
            if rotary and config.locality:
                attention.qkv.bias = nn.Parameter(neighbour_bias(config))
            feed_forward = FeedForward(config, gated=True)
            layer = EncoderLayer(config, attention, feed_forward, norm_bias=False)
            if depth == 0:
                layer.attention_norm = nn.Identity()  # the embeddings were just normalised
            self.layers.append(layer)
        self.norm = nn.LayerNorm(width, bias=False)
        self.head = nn.Sequential(
            nn.Linear(width, width, bias=False), nn.GELU(), nn.LayerNorm(width, bias=False)
        )
        self.output = OutputLayer(width, outputs, self.embedding if config.tie_embeddings else None)
        nn.init.normal_(self.embedding.weight, std=0.02)

    def embed(self, ids: Tensor) -> Tensor:
        placed = with_positions(self.embedding(ids), self.positions)
        x: Tensor = self.dropout(self.embedding_norm(placed))
        return x
