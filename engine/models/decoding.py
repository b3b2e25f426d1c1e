"""Beam search over a batch of sentences, with a key-value cache. A beam of 1 is greedy."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tx_tui.corpora.tokenization.tokenizer import SpecialIds
from tx_tui.engine.models.encoder_decoder import DecoderCache, EncoderDecoder

LENGTH_PENALTY = 1.0
_BATCH_TOKENS, _BATCH_TOKENS_ON_GPU = 8192, 32768  # source tokens times the beam


class Decoded(NamedTuple):
    ids: list[int]
    """The tokens written, without EOS."""
    log_probs: list[float]
    """The log probability of each id, and of EOS if `finished`."""
    score: float
    finished: bool


def never_written(special: SpecialIds) -> list[int]:
    return [special.pad, special.bos, special.mask]


def length_limit(source_length: int, context: int) -> int:
    """The most tokens written for a source, EOS included."""
    return min(2 * source_length + 12, context)


def beam_search(
    model: EncoderDecoder,
    sources: Sequence[Sequence[int]],
    beam: int = 1,
    length_penalty: float = LENGTH_PENALTY,
    max_length: int | None = None,
) -> list[list[Decoded]]:
    """Each source's `beam` translations, best first by log probability / length ** penalty.

    A source is its ids without EOS, and must be shorter than `model.context`.
    """
    results: list[list[Decoded]] = [[] for _ in sources]
    order = sorted(range(len(sources)), key=lambda index: len(sources[index]), reverse=True)
    tokens = _BATCH_TOKENS_ON_GPU if model.positions.is_cuda else _BATCH_TOKENS
    while order:
        size = max(1, tokens // (beam * (len(sources[order[0]]) + 1)))
        batch, order = order[:size], order[size:]
        found = _search(model, [sources[i] for i in batch], beam, length_penalty, max_length)
        for index, hypotheses in zip(batch, found, strict=True):
            results[index] = sorted(hypotheses, key=lambda decoded: -decoded.score)
    return results


@torch.no_grad()
def _search(
    model: EncoderDecoder,
    sources: Sequence[Sequence[int]],
    beam: int,
    length_penalty: float,
    max_length: int | None,
) -> list[list[Decoded]]:
    """Searches one batch. A hypothesis that ends keeps its place in the beam until all have."""
    count, device, special = len(sources), model.positions.device, model.special
    # A blocking copy to a GPU waits for all its work. Only the choice of tokens has to.
    send = partial(Tensor.to, device=device, non_blocking=device.type == "cuda")
    banned = send(torch.tensor(never_written(special)))
    rows = [torch.tensor([*source, special.eos]) for source in sources]
    memory, visible = model.encode(send(pad_sequence(rows, True, special.pad)))
    cache = DecoderCache(len(model.decoder))
    limits = torch.tensor([max_length or length_limit(len(ids), model.context) for ids in sources])
    room = torch.full((count,), beam)
    found: list[list[Decoded]] = [[] for _ in sources]

    # One row for each open hypothesis.
    sentence, place = torch.arange(count), torch.zeros(count, dtype=torch.long)
    ids, log_probs = torch.full((count, 1), special.bos), torch.zeros(count, 0)
    while len(ids):
        vectors = model.decode(send(ids[:, -1:]), memory, visible, cache)
        following = model.output(vectors[:, 0]).float().log_softmax(dim=-1)
        following.index_fill_(1, banned, -torch.inf)
        width = min(beam, following.shape[1])
        best, best_ids = (top.cpu() for top in following.topk(width))  # [open, width]

        totals = torch.full((count, beam, width), -torch.inf)
        totals[sentence, place] = log_probs.sum(dim=1, keepdim=True) + best
        row_at = torch.zeros(count, beam, dtype=torch.long)
        row_at[sentence, place] = torch.arange(len(ids))
        totals, choices = totals.flatten(1).topk(beam)  # [count, beam]
        sentence, place = torch.where((torch.arange(beam) < room[:, None]) & totals.isfinite())
        choices = choices[sentence, place]
        parents, columns = row_at[sentence, choices // width], choices % width
        ids = torch.cat([ids[parents], best_ids[parents, columns, None]], dim=1)
        log_probs = torch.cat([log_probs[parents], best[parents, columns, None]], dim=1)

        length = log_probs.shape[1]
        ended = (ids[:, -1] == special.eos) | (limits[sentence] == length)
        for index, written, chances in zip(
            sentence[ended].tolist(),
            ids[ended, 1:].tolist(),
            log_probs[ended].tolist(),
            strict=True,
        ):
            finished = written[-1] == special.eos
            score = sum(chances) / length**length_penalty
            found[index].append(Decoded(written[: length - finished], chances, score, finished))
        room -= sentence[ended].bincount(minlength=count)

        sentence, place, ids, log_probs, parents = (
            tensor[~ended] for tensor in (sentence, place, ids, log_probs, parents)
        )
        parents = send(parents)
        cache.keep(parents)
        visible = visible[parents]  # `memory` is not read again: the cache has its keys and values
    return found
