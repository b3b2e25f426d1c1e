"""Broken words and lost ones: which words fit the letters that are left, and the text around."""

import math
from collections.abc import Sequence
from functools import lru_cache
from heapq import nlargest
from itertools import chain, cycle, islice, pairwise

import numpy as np

from tx_tui.corpora.errors import UserError
from tx_tui.engine.probes.adapters.base import Context, MaskedLM, ids_of
from tx_tui.engine.probes.adapters.lexicon import Lexicon
from tx_tui.engine.probes.limits import check_count
from tx_tui.engine.probes.masks.gaps import TypedGap, TypedText
from tx_tui.engine.probes.masks.letters import LetterModel
from tx_tui.engine.probes.masks.pattern import Pattern
from tx_tui.engine.probes.masks.search import Guess, Search, check_spells, run_searches
from tx_tui.engine.probes.masks.slots import SPELLING_WINDOW, WINDOW, Slot, word_log_probs
from tx_tui.engine.runs.queries.masks import Gap, Restore, Restored

MAX_RESTORATIONS = 100

# For the weight of a broken word. They were fitted on validation text: see benchmarks/workbench.py.
MODEL_POWER, LETTERS_POWER, LETTERS_NATS = 0.1, 0.5, 4.0
UNSEEN_NATS = 2.0  # against a form that the training text lacks

_LEAST_WEIGHED = 20  # so that a share depends little on how many candidates are asked for
_KNOWN_WORDS = 30  # the commonest that fit are always weighed, however unlikely their first piece
_JOINT_FILLINGS = 3
_ROUNDS = 2

_Filling = tuple[tuple[int, ...], ...]  # the ids in each gap


@MaskedLM.answers(Restore)
def restore_gaps(model: MaskedLM, query: Restore, _: Context) -> Restored:
    text, top = model.typed(query.text), query.top
    check_count("The number of candidates", top, MAX_RESTORATIONS)
    check_spells(model)
    if not text:
        return Restored([], "", [])
    typed = TypedText(model, text)
    ranked = _Text(model, ids_of(typed.words), typed.gaps).fill(max(top, _LEAST_WEIGHED))
    found = [_answer(model, typed, at, guesses, top) for at, guesses in enumerate(ranked)]
    return Restored(found, typed.after, model.lexicon.unknown(typed.words))


def _answer(model: MaskedLM, typed: TypedText, at: int, guesses: Sequence[Guess], top: int) -> Gap:
    """For a broken word, `p` is the share among the words found that fit."""
    log_probs = np.array([guess.log_p for guess in guesses])
    if typed.gaps[at].is_broken_word and guesses:
        log_probs -= np.logaddexp.reduce(log_probs)
    words = [guess.text for guess in guesses[:top]]
    counts = [None if " " in word else model.lexicon.count(word) for word in words]
    return typed.answer(at, words, np.exp(log_probs[:top]).tolist(), counts)


@lru_cache(2)
def _letter_model(lexicon: Lexicon) -> LetterModel | None:
    """Of the training text's words. A pretrained model has no list of those."""
    return None if lexicon.count("") is None else LetterModel(lexicon.known_words)


def _ranked(lexicon: Lexicon, found: dict[str, Guess]) -> list[Guess]:
    """The model's probability decides among likely words, and the letters' among rare ones."""
    weights = np.array([guess.log_p for guess in found.values()])
    if found and (letters := _letter_model(lexicon)):
        if_rare = MODEL_POWER * weights + LETTERS_POWER * letters.log_probs(list(found))
        weights = np.logaddexp(weights, if_rare - LETTERS_NATS)
        weights -= [UNSEEN_NATS * (not lexicon.count(word)) for word in found]
    ids = (guess.ids for guess in found.values())
    return sorted(map(Guess, weights.tolist(), found, ids), reverse=True)


