"""The words for one gap: proposed by the model, the library and the letters, and weighed by all."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tx_tui.engine.probes.adapters.base import MaskedLM
from tx_tui.engine.probes.library.index import Ids
from tx_tui.engine.probes.masks.evidence import UNWRITTEN_LOG_P, Evidence, Weights
from tx_tui.engine.probes.masks.pattern import Pattern, expression
from tx_tui.engine.probes.masks.search import Guess, Search, run_searches
from tx_tui.engine.probes.masks.slots import Slot, word_log_probs

# Fitted on validation works by `python -m benchmarks.workbench RUN --fit`.
BROKEN_WORD = Weights(0.08, 0.57, 0.21, -0.02, 4.75, 0.72, 0.14, 0.32, 0.19, -0.23)
LOST_WORD = Weights(0.39, 0.53, -0.2, 1.41, -0.01, 0.11, -0.06, 0.18, 0.13, -0.09)
MODEL_ALONE = Weights(model=1.0)

_PROPOSED = 30  # by the library, however unlikely the model finds their first piece


class Place(NamedTuple):
    slot: Slot
    before: Sequence[str]
    """The library's keys of the words before the slot. A lost word's key is empty."""
    after: Sequence[str]


class Candidates(NamedTuple):
    guesses: list[Guess]
    """The words, with the model's own log probabilities."""
    clues: NDArray[np.float64]

    def ranked(self, weights: Weights) -> list[Guess]:
        """Ranks the words by all their clues.

        Together they keep the probability that the model gave.
        """
        if not self.guesses:
            return []
        log_weights = self.clues @ weights
        log_weights += np.logaddexp.reduce(self.clues[:, 0]) - np.logaddexp.reduce(log_weights)
        pairs = zip(self.guesses, log_weights.tolist(), strict=True)
        return sorted((guess._replace(log_p=log_p) for guess, log_p in pairs), reverse=True)


def weights_for(evidence: Evidence, is_broken: bool) -> Weights:
    return MODEL_ALONE if not evidence.library else BROKEN_WORD if is_broken else LOST_WORD


def candidates(
    model: MaskedLM,
    evidence: Evidence,
    places: Sequence[Place],
    pattern: Pattern,
    is_broken: bool,
    top: int,
) -> list[Candidates]:
    """Finds each place's candidates. `is_broken` says that the pattern has letters or a length."""
    library, lexicon = evidence.library, model.lexicon
    known, spellings = [], []
    if is_broken:
        known = list(islice(filter(pattern.fits, lexicon.known_words), _PROPOSED))
        spellings = evidence.letters.likeliest(pattern.text.lower()) if evidence.letters else []
    unseen = _as_models(model, evidence, pattern, (k for k in spellings if not evidence.count(k)))
    fitting, listed = expression(pattern.text.lower()), []
    for place in places:
        around = _around(evidence, place)
        attested = library.likeliest(fitting, around, max(top, _PROPOSED)) if library else []
        words = [*_as_models(model, evidence, pattern, attested), *known, *unseen[:top]]
        listed.append(_weighed(model, evidence, place.slot, words))

    searches = [Search(place.slot, top, pattern) for place in places]
    # The model's own search is slow, and finds few new forms that the letters' has missed.
    if not (is_broken and library) or len(known) == _PROPOSED:
        for search, guesses in zip(searches, listed, strict=True):
            for guess in guesses:
                search.add(guess)
        run_searches(model, searches)
    return [
        with_clues(evidence, place, [*search.found, *guesses])
        for place, search, guesses in zip(places, searches, listed, strict=True)
    ]


def with_clues(evidence: Evidence, place: Place, guesses: Iterable[Guess]) -> Candidates:
    distinct = list({guess.text: guess for guess in guesses}.values())
    keys = [evidence.key(each.text) for each in distinct]
    clues = evidence.clues_between(place.before, place.after, keys)
    clues[:, 0] = [guess.log_p for guess in distinct]
    return Candidates(distinct, clues)


def _around(evidence: Evidence, place: Place) -> Ids:
    keys = ["", "", *place.before][-2:] + [*place.after, "", ""][:2]
    return evidence.library.ids_of_keys(keys) if evidence.library else np.zeros(4, np.int32)


def _as_models(
    model: MaskedLM, evidence: Evidence, pattern: Pattern, keys: Iterable[str]
) -> list[str]:
    """The library's words in the model's spelling, and in a case that fits."""
    words: list[str] = []
    for key in keys:
        usual = evidence.library.spelling(key) if evidence.library else key
        forms = map(model.lexicon.normalize, (usual, key, key.capitalize(), key.upper()))
        words += islice(filter(pattern.fits, forms), 1)
    return words


def _weighed(model: MaskedLM, evidence: Evidence, slot: Slot, words: Sequence[str]) -> list[Guess]:
    """Scores words with the model. One that it has no tokens for is kept only if it is attested."""
    spelled = {word: tuple(slot.speller.pieces(word)) for word in words}
    written = {word: ids for word, ids in spelled.items() if slot.speller.writes(word, ids)}
    log_probs = word_log_probs(model, [(slot, ids) for ids in written.values()])
    others = (
        word for word in spelled if word not in written and evidence.count(evidence.key(word))
    )
    return [
        *map(Guess, log_probs, written, written.values()),
        *(Guess(UNWRITTEN_LOG_P, word, spelled[word]) for word in others),
    ]
