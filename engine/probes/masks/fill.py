"""What fills a mask, and how surprising each word of a text is."""

import math
from collections.abc import Sequence
from itertools import accumulate

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.tokenization.tokenizer import Word
from tx_tui.engine.probes.adapters.base import Context, MaskedLM, ids_of
from tx_tui.engine.probes.limits import MAX_MASKS, MAX_TOP, check_count, check_size, check_text
from tx_tui.engine.probes.masks.search import best_words
from tx_tui.engine.probes.masks.slots import WINDOW, Slot, word_log_probs
from tx_tui.engine.runs.queries import (
    Candidate,
    Filled,
    FillMask,
    Surprise,
    Surprises,
    WordSurprise,
)


@MaskedLM.answers(FillMask)
def fill_mask(model: MaskedLM, query: FillMask, _: Context) -> Filled:
    """Guesses the words for each mask, with the other masks left as they are."""
    text, top, track = model.typed(query.text), query.top, query.track
    check_text(*track)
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

    slots = [Slot.around(model, ids, at, at + 1, model.context) for at in positions]
    masks = [
        [Candidate(model.lexicon.spelled(guess.text), math.exp(guess.log_p)) for guess in guesses]
        for guesses in best_words(model, slots, top)
    ]
    followed = {word: pieces for word in track if (pieces := _answer_ids(model, word))}
    asked = [(slot, pieces) for slot in slots for pieces in followed.values()]
    chances = map(math.exp, word_log_probs(model, asked))
    tracked = [[Candidate(word, next(chances)) for word in followed] for _ in slots]
    spelled = [model.lexicon.spelled(word.text) for word in words]
    return Filled(spelled, masks, tracked, model.lexicon.unknown(words))


def word_slots(model: MaskedLM, words: Sequence[Word], window: int = WINDOW) -> list[Slot]:
    """Each word's own place among the others."""
    ids, size = ids_of(words), min(model.context, window)
    ends = accumulate(len(word.ids) for word in words)
    return [
        Slot.around(model, ids, end - len(word.ids), end, size)
        for word, end in zip(words, ends, strict=True)
    ]


@MaskedLM.answers(Surprise)
def surprises(model: MaskedLM, query: Surprise, _: Context) -> Surprises:
    """Measures each word's surprise by hiding it. A typed mask keeps its place, with no bits."""
    words = model.words(model.typed(query.text))
    check_size(len(words), "words", model.most_surprises)
    slots = word_slots(model, words)
    pairs = [(slot, word.ids) for slot, word in zip(slots, words, strict=True)]
    log_probs = word_log_probs(model, pairs)
    expected = best_words(model, slots, 1)
    found = []
    for word, log_p, guesses in zip(words, log_probs, expected, strict=True):
        bits = 0.0 if word.ids == [model.mask] else -log_p / math.log(2)
        ending = None
        if model.speller.guesses_endings and len(word.ids) > 1:
            ending = model.lexicon.label(model.speller.steps(word.ids)[-1][1])
        own, first = map(model.lexicon.spelled, (word.text, guesses[0].text if guesses else ""))
        found.append(WordSurprise(own, bits, first, ending))
    return Surprises(found, model.lexicon.unknown(words))


def _answer_ids(model: MaskedLM, text: str) -> list[int]:
    """The ids that fill a mask with `text`, if any do."""
    match model.lexicon.spell(text):
        case [word] if model.lexicon.can_spell(word) and word.ids != [model.mask]:
            chosen = [choice for _, choice in model.speller.steps(word.ids)]
            return word.ids if chosen[-len(word.ids) :] == word.ids else []
    return []
