"""Suspect readings: words for which a near spelling suits the text much better."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from heapq import nlargest

import regex

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.sources.reading import read
from tx_tui.corpora.spec import DataSpec, Progress
from tx_tui.corpora.tokenization.tokenizer import Word
from tx_tui.engine.probes.adapters.base import Context, MaskedLM
from tx_tui.engine.probes.adapters.lexicon import Lexicon
from tx_tui.engine.probes.adapters.spelling import Draft
from tx_tui.engine.probes.masks.fill import word_slots
from tx_tui.engine.probes.masks.search import check_spells
from tx_tui.engine.probes.masks.slots import SPELLING_WINDOW, Slot, next_choices, word_log_probs
from tx_tui.engine.probes.masks.work import Work
from tx_tui.engine.runs.queries.masks import Flag, FlaggedPassage, Scan, Scanned

UNSEEN_NATS = 4.0
"""What counts against a form that the training text lacks. See benchmarks/workbench.py."""

_PASSAGE_CHARACTERS = 1200
_CONTEXT_CHARACTERS = 35  # on either side of a flagged word
_SHOWN_CHARACTERS = 900
_WEIGHED = regex.compile(r"[\p{LC}\p{Lo}\p{M}]+")  # no number, mask or elided word
_MOST_NATS = 700.0  # a float holds no greater odds


@dataclass
class _Reading:
    """A word of the work that has near spellings."""

    word: Word
    span: tuple[int, int]
    slot: Slot
    rivals: dict[str, float]
    """Each one's log probability, as far as it has been spelt."""
    log_p: float = 0.0
    bar: float = 0.0
    """What a rival must beat: the written word, and then the best rival so far."""
    best: str = ""


def scan_work(model: MaskedLM, spec: DataSpec, top: int, progress: Progress) -> list[Flag]:
    """The most suspect readings first."""
    if top < 1:
        raise UserError(f"The number of flags can't be {top:,}. Choose 1 or more.")
    check_spells(model)
    work = Work.of(read(spec, "texts", progress))
    flags: list[Flag] = []
    done = 0
    while done < len(work.text):
        progress("Scanning", done, len(work.text))
        scanned = scan_passage(model, work, done)
        flags = nlargest(top, [*flags, *(each.flag for each in scanned.flags)], lambda f: f.odds)
        done = scanned.done
    return flags


@MaskedLM.answers(Scan)
def scan_source(model: MaskedLM, query: Scan, _: Context) -> Scanned:
    """One passage, for a viewer that asks for one after another and may lose interest."""
    source, start = query.source, query.start
    check_spells(model)
    if not source:
        return Scanned([], 0, 0)
    if not start:
        _work.cache_clear()  # the file may have been corrected since
    return scan_passage(model, _work(source), start)


@lru_cache(1)
def _work(source: str) -> Work:
    return Work.of(read(DataSpec(source=source), "texts"))


def scan_passage(model: MaskedLM, work: Work, start: int) -> Scanned:
    stop, lexicon = work.break_after(start + _PASSAGE_CHARACTERS), model.lexicon
    readings = [
        _Reading(word, span, slot, dict.fromkeys(near, 0.0))
        for words, spans in work.stretches(model, start, stop)
        for word, span, slot in zip(
            words, spans, word_slots(model, words, SPELLING_WINDOW), strict=True
        )
        if start <= span[0] < stop and _WEIGHED.fullmatch(word.text)
        if (near := lexicon.near_spellings(word.text))
    ]
    written = word_log_probs(model, [(each.slot, each.word.ids) for each in readings])
    for reading, log_p in zip(readings, written, strict=True):
        reading.log_p = log_p
        reading.bar = log_p - UNSEEN_NATS * (lexicon.count(reading.word.text) == 0)
    bars = [reading.bar for reading in readings]
    _find_best_rivals(model, readings)
    flags = [
        _flag(lexicon, work, reading, reading.bar - own)
        for reading, own in zip(readings, bars, strict=True)
        if reading.best
    ]
    return Scanned(flags, stop, len(work.text))


def _find_best_rivals(model: MaskedLM, readings: Sequence[_Reading]) -> None:
    """All are spelt side by side, and each is given up once it has fallen below the bar."""
    steps = {}
    for number, reading in enumerate(readings):
        speller = reading.slot.speller
        for rival in reading.rivals:
            if speller.writes(rival, ids := speller.pieces(rival)):
                steps[number, rival] = speller.steps(ids)
    while steps:
        asked: defaultdict[tuple[int, Draft], list[str]] = defaultdict(list)
        for (number, rival), ((draft, _), *_) in steps.items():
            asked[number, draft].append(rival)
        drafts = [(readings[number].slot, draft) for number, draft in asked]
        for (number, draft), log_probs in zip(asked, next_choices(model, drafts), strict=True):
            reading = readings[number]
            for rival in asked[number, draft]:
                _, choice = steps[number, rival].pop(0)
                reading.rivals[rival] += float(log_probs[choice])
                if not steps[number, rival] and reading.rivals[rival] > reading.bar:
                    reading.bar, reading.best = reading.rivals[rival], rival
        steps = {
            (number, rival): left
            for (number, rival), left in steps.items()
            if left and readings[number].rivals[rival] > readings[number].bar
        }


def _in_spelling_of(written: str, normal: str, rival: str) -> str:
    """`rival`, with the letters that it shares with `normal` as they are `written`.

    But not those beside the change, where a v may have become a vowel: `foverit`, `fuerit`.
    """
    from rapidfuzz.distance import Postfix, Prefix  # the light client does without it

    if len(written) != len(normal):
        return rival
    start = Prefix.similarity(normal, rival)
    end = max(0, Postfix.similarity(normal[start:], rival[start:]) - 1)
    start -= start > 1
    spelled = written[:start] + rival[start : len(rival) - end] + written[len(written) - end :]
    if written == normal or not written[0].isupper():
        return spelled
    return spelled.upper() if written.isupper() and len(written) > 1 else spelled.capitalize()


def _flag(lexicon: Lexicon, work: Work, reading: _Reading, log_odds: float) -> FlaggedPassage:
    start, stop = reading.span
    word = work.text[start:stop]
    flag = Flag(
        where=work.where(start),
        word=word,
        context=word.join(work.around(start, stop, _CONTEXT_CHARACTERS)),
        bits=-reading.log_p / math.log(2),
        suggestion=_in_spelling_of(word, lexicon.normalize(reading.word.text), reading.best),
        odds=math.exp(min(log_odds, _MOST_NATS)),
    )
    return FlaggedPassage(flag, *work.around(start, stop, _SHOWN_CHARACTERS))
