"""Recognises what a head does, from where it looks in random tokens that come twice.

Random tokens mean nothing, so whatever pattern shows is the head's own. Induction is looking at
the token that followed this one the last time (Olsson et al. 2022).
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from tx_tui.corpora.errors import UserError
from tx_tui.engine.models.attention import AttentionKind
from tx_tui.engine.models.decoding import Decoded
from tx_tui.engine.probes.adapters.base import (
    AttentionWeights,
    Axes,
    Context,
    ModelAdapter,
    Seq2Seq,
)
from tx_tui.engine.probes.inside.heads import weights_by_layer
from tx_tui.engine.runs.queries.inside import PATTERNS, Head, HeadScores, ScoredHeads, ScoreHeads

_MOST_TOKENS = 32
_COMMON_TOKENS = 300
_ROWS = 3  # each repeats after another distance, so that a fixed offset can't pass for induction


@ModelAdapter.answers(ScoreHeads)
def score_heads(model: ModelAdapter, _query: ScoreHeads, _: Context) -> ScoredHeads:
    shares: dict[tuple[AttentionKind, int], dict[str, list[Tensor]]] = defaultdict(dict)
    for row in _rows(model):
        weights, axes = _read(model, row)
        patterns = {kind: _patterns(kind, *sides) for kind, sides in axes.items()}
        for (kind, depth), layer in weights_by_layer(model, weights, axes):
            heads = _beyond_chance(kind, layer.float().cpu())
            for name, wanted in patterns[kind].items():
                shares[kind, depth].setdefault(name, []).append(heads[:, wanted])
    scored = []
    for place, by_name in shares.items():
        means = [torch.cat(parts, dim=1).mean(dim=1).relu().tolist() for parts in by_name.values()]
        for head, scores in enumerate(zip(*means, strict=True)):
            scored.append(HeadScores(Head(*place, head), dict(zip(by_name, scores, strict=True))))
    return ScoredHeads(scored)


def best_scores(heads: Sequence[HeadScores]) -> dict[str, float]:
    """For the charts: each pattern's score in the head that follows it most."""
    best: dict[str, float] = {}
    for each in heads:
        for pattern, score in each.scores.items():
            if each.head.kind != "cross" or pattern == "diagonal":
                name = "cross " * (each.head.kind == "cross") + pattern
                metric = "heads/" + name.replace(" ", "_")
                best[metric] = max(score, best.get(metric, -math.inf))
    return best


def _beyond_chance(kind: AttentionKind, weights: Tensor) -> Tensor:
    """Rescales weights so that even attention is 0 and all of it is 1, for any number of tokens."""
    rows, columns = weights.shape[1:]
    choices = torch.arange(1, rows + 1)[:, None] if kind == "decoder" else torch.tensor(columns)
    beyond: Tensor = (weights * choices - 1) / (choices - 1).clamp_min(1)
    return beyond


def _rows(model: ModelAdapter) -> list[list[int]]:
    """Makes rows of random tokens that come twice, the same ones every time."""
    tokens = list(dict.fromkeys(model.lexicon.entries.ids.tolist()))
    if not tokens:
        raise UserError("The vocabulary has no word to try the heads on.")
    if len(tokens) > 30 * _COMMON_TOKENS:  # a large one begins with bytes and odd letters
        tokens = tokens[3 * _COMMON_TOKENS :]
    tokens = tokens[:_COMMON_TOKENS]
    length = model.usual_length if isinstance(model, Seq2Seq) else model.context
    longest = min(min(length, _MOST_TOKENS) // 2, len(tokens))
    random = np.random.default_rng(0)
    periods = (max(2, longest - shorter) for shorter in range(_ROWS))
    return [random.choice(tokens, n, replace=n > len(tokens)).tolist() * 2 for n in periods]


def _read(model: ModelAdapter, row: list[int]) -> tuple[AttentionWeights, Axes]:
    if not isinstance(model, Seq2Seq):
        return model.attention(row)
    forward = model.read(row, Decoded(row, [], 0.0, finished=True))
    return forward.attention, forward.axes


def _patterns(
    kind: AttentionKind, rows: Sequence[int], columns: Sequence[int]
) -> dict[str, Tensor]:
    """Which pairs each pattern has: [rows, columns]."""
    at, looked_at = torch.arange(len(rows))[:, None], torch.arange(len(columns))
    # A decoder's first tokens have next to no choice.
    counted = at >= (2 if kind == "decoder" else 0)
    previous, following, diagonal, induction = PATTERNS
    offsets = {previous: -1, following: 1, diagonal: 0}
    patterns = {name: (looked_at == at + by) & counted for name, by in offsets.items()}
    if kind == "decoder":
        del patterns[following]
    if kind != "cross":
        same = torch.tensor(rows)[:, None] == torch.tensor([-1, *columns[:-1]])
        patterns[induction] = same & (looked_at <= at)
    return patterns
