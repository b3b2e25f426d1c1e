"""The textbook models written the slow, plain way: a head at a time, every position scored.

The tests hold the real models to these, and the benchmark times against them.
"""

import math

import torch
from torch import nn
from torch.nn import functional

PAD = 0


class Head(nn.Module):
    def __init__(self, width, size, scale, bias, dropout):
        super().__init__()
        self.q, self.k, self.v = (nn.Linear(width, size, bias=bias) for _ in range(3))
        self.scale, self.drop = scale, nn.Dropout(dropout)

    def forward(self, asking, answering, allowed):
        scores = self.q(asking) @ self.k(answering).transpose(1, 2) * self.scale
        weights = scores.masked_fill(~allowed, -math.inf).softmax(-1)
        return self.drop(weights) @ self.v(answering)


class Heads(nn.Module):
    def __init__(self, config, scale, bias):
        super().__init__()
        size = config.width // config.heads
        self.heads = nn.ModuleList(
            Head(config.width, size, scale, bias, config.inner_dropout) for _ in range(config.heads)
        )
        self.out = nn.Linear(config.width, config.width)

    def forward(self, *inputs):
        return self.out(torch.cat([head(*inputs) for head in self.heads], -1))


class Block(nn.Module):
    def __init__(self, config, scale, bias, cross=False):
        super().__init__()
        width, wide = config.width, config.feed_forward
        self.attention_norm, self.attention = nn.LayerNorm(width), Heads(config, scale, bias)
        if cross:
            self.cross_attention_norm = nn.LayerNorm(width)
            self.cross_attention = Heads(config, scale, bias)
        self.feed_forward_norm = nn.LayerNorm(width)
        self.feed_forward = nn.ModuleDict(
            {"up": nn.Linear(width, wide), "down": nn.Linear(wide, width)}
        )
        self.drop, self.inner_drop = nn.Dropout(config.dropout), nn.Dropout(config.inner_dropout)

    def forward(self, x, allowed, *source):
        normed = self.attention_norm(x)
        x = x + self.drop(self.attention(normed, normed, allowed))
        if source:
            x = x + self.drop(self.cross_attention(self.cross_attention_norm(x), *source))
        wide = self.feed_forward.up(self.feed_forward_norm(x)).relu()
        return x + self.drop(self.feed_forward.down(self.inner_drop(wide)))


class PlainBert(nn.Module):
    def __init__(self, config, vocabulary):
        super().__init__()
        width = config.width
        self.embedding = nn.Embedding(vocabulary, width)
        self.positions = nn.Embedding(config.context, width)
        self.layers = nn.ModuleList(Block(config, width**-0.5, False) for _ in range(config.layers))
        self.norm, self.output = nn.LayerNorm(width), nn.Linear(width, vocabulary)

    def forward(self, ids):
        x = self.embedding(ids) + self.positions.weight[: ids.shape[1]]
        for layer in self.layers:
            x = layer(x, (ids != PAD)[:, None])
        return self.output(self.norm(x))


class PlainTranslator(nn.Module):
    def __init__(self, config, vocabulary, outputs):
        super().__init__()
        width, depths = config.width, range(config.layers)
        scale = (width // config.heads) ** -0.5
        self.embedding = nn.Embedding(vocabulary, width)
        self.target_embedding = nn.Embedding(outputs, width)
        self.encoder = nn.ModuleList(Block(config, scale, True) for _ in depths)
        self.decoder = nn.ModuleList(Block(config, scale, True, cross=True) for _ in depths)
        self.encoder_norm, self.decoder_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.output, self.drop = nn.Linear(width, outputs), nn.Dropout(config.dropout)
        waves = [
            [
                wave(p / 10000 ** (i / width))
                for wave in (math.sin, math.cos)
                for i in range(0, width, 2)
            ]
            for p in range(config.context)
        ]
        self.register_buffer("waves", torch.tensor(waves))

    def embed(self, table, ids):
        return self.drop(table(ids) * math.sqrt(table.embedding_dim) + self.waves[: ids.shape[1]])

    def forward(self, source, target):
        readable = (source != PAD)[:, None]
        memory = self.embed(self.embedding, source)
        for layer in self.encoder:
            memory = layer(memory, readable)
        memory = self.encoder_norm(memory)
        order = torch.arange(target.shape[1], device=target.device)
        past = (order[:, None] >= order) & (target != PAD)[:, None]
        x = self.embed(self.target_embedding, target)
        for layer in self.decoder:
            x = layer(x, past, memory, readable)
        return self.output(self.decoder_norm(x))


def plain_loss(scores, counted, truth, smoothing=0.0):
    return functional.cross_entropy(scores[counted], truth[counted], label_smoothing=smoothing)


def by_head(tensors, heads):
    """Tensors under the real models' names, cut up and renamed for the plain ones."""
    fused = {"qkv": "qkv", "query": "q", "key_value": "kv"}
    result = {}
    for name, tensor in tensors.items():
        *path, module, kind = name.split(".")
        if module not in fused:
            result[name] = tensor
            continue
        for role, whole in zip(fused[module], tensor.chunk(len(fused[module])), strict=True):
            for head, part in enumerate(whole.chunk(heads)):
                result[".".join([*path, "heads", str(head), role, kind])] = part
    return result
