"""How well a model guesses the words of held-out text."""

import numpy as np
import torch
from torch import Tensor

from tx_tui.corpora.tokenization.corpus import Sequences, TextSplit
from tx_tui.corpora.tokenization.tokenizer import SpecialIds
from tx_tui.engine.backbones.base import Ids
from tx_tui.engine.probes.adapters.base import MaskedLM
from tx_tui.engine.probes.adapters.spelling import Draft
from tx_tui.engine.probes.masks.search import Search, run_searches
from tx_tui.engine.probes.masks.slots import Slot, word_log_probs
from tx_tui.engine.tasks.masked_lm.masking import MaskAction, MaskedWindows, Spelling, lay_out

_PASSES = 7  # each held-out word is masked in one of them, so 14% are hidden at a time
_TOP = 5


def held_out_windows(
    split: TextSplit, width: int, limit: int | None, special: SpecialIds, spells: bool
) -> MaskedWindows:
    """Windows that mask each word once, or a fixed sample of them with about `limit` masks."""
    text, random = split.words, np.random.default_rng(0)
    turn = random.integers(_PASSES, size=len(text))
    sizes = np.minimum(text.lengths, width)
    _, stops = split.unbroken(np.arange(len(text)))
    windows = []  # first word, tokens, pass
    for index in range(_PASSES):
        ends = np.append(0, np.where(turn == index, 1, sizes).cumsum())
        first = 0
        while first < len(text):
            following = int(np.searchsorted(ends, ends[first] + width, "right")) - 1
            following = min(following, int(stops[first]))
            if index in turn[first:following]:
                windows.append((first, ends[following] - ends[first], index))
            first = following
    share = min(1, (limit or len(text)) / len(text))
    sample = random.permutation(windows)[: max(1, round(share * len(windows)))]
    firsts, lengths, passes = sample.T
    words = np.minimum(firsts[:, None] + np.arange(width), len(text) - 1)
    actions = np.where(turn[words] == passes[:, None], MaskAction.MASKED, MaskAction.PLAIN)
    spelling = Spelling.none_shown(words) if spells else None
    return lay_out(text, words, actions, words, lengths, special, spelling)


def known_targets(windows: MaskedWindows, outputs: int, unknown: int) -> Ids:
    truth = windows.truth.take(windows.chosen)
    return np.where(truth < outputs, truth, unknown)


def slots_of(model: MaskedLM, windows: MaskedWindows, positions: Ids) -> list[Slot]:
    """Returns a `Slot` for the mask at each of these flat positions."""
    width, slots = windows.ids.shape[1], []
    for row, at in zip(*np.divmod(positions, width), strict=True):
        ids = windows.ids[row, windows.actions[row] != MaskAction.PADDING].tolist()
        slots.append(Slot.around(model, ids, at, at + 1, width))
    return slots


def first_guesses(
    model: MaskedLM, text: Sequences, part: MaskedWindows, logits: Tensor, unknown: int
) -> tuple[Tensor, Tensor]:
    """Returns the log probabilities of all first choices for each mask, and of the true ones."""
    log_probs = model.speller.log_probs(logits.float())
    words = part.words.take(part.chosen).tolist()
    true = np.array([model.speller.steps(text[word].tolist())[0][1] for word in words])
    true[true >= log_probs.shape[1]] = unknown
    return log_probs, log_probs[np.arange(len(true)), true].cpu()


def word_ranks(
    model: MaskedLM,
    text: Sequences,
    part: MaskedWindows,
    log_probs: Tensor,
    guessed: Tensor,
    unknown: int,
) -> Ids:
    """Counts the words likelier than the true one, as exactly as top-1 and top-5 need it.

    `log_probs` may be on a GPU. Only the few rows that need a search are copied from it.
    """
    speller, chosen = model.speller, part.chosen
    ends, goes_on = speller.choices(Draft())
    words = part.words.take(chosen)
    whole = text.offsets[words + 1] - text.offsets[words] == 1
    is_word = np.append(ends, False)[np.minimum(part.truth.take(chosen), len(ends))]

    # So far each word has had one guess. It is all of a whole token, and a bound on the others.
    device = log_probs.device
    above = log_probs > guessed[:, None].to(device)  # [masks, choices]
    words_above = above & torch.from_numpy(ends).to(device)
    ranks: Ids = words_above.sum(dim=1, dtype=torch.int32).cpu().long().numpy()
    ranks[~np.where(whole, is_word, goes_on.any())] = _TOP
    close = np.flatnonzero(ranks < _TOP)
    beginnings_above = above[close] & torch.from_numpy(goes_on).to(device)
    among, likelier = beginnings_above.nonzero().T.cpu().numpy()
    rows = close[among]
    # A beginning with n times the truth's probability leads to at most n likelier words.
    times = (log_probs[rows, likelier].cpu() - guessed[rows]).exp().floor().clamp(max=_TOP).numpy()
    most = ranks + np.bincount(rows, times, len(chosen))
    doubtful = np.flatnonzero((ranks < _TOP) & (~whole | (most >= np.where(ranks, _TOP, 1))))

    slots = slots_of(model, part, chosen[doubtful])
    truths = [tuple(text[word].tolist()) for word in words[doubtful].tolist()]
    first = log_probs[doubtful].cpu().numpy()
    for slot, first_guess in zip(slots, first, strict=True):
        slot.seen[Draft()] = first_guess
    floors = np.array(word_log_probs(model, list(zip(slots, truths, strict=True))))
    beaten = (first[:, ends] > floors[:, None]).sum(axis=1)
    ranks[doubtful] = _TOP
    searches = {
        at: Search(slots[at], _TOP + 1, floor=floors[at])
        for at in np.flatnonzero(beaten < _TOP).tolist()
        if unknown not in truths[at]
    }
    run_searches(model, list(searches.values()))
    for at, search in searches.items():
        ranks[doubtful[at]] = sum(guess.ids != truths[at] for guess in search.found)
    return ranks
