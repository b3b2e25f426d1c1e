"""Broken words and lost ones: which words fit the letters that are left, and the text around."""

import math
from collections.abc import Sequence
from heapq import nlargest
from itertools import chain, cycle, islice, pairwise

import numpy as np

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.records import GAP
from tx_tui.corpora.tokenization.words import normalize
from tx_tui.engine.probes.adapters.base import Context, MaskedLM, ids_of
from tx_tui.engine.probes.limits import check_count, check_text
from tx_tui.engine.probes.masks.candidates import Place, candidates, weights_for, with_clues
from tx_tui.engine.probes.masks.evidence import Evidence
from tx_tui.engine.probes.masks.gaps import TypedGap, TypedText
from tx_tui.engine.probes.masks.pattern import Pattern
from tx_tui.engine.probes.masks.search import Guess, Search, check_spells, run_searches
from tx_tui.engine.probes.masks.slots import SPELLING_WINDOW, WINDOW, Slot
from tx_tui.engine.runs.queries.masks import Gap, Restore, Restored

MAX_RESTORATIONS = 100
LEAST_SHARE = 0.001  # but the first candidate is always shown

_LEAST_WEIGHED = 20  # so that a share depends little on how many candidates are asked for
_JOINT_FILLINGS = 3
_ROUNDS = 2

_NOTHING = Guess(0.0, "", ())

_Filling = tuple[Guess, ...]  # what stands in each gap


@MaskedLM.answers(Restore)
def restore_gaps(model: MaskedLM, query: Restore, context: Context) -> Restored:
    check_text(query.text)
    text, top = normalize(query.text, lowercase=False), query.top  # with its editor's marks
    check_count("The number of candidates", top, MAX_RESTORATIONS)
    check_spells(model)
    if not text:
        if query.library:  # a wrong one is refused before the first text
            Evidence.of(model.lexicon, query.library, context, "")
        return Restored([], "", [])
    typed = TypedText(model, text)
    studied = " ".join(GAP if word.ids == [model.mask] else word.text for word in typed.words)
    evidence = Evidence.of(model.lexicon, query.library, context, studied)
    ranked = _Text(model, evidence, typed, studied).fill(max(top, _LEAST_WEIGHED))
    found = [_answer(evidence, typed, at, guesses, top) for at, guesses in enumerate(ranked)]
    names = (evidence.library.name, evidence.library.left_out) if evidence.library else ("", [])
    doubtful = (
        word
        for word in typed.words
        if not (model.lexicon.can_spell(word) and evidence.count(evidence.key(word.text)))
    )
    return Restored(found, typed.after, model.lexicon.unknown(doubtful), studied, *names)


def _answer(
    evidence: Evidence, typed: TypedText, at: int, guesses: Sequence[Guess], top: int
) -> Gap:
    """Makes the answer for one gap.

    For a broken word, `p` is the share among the words that fit.
    """
    log_probs = np.array([guess.log_p for guess in guesses])
    if typed.gaps[at].is_broken_word and guesses:
        log_probs -= np.logaddexp.reduce(log_probs)
    chances = np.exp(log_probs[:top]).tolist()
    chances = chances[:1] + [p for p in chances[1:] if p >= LEAST_SHARE]
    words = [guess.text for guess in guesses[: len(chances)]]
    counts = [
        evidence.count(evidence.key(word)) if evidence.library and " " not in word else None
        for word in words
    ]
    return typed.answer(at, words, chances, counts)


