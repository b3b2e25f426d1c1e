"""Suspect readings: words for which a near spelling suits the text and the library much better."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.records import GAP
from tx_tui.corpora.spec import DataSpec
from tx_tui.corpora.tokenization.tokenizer import Word
from tx_tui.engine.probes.adapters.base import Context, MaskedLM
from tx_tui.engine.probes.adapters.lexicon import Lexicon
from tx_tui.engine.probes.adapters.spelling import Draft
from tx_tui.engine.probes.library.flags import (
    WEAK_FLAGS,
    ScanEntries,
    entries,
    strength,
    worth_keeping,
)
from tx_tui.engine.probes.library.verdicts import Verdicts
from tx_tui.engine.probes.library.words import shared_ends, words_of
from tx_tui.engine.probes.masks.doubts import Doubt, ScanWeights, Study
from tx_tui.engine.probes.masks.evidence import UNWRITTEN_LOG_P, Evidence, Weights
from tx_tui.engine.probes.masks.fill import word_slots
from tx_tui.engine.probes.masks.search import check_spells
from tx_tui.engine.probes.masks.slots import SPELLING_WINDOW, Slot, next_choices, word_log_probs
from tx_tui.engine.probes.masks.work import Work
from tx_tui.engine.runs.queries import Flag, FlaggedPassage, Scan, Scanned

# Fitted on validation works by `python -m benchmarks.workbench RUN --fit`.
WEIGHTS = ScanWeights(Weights(0.04, 0.36, 0.15, -0.88, 2.13, 0.46, 0.28), -6.35, -0.44, 0.06)
MODEL_ALONE = ScanWeights(Weights(model=1.0), slip=-5.0)
LEAST_ODDS = 0.01

_PASSAGE_CHARACTERS = 2400
_CONTEXT_CHARACTERS = 35  # on either side of a flagged word
_SHOWN_CHARACTERS = 900
_MOST_NATS = 700.0  # a float holds no greater odds

# The scan that a viewer is in the middle of, with the share of it that can't be spelt.
_begun: dict[tuple[Lexicon, str, str], tuple[Study, float]] = {}


@dataclass
class DoubtedWord:
    """A doubted word as the model reads it."""

    doubt: Doubt
    word: Word
    slot: Slot
    suggestions: list[str]
    """The doubt's rivals, in the case and spelling of the work."""


def scan_work(
    model: MaskedLM, spec: DataSpec, library: str, top: int, context: Context
) -> ScanEntries:
    """Scans a whole work, and returns its most suspect readings first."""
    if top < 1:
        raise UserError(f"The number of flags can't be {top:,}. Choose 1 or more.")
    check_spells(model)
    study = study_of(model, Work.read(spec, context.progress), library, context)
    flags: list[FlaggedPassage] = []
    done, verdicts = 0, Verdicts(study.work.source)
    while done < len(study.work.text):
        context.progress("Scanning", done, len(study.work.text))
        scanned = scan_passage(model, study, done, verdicts)
        # Several weak flags may become one habit.
        flags = worth_keeping([*flags, *scanned.flags], max(WEAK_FLAGS, 4 * top), verdicts)
        done = scanned.done
    listed = entries(flags, verdicts)
    found = ScanEntries(listed[:top])
    found.unlisted, found.unspelt = listed[top:], _unspelt(model, study.work.text)
    return found


def _unspelt(model: MaskedLM, text: str) -> float:
    return model.unspelt(" ".join(text.replace(GAP, " ").split()))


@MaskedLM.answers(Scan)
def scan_source(model: MaskedLM, query: Scan, context: Context) -> Scanned:
    """Scans one passage, for a viewer that asks for one after another and may lose interest."""
    check_spells(model)
    if not query.source:
        return Scanned([], 0, 0)
    key = model.lexicon, query.source, query.library
    if not query.start or key not in _begun:  # the file may have been corrected since
        _begun.clear()
        work = Work.read(DataSpec(source=query.source), context.progress)
        _begun[key] = study_of(model, work, query.library, context), _unspelt(model, work.text)
    study, unspelt = _begun[key]
    scanned = scan_passage(model, study, query.start, Verdicts(study.work.source))
    return replace(scanned, unspelt=unspelt)


def study_of(model: MaskedLM, work: Work, library: str, context: Context) -> Study:
    return Study(work, Evidence.of(model.lexicon, library, context, work.text))


def readings_of(model: MaskedLM, study: Study, start: int, stop: int) -> list[DoubtedWord]:
    doubts = {doubt.span: doubt for doubt in study.doubts(start, stop)}
    readings = []
    for words, spans in study.work.stretches(model, start, stop):
        slots = word_slots(model, words, SPELLING_WINDOW)
        for word, span, slot in zip(words, spans, slots, strict=True):
            if doubt := doubts.get(span):
                written = study.work.text[slice(*span)]
                suggestions = [
                    _in_spelling_of(written, doubt.key, rival, study.spelling(rival))
                    for rival in doubt.rivals
                ]
                readings.append(DoubtedWord(doubt, word, slot, suggestions))
    return readings


