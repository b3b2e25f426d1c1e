"""Fits the weights of Restore and Scan, so that the true readings are as likely as can be.

The cases are from the validation works of `latin`. Half are judged with a large library and half
with the run's training text, since one set of weights serves any library.
"""

import random
from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np
import torch
from numpy.typing import NDArray

from benchmarks.workbench_cases import (
    Case,
    Words,
    broken_words,
    letters_of,
    lost_words,
    passages,
    validation_works,
    with_slips,
    words_of,
)
from tx_tui.corpora.spec import no_progress
from tx_tui.engine.probes.adapters.base import MaskedLM, ids_of
from tx_tui.engine.probes.masks import doubts, scan
from tx_tui.engine.probes.masks.candidates import Place, candidates
from tx_tui.engine.probes.masks.doubts import Study
from tx_tui.engine.probes.masks.evidence import Evidence
from tx_tui.engine.probes.masks.gaps import TypedText
from tx_tui.engine.probes.masks.pattern import Pattern
from tx_tui.engine.probes.masks.slots import SPELLING_WINDOW, WINDOW, Slot, word_log_probs
from tx_tui.engine.probes.masks.work import Work
from tx_tui.engine.runs.store.collection import find_run
from tx_tui.engine.training.weights import load_model

_CANDIDATES = 20
_DECAY = 1e-2  # keeps a weight near 0 if its clue hardly ever occurs
_NEW_WORDS, _OTHER_WORDS = 60, 20  # slips in a passage: one in fifty words

Choice = tuple[NDArray[np.float64], int]  # the clues of each option, and which is right


def best_weights(choices: Sequence[Choice]) -> NDArray[np.float64]:
    """Of a conditional logit model."""
    pad = torch.nn.utils.rnn.pad_sequence
    clues = pad([torch.from_numpy(rows) for rows, _ in choices], True)
    absent = pad([torch.zeros(len(rows)) for rows, _ in choices], True, -torch.inf)
    truths = torch.tensor([truth for _, truth in choices])
    weights = torch.zeros(clues.shape[2], dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=500, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        total = torch.nn.functional.cross_entropy(clues @ weights + absent, truths, reduction="sum")
        (total := total + _DECAY * weights.square().sum()).backward()
        return total

    optimizer.step(loss)
    return weights.detach().numpy().round(2)


def gap_choice(model: MaskedLM, evidence: Evidence, case: Case) -> Iterator[Choice]:
    """Nothing, if the true word is no candidate."""
    typed = TypedText(model, case.text)
    ids, (gap,) = ids_of(typed.words), typed.gaps
    at, window = ids.index(model.mask), SPELLING_WINDOW if case.cut else WINDOW
    slot = Slot.around(model, ids, at, at + 1, min(model.context, window))
    place = Place(slot, evidence.keys(case.before), evidence.keys(case.after))
    pattern = Pattern(gap.pattern, model.speller)
    (found,) = candidates(model, evidence, [place], pattern, bool(case.cut), _CANDIDATES)
    keys = [evidence.key(guess.text) for guess in found.guesses]
    if (truth := evidence.key(case.truth)) in keys:
        yield found.clues, keys.index(truth)


def slip_choices(
    model: MaskedLM, evidence: Evidence, words: Words, draw: random.Random
) -> Iterator[Choice]:
    """The first option is to keep the word. A habit is no option, as Scan lists it apart."""

    def is_word(word: str) -> bool:
        return evidence.count(evidence.key(word)) > 0

    changed, _ = with_slips(words, draw, lambda slip: not is_word(slip), _NEW_WORDS)
    changed, _ = with_slips(changed, draw, is_word, _OTHER_WORDS)
    text = " ".join(changed)
    starts = np.cumsum([0, *(len(word) + 1 for word in changed)])
    study = Study(Work(text, [(0, "")]), evidence)
    for reading in scan.readings_of(model, study, 0, len(text)):
        doubt, pieces = reading.doubt, reading.slot.speller.pieces
        at = int(starts.searchsorted(doubt.span[0], "right")) - 1
        truth = evidence.key(letters_of(words[at])) if words[at] != changed[at] else doubt.key
        options, habit = [doubt.key, *doubt.rivals], study.habit(doubt.key, doubt.rivals[0])
        if truth in options and not (habit and habit.uses > 1):
            spelled = [pieces(model.lexicon.normalize(each)) for each in reading.suggestions]
            asked = [(reading.slot, ids) for ids in (reading.word.ids, *spelled)]
            own, *others = word_log_probs(model, asked)
            clues = np.vstack([np.zeros(doubt.clues.shape[1]), doubt.clues])
            clues[1:, 0] = np.array(others) - own
            yield clues, options.index(truth)


def gather(run: str, library: str, lost: int, broken: int, samples: int) -> dict[str, list[Choice]]:
    stored = load_model(find_run(run), None, None)
    answerer, model = stored.task.answerer(stored.model), stored.task.adapter(stored.model)
    context = answerer.context(None, no_progress)
    both = [Evidence.of(model.lexicon, source, context, "") for source in (library, "")]
    words = [word for work in validation_works() for word in words_of(work)]
    draw = random.Random(0)
    doubts.LEAST_LOG_ODDS = -7.0  # so that the fit sees what the present weights would pass over

    def of_gaps(cases: Sequence[Case]) -> list[Choice]:
        pairs = zip(cycle(both), cases)
        return [each for pair in pairs for each in gap_choice(model, *pair)]

    with answerer.inference():
        scanned = zip(cycle(both), passages(words, samples))
        return {
            "scan.WEIGHTS": [each for pair in scanned for each in slip_choices(model, *pair, draw)],
            "candidates.BROKEN_WORD": of_gaps(broken_words(words, broken)),
            "candidates.LOST_WORD": of_gaps(lost_words(words, lost)),
        }


def fit(run: str, library: str, lost: int, broken: int, samples: int) -> None:
    found = gather(run, library, lost, broken, samples)
    no_model = np.arange(len(scan.WEIGHTS.vector)) > 0
    found["doubts.LIBRARY_ALONE"] = [(rows * no_model, at) for rows, at in found["scan.WEIGHTS"]]
    for name, choices in found.items():
        if choices:
            print(f"{name}, from {len(choices):,} choices:", *best_weights(choices))
