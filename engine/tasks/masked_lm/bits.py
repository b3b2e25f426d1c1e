"""Bits per word: the one score on which runs with different vocabularies compare."""

import math
from collections import Counter

import numpy as np
import torch

from tx_tui.corpora.spec import Progress
from tx_tui.corpora.tokenization.corpus import TextSplit
from tx_tui.corpora.tokenization.tokenizer import Tokenizer
from tx_tui.engine.probes.adapters.base import MaskedLM
from tx_tui.engine.probes.masks.slots import word_log_probs
from tx_tui.engine.tasks.masked_lm.masking import MaskedWindows
from tx_tui.engine.tasks.masked_lm.scoring import slots_of

_ROWS = 32
_END = " "


class _UnspelledCost:
    """The cost in nats of the letters that a model's guess leaves open.

    Those are all of an `[UNK]`, or the start of a word of which it guesses only the ending. Each
    letter costs by its frequency in the training words.
    """

    def __init__(self, model: MaskedLM, tokenizer: Tokenizer) -> None:
        self._speller, self._tokenizer = model.speller, tokenizer
        self._letters = Counter(_END.join(tokenizer.counts))
        self._total = self._letters.total() + 1

    def nats(self, word: str, ids: list[int]) -> float:
        chosen = [choice for _, choice in self._speller.steps(ids)]
        if self._tokenizer.special.unk in chosen:
            letters = word
        elif chosen != ids and self._speller.guesses_endings:
            letters = self._tokenizer.word(ids[:-1])
        else:
            return 0.0
        return sum(math.log(self._total / (self._letters[each] or 1)) for each in letters + _END)


@torch.no_grad()
def bits_per_word(
    model: MaskedLM,
    tokenizer: Tokenizer,
    text: TextSplit,
    windows: MaskedWindows,
    progress: Progress,
) -> float:
    """Returns the mean bits needed for the masks of `windows`, each of which hides a whole word."""
    nats, unspelled = 0.0, _UnspelledCost(model, tokenizer)
    for start in range(0, windows.rows, _ROWS):
        progress("Counting bits", start, windows.rows)
        part = windows.take(np.arange(start, min(start + _ROWS, windows.rows)))
        words = part.words.take(part.chosen).tolist()
        ids = [text.words[word].tolist() for word in words]
        slots = slots_of(model, part, part.chosen)
        nats -= sum(word_log_probs(model, list(zip(slots, ids, strict=True))))
        nats += sum(map(unspelled.nats, (text.written[word] for word in words), ids))
    return nats / windows.predictions / math.log(2)