class _Text:
    """A text's ids, with one mask for each gap."""

    def __init__(self, model: MaskedLM, ids: Sequence[int], gaps: Sequence[TypedGap]) -> None:
        self._model, self._gaps = model, gaps
        masks = [at for at, id in enumerate(ids) if id == model.mask]
        if len(masks) != len(gaps):
            raise UserError("The text has this model's own mask token. Write [MASK] for it.")
        self._between = [ids[start + 1 : stop] for start, stop in pairwise([-1, *masks, len(ids)])]
        self._patterns = {gap.pattern: Pattern(gap.pattern, model.speller) for gap in gaps}

    def fill(self, top: int) -> list[list[Guess]]:
        """Each gap's candidates, given the best of all the others."""
        filling = self._best_jointly()
        ranked: list[list[Guess]] = [[] for _ in self._gaps]
        settled = 0  # gaps in a row that have seen the others as they now stand
        for at in islice(cycle(range(len(ranked))), _ROUNDS * len(ranked)):
            (ranked[at],) = self._candidates(at, [filling], top)
            best = ranked[at][0].ids if ranked[at] else filling[at]
            settled = settled + 1 if best == filling[at] else 1
            filling = _with(filling, at, best)
            if settled == len(ranked):
                break
        return ranked

    def _best_jointly(self) -> _Filling:
        """A beam search from the left, in which the gaps to come are masks."""
        beam: list[tuple[float, _Filling]] = [(0.0, ((self._model.mask,),) * len(self._gaps))]
        for at in range(len(self._gaps)) if len(self._gaps) > 1 else ():
            found = self._candidates(at, [filling for _, filling in beam], _JOINT_FILLINGS)
            longer = [
                (log_p + guess.log_p, _with(filling, at, guess.ids))
                for (log_p, filling), guesses in zip(beam, found, strict=True)
                for guess in guesses
            ]
            beam = nlargest(_JOINT_FILLINGS, longer) or beam
        return beam[0][1]

    def _candidates(self, at: int, fillings: Sequence[_Filling], top: int) -> list[list[Guess]]:
        gap = self._gaps[at]
        if gap.most_words > 1:
            return [self._phrases(at, filling, top) for filling in fillings]
        slots = [self._slot(at, filling) for filling in fillings]
        return self._words(slots, gap, top)

    def _words(self, slots: Sequence[Slot], gap: TypedGap, top: int) -> list[list[Guess]]:
        pattern, lexicon = self._patterns[gap.pattern], self._model.lexicon
        searches = [Search(slot, top, pattern) for slot in slots]
        if not gap.is_broken_word:
            run_searches(self._model, searches)
            return [search.found for search in searches]

        known = list(islice(filter(pattern.fits, lexicon.known_words), _KNOWN_WORDS))
        letters = _letter_model(lexicon)
        spellings = letters.likeliest(gap.pattern) if letters else []
        unseen = [word for word in spellings if pattern.fits(word) and not lexicon.count(word)][
            :top
        ]
        listed = [self._weighed(slot, known + unseen) for slot in slots]
        # The model's own search is slow, and finds few new forms that the letters' has missed.
        if len(known) == _KNOWN_WORDS or not letters:
            for search, guesses in zip(searches, listed, strict=True):
                for guess in guesses:
                    search.add(guess)
            run_searches(self._model, searches)
        return [
            _ranked(lexicon, {guess.text: guess for guess in (*search.found, *guesses)})
            for search, guesses in zip(searches, listed, strict=True)
        ]

    def _weighed(self, slot: Slot, words: Sequence[str]) -> list[Guess]:
        spelled = {word: tuple(slot.speller.pieces(word)) for word in words}
        spelled = {word: ids for word, ids in spelled.items() if slot.speller.writes(word, ids)}
        log_probs = word_log_probs(self._model, [(slot, ids) for ids in spelled.values()])
        return list(map(Guess, log_probs, spelled, spelled.values()))

    def _phrases(self, at: int, filling: _Filling, top: int) -> list[Guess]:
        """Every number of words is as likely as any other. They are filled from the left."""
        gap = self._gaps[at]
        best: list[Guess] = []
        for length in range(1, gap.most_words + 1):
            begun = [Guess(-math.log(gap.most_words), "", ())]
            bar = best[-1].log_p if len(best) == top else -math.inf
            for to_come in reversed(range(length)):
                searches = [
                    Search(
                        self._slot(at, filling, start.ids, to_come),
                        top,
                        self._patterns[gap.pattern],
                        floor=bar - start.log_p,
                    )
                    for start in begun
                ]
                run_searches(self._model, searches)
                longer = (
                    Guess(start.log_p + log_p, f"{start.text} {text}".strip(), start.ids + ids)
                    for start, search in zip(begun, searches, strict=True)
                    for log_p, text, ids in search.found
                )
                begun = nlargest(top, longer)
            best = nlargest(top, [*best, *begun])
        return best

    def _slot(
        self, at: int, filling: _Filling, begun: Sequence[int] = (), to_come: int = 0
    ) -> Slot:
        """For the word of gap `at` that follows the ids `begun`, with `to_come` words after it."""
        model = self._model
        filled = [[*ids, *gap] for ids, gap in zip(self._between, [*filling, ()], strict=True)]
        before = [*chain(*filled[:at]), *self._between[at], *begun]
        ids = [*before, *[model.mask] * to_come, *chain(*filled[at + 1 :])]
        window = SPELLING_WINDOW if self._gaps[at].is_broken_word else WINDOW
        return Slot.around(model, ids, len(before), len(before), min(model.context, window))


def _with(filling: _Filling, at: int, ids: tuple[int, ...]) -> _Filling:
    return (*filling[:at], ids, *filling[at + 1 :])
