"""Questions that hide words: what fills a mask, and how surprising each word is."""

import math
from collections.abc import Sequence
from itertools import accumulate, islice

import torch
from torch import Tensor

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.tokenization.tokenizer import Word
from tx_tui.engine.probes.adapters.base import MaskedLM, finite, ids_of
from tx_tui.engine.probes.limits import MAX_MASKS, MAX_TOP, check_count, check_size
from tx_tui.engine.runs.queries import Candidate, Filled, Surprises, WordSurprise

_PASS_TOKENS = 2048
_SURPRISE_WINDOW = 64  # words further off change little, and every word pays for its window


def window_start(length: int, position: int, size: int) -> int:
    """Of the `size` positions that have `position` as near their middle as the ends allow."""
    return max(0, min(position - size // 2, length - size))


def fill_mask(model: MaskedLM, text: str, top: int, track: Sequence[str]) -> Filled:
    """Probabilities are shares of all the model's tokens, so the whole words' sum to under 1."""
    check_count("The number of guesses", top, MAX_TOP)
    check_size(len(track), "words to track", MAX_TOP)
    words = model.words(text)
    ids = ids_of(words)
    if not ids:
        return Filled([], [], [], [])
    positions = [position for position, id in enumerate(ids) if id == model.mask]
    if not positions:
        raise UserError("The text has no mask. Write [MASK] in place of a word.")
    check_size(len(positions), "masks", MAX_MASKS)

    starts = [window_start(len(ids), position, model.context) for position in positions]
    windows = [ids[start : start + model.context] for start in starts]
    places = [[position - start] for position, start in zip(positions, starts, strict=True)]
    chances = _log_probs(model, windows, places).exp()
    best, ranks = chances[:, model.fillers].topk(min(top, len(model.fillers)))
    ranked = zip(positions, model.fillers[ranks].tolist(), best.tolist(), strict=True)
    masks = [
        [Candidate(_label(model, id, position), p) for id, p in zip(row, shares, strict=True)]
        for position, row, shares in ranked
    ]
    followed = {word: id for word in track if (id := _filler(model, word)) is not None}
    tracked = [
        list(map(Candidate, followed, row)) for row in chances[:, list(followed.values())].tolist()
    ]
    return Filled([word.text for word in words], masks, tracked, model.lexicon.unknown(words))


def surprises(model: MaskedLM, text: str) -> Surprises:
    words = model.words(text)
    check_size(len(words), "words", model.most_surprises)
    ids, size = ids_of(words), min(model.context, _SURPRISE_WINDOW)
    scored, windows, places = [], [], []
    for word, end in zip(words, accumulate(len(word.ids) for word in words), strict=True):
        if word.ids == [model.mask]:
            continue
        targets, first = model.targets(word)[: size // 2], end - len(word.ids)
        hidden = ids[:first] + [model.mask] * len(targets) + ids[end:]
        start = window_start(len(hidden), first, size)
        scored.append((word, targets, first))
        windows.append(hidden[start : start + size])
        places.append(range(first - start, first - start + len(targets)))
    if not scored:
        return Surprises([], [])

    log_probs = _log_probs(model, windows, places)
    expected = model.fillers[log_probs[:, model.fillers].argmax(dim=1)].tolist()
    rows = iter(range(len(log_probs)))
    found = []
    for word, targets, first in scored:
        own = list(islice(rows, len(targets)))
        bits = -float(log_probs[own, targets].sum()) / math.log(2)
        ending = model.lexicon.label(targets[-1]) if len(targets) < len(word.ids) else None
        guess = _label(model, expected[own[0]], first)
        found.append(WordSurprise(word.text, bits, guess, ending))
    return Surprises(found, model.lexicon.unknown(words))


def _label(model: MaskedLM, id: int, position: int) -> str:
    return model.lexicon.label(id) if position else model.lexicon.opening_label(id)


def _filler(model: MaskedLM, text: str) -> int | None:
    """The id that fills a mask with `text`, if one does."""
    match model.lexicon.spell(text):
        case [Word(_, [id]) as word] if model.lexicon.can_spell(word) and id != model.mask:
            return id if model.targets(word) == [id] else None
    return None


def _log_probs(
    model: MaskedLM, windows: Sequence[list[int]], places: Sequence[Sequence[int]]
) -> Tensor:
    """At each window's places, in order: [places, tokens], on the CPU."""
    rows: list[list[int]] = []
    wanted: list[list[int]] = []
    for window, positions in zip(windows, places, strict=True):
        if not rows or rows[-1] != window:  # the masks of a short text share one pass
            rows.append(window)
            wanted.append([])
        wanted[-1] += positions
    size = max(1, _PASS_TOKENS // max(map(len, rows)))
    parts = []
    for start in range(0, len(rows), size):
        part = enumerate(wanted[start : start + size])
        where = [(row, position) for row, positions in part for position in positions]
        parts.append(model.scores(rows[start : start + size], where))
    return finite(torch.cat(parts)).log_softmax(dim=1).cpu()