class _Text:
    """A text with one mask for each gap."""

    def __init__(self, model: MaskedLM, evidence: Evidence, typed: TypedText, studied: str) -> None:
        """`studied` has the same words as `typed`, with `GAP` for each mask."""
        self._model, self._evidence, self._gaps = model, evidence, typed.gaps
        ids = ids_of(typed.words)
        masks = [at for at, id in enumerate(ids) if id == model.mask]
        if not len(masks) == len(self._gaps) == studied.count(GAP):
            raise UserError("The text has this model's own mask token. Write [MASK] for it.")
        self._between = [ids[start + 1 : stop] for start, stop in pairwise([-1, *masks, len(ids)])]
        self._keys_between = list(map(evidence.keys, studied.split(GAP)))
        self._patterns = {gap.pattern: Pattern(gap.pattern, model.speller) for gap in self._gaps}

    def fill(self, top: int) -> list[list[Guess]]:
        """Each gap's candidates, given the best of all the others."""
        filling = self._best_jointly()
        ranked: list[list[Guess]] = [[] for _ in self._gaps]
        settled = 0  # gaps in a row that have seen the others as they now stand
        for at in islice(cycle(range(len(ranked))), _ROUNDS * len(ranked)):
            (ranked[at],) = self._candidates(at, [filling], top)
            best = ranked[at][0] if ranked[at] else filling[at]
            settled = settled + 1 if best.ids == filling[at].ids else 1
            filling = _with(filling, at, best)
            if settled == len(ranked):
                break
        return ranked

    def _best_jointly(self) -> _Filling:
        """A beam search from the left, in which the gaps to come are masks."""
        unfilled = Guess(0.0, GAP, (self._model.mask,))
        beam: list[tuple[float, _Filling]] = [(0.0, (unfilled,) * len(self._gaps))]
        for at in range(len(self._gaps)) if len(self._gaps) > 1 else ():
            found = self._candidates(at, [filling for _, filling in beam], _JOINT_FILLINGS)
            longer = [
                (log_p + guess.log_p, _with(filling, at, guess))
                for (log_p, filling), guesses in zip(beam, found, strict=True)
                for guess in guesses
            ]
            beam = nlargest(_JOINT_FILLINGS, longer) or beam
        return beam[0][1]

    def _candidates(self, at: int, fillings: Sequence[_Filling], top: int) -> list[list[Guess]]:
        gap = self._gaps[at]
        if gap.most_words > 1:
            return [self._phrases(at, filling, top) for filling in fillings]
        return self._words([self._place(at, filling) for filling in fillings], gap, top)

    def _words(self, places: Sequence[Place], gap: TypedGap, top: int) -> list[list[Guess]]:
        pattern, is_broken = self._patterns[gap.pattern], gap.is_broken_word
        found = candidates(self._model, self._evidence, places, pattern, is_broken, top)
        return [each.ranked(weights_for(self._evidence, is_broken)) for each in found]

    def _phrases(self, at: int, filling: _Filling, top: int) -> list[Guess]:
        """Guesses phrases for a gap, from the left, with every number of words equally likely.

        The library proposes only single words, and just weighs the words of longer phrases.
        """
        gap, weights = self._gaps[at], weights_for(self._evidence, False)
        pattern, prior = self._patterns[gap.pattern], -math.log(gap.most_words)
        (single,) = self._words([self._place(at, filling)], gap, top)
        best = [guess._replace(log_p=guess.log_p + prior) for guess in single[:top]]
        for length in range(2, gap.most_words + 1):
            begun = [_NOTHING._replace(log_p=prior)]
            bar = best[-1].log_p if len(best) == top else -math.inf
            for to_come in reversed(range(length)):
                places = [self._place(at, filling, start, to_come) for start in begun]
                searches = [
                    Search(place.slot, top, pattern, floor=bar - start.log_p)
                    for start, place in zip(begun, places, strict=True)
                ]
                run_searches(self._model, searches)
                longer = (
                    Guess(start.log_p + log_p, f"{start.text} {text}".strip(), start.ids + ids)
                    for start, place, search in zip(begun, places, searches, strict=True)
                    for log_p, text, ids in with_clues(self._evidence, place, search.found).ranked(
                        weights
                    )
                )
                begun = nlargest(top, longer)
            best = nlargest(top, [*best, *begun])
        return best

    def _place(
        self, at: int, filling: _Filling, begun: Guess = _NOTHING, to_come: int = 0
    ) -> Place:
        """Returns the place in gap `at` after the words `begun`, and before `to_come` more."""
        model, keys_of, gaps = self._model, self._evidence.keys, [*filling, _NOTHING]
        filled = [[*ids, *gap.ids] for ids, gap in zip(self._between, gaps, strict=True)]
        before = [*chain(*filled[:at]), *self._between[at], *begun.ids]
        ids = [*before, *[model.mask] * to_come, *chain(*filled[at + 1 :])]
        window = SPELLING_WINDOW if self._gaps[at].is_broken_word else WINDOW
        keys = [own + keys_of(gap.text) for own, gap in zip(self._keys_between, gaps, strict=True)]
        return Place(
            Slot.around(model, ids, len(before), len(before), min(model.context, window)),
            [*chain(*keys[:at]), *self._keys_between[at], *keys_of(begun.text)],
            [*[""] * to_come, *chain(*keys[at + 1 :])],
        )


def _with(filling: _Filling, at: int, guess: Guess) -> _Filling:
    return (*filling[:at], guess, *filling[at + 1 :])