def scan_passage(model: MaskedLM, study: Study, start: int, verdicts: Verdicts) -> Scanned:
    work, library = study.work, study.evidence.library
    stop, weights = (
        work.break_after(start + _PASSAGE_CHARACTERS),
        WEIGHTS if library else MODEL_ALONE,
    )
    readings = readings_of(model, study, start, stop)
    written = word_log_probs(model, [(each.slot, each.word.ids) for each in readings])
    # A rival's log odds can only fall from these, as the model spells it.
    ceilings = [
        (each.doubt.clues @ weights.vector - weights.words.model * log_p).tolist()
        for each, log_p in zip(readings, written, strict=True)
    ]
    best = _best_rivals(model, readings, ceilings, weights.words.model)
    flags = [
        _flag(study, readings[number], written[number], rival, log_odds)
        for number, (log_odds, rival) in sorted(best.items())
    ]
    flagged, accepted = (
        {each.offset for each in flags},
        _accepted(model, work, start, stop, verdicts),
    )
    flags += (each for each in accepted if each.offset not in flagged)
    names = (library.name, library.left_out) if library else ("", [])
    return Scanned(flags, stop, len(work.text), work.source, *names)


def _accepted(
    model: MaskedLM, work: Work, start: int, stop: int, verdicts: Verdicts
) -> Iterator[FlaggedPassage]:
    """Yields the editor's accepted readings, which this model and library may not suggest."""
    if not any(map(verdicts.was_accepted, words_of(work.text[start:stop]))):
        return
    for words, spans in work.stretches(model, start, stop):
        slots = word_slots(model, words, SPELLING_WINDOW)
        for word, span, slot in zip(words, spans, slots, strict=True):
            if start <= span[0] < stop and verdicts.was_accepted(work.text[slice(*span)]):
                (log_p,) = word_log_probs(model, [(slot, word.ids)])
                passage = verdicts.applied(_passage(work, span, log_p, "", 0.0))
                if passage.flag.verdict == "accepted" and verdicts.stands_alone(passage):
                    yield passage


def _best_rivals(
    model: MaskedLM, readings: Sequence[DoubtedWord], log_odds: list[list[float]], weight: float
) -> dict[int, tuple[float, int]]:
    """Returns the log odds and the number of each reading's best rival, if it has a likely one.

    All are spelt side by side, and each is given up once it has fallen below the best.
    """
    steps = {}
    for number, reading in enumerate(readings):
        speller = reading.slot.speller
        for rival, word in enumerate(map(model.lexicon.normalize, reading.suggestions)):
            is_written = speller.writes(word, ids := speller.pieces(word))
            steps[number, rival] = speller.steps(ids) if is_written else []
            log_odds[number][rival] += 0 if is_written else weight * UNWRITTEN_LOG_P
    best: dict[int, tuple[float, int]] = {}

    def can_win(number: int, rival: int) -> bool:
        return log_odds[number][rival] > (best[number][0] if number in best else floor)

    floor = math.log(LEAST_ODDS)
    while steps:
        for (number, rival), left in steps.items():
            if not left and can_win(number, rival):
                best[number] = log_odds[number][rival], rival
        steps = {key: left for key, left in steps.items() if left and can_win(*key)}
        asked: defaultdict[tuple[int, Draft], list[int]] = defaultdict(list)
        for (number, rival), ((draft, _), *_) in steps.items():
            asked[number, draft].append(rival)
        drafts = [(readings[number].slot, draft) for number, draft in asked]
        for (number, draft), log_probs in zip(asked, next_choices(model, drafts), strict=True):
            for rival in asked[number, draft]:
                _, choice = steps[number, rival].pop(0)
                log_odds[number][rival] += weight * float(log_probs[choice])
    return best


def _in_spelling_of(written: str, key: str, rival: str, usual: str) -> str:
    """Returns the `usual` spelling of `rival`, with the letters it shares with `key` as `written`.

    Letters beside the change are not copied, as a v may have become a vowel: `foverit`, `fuerit`.
    """
    spelled = usual if len(usual) == len(rival) else rival
    if len(written) == len(key):
        start, end = shared_ends(key, rival)
        start, end = start - (start > 1), max(0, end - 1)
        spelled = written[:start] + spelled[start : len(rival) - end] + written[len(key) - end :]
    if not written[0].isupper():
        return spelled
    return spelled.upper() if written.isupper() and len(written) > 1 else spelled.capitalize()


def _flag(
    study: Study, reading: DoubtedWord, log_p: float, rival: int, log_odds: float
) -> FlaggedPassage:
    doubt, odds = reading.doubt, math.exp(min(log_odds, _MOST_NATS))
    passage = _passage(study.work, doubt.span, log_p, reading.suggestions[rival], odds)
    return replace(passage, habit=study.habit(doubt.key, doubt.rivals[rival]))


def _passage(
    work: Work, span: tuple[int, int], log_p: float, suggestion: str, odds: float
) -> FlaggedPassage:
    start, stop = span
    word = work.text[start:stop]
    flag = Flag(
        where=work.where(start),
        word=word,
        context=work.shown(start, stop).join(work.around(start, stop, _CONTEXT_CHARACTERS)),
        bits=-log_p / math.log(2),
        suggestion=suggestion,
        odds=odds,
        strength=strength(odds),
    )
    return FlaggedPassage(flag, *work.around(start, stop, _SHOWN_CHARACTERS), start)
