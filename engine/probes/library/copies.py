"""Where a library has the text under study itself, in this or another edition.

Titles differ between editions, so the words decide. A trigram that is rare in the library points
to a place, and that place is a copy if most of the words around it agree too.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tx_tui.engine.probes.library.index import BREAK, Ids, Index, trigrams_at

_MOST_EDITIONS = 8  # a trigram that occurs more often is a common phrase
_REACH = 7  # words on either side of the trigram's middle
_AGREEING, _LEAST_AGREEING = 9, 5  # of those fifteen words; of a shorter text, all must agree
_MOST_LOST = 12  # further words that the gaps on one side may stand for
_LEAST_EXCERPT = 12  # words: a shorter text may well be a quotation or a formula


class Copies(NamedTuple):
    positions: NDArray[np.bool_]
    """For each word of the library, whether it is part of a copy."""
    works: list[str]
    """The works that are left out whole."""


class _Side(NamedTuple):
    """For each shared trigram, the counts of the words on one side of its middle."""

    known: NDArray[np.int64]
    agreeing: NDArray[np.int64]
    shifts: NDArray[np.int64]
    """How many more words the library has there, as a gap may stand for several."""


def find_copies(index: Index, studied: Ids) -> Copies:
    """Finds the library's copies of the `studied` text, in which `BREAK` stands for a gap."""
    padded = np.pad(studied, _REACH)
    own, theirs = _shared_trigrams(index, padded)
    before, after = (_agreement(index, padded, own, theirs, direction) for direction in (-1, 1))
    known, agreeing = 1 + before.known + after.known, 1 + before.agreeing + after.agreeing
    is_copy = agreeing >= known.clip(_LEAST_AGREEING, _AGREEING)
    own, theirs = own[is_copy], theirs[is_copy]

    copied, at = np.zeros(len(index.text), bool), own - _REACH
    for direction, side, remaining in (-1, before, at), (1, after, len(studied) - 1 - at):
        reach = remaining.clip(max=_REACH) + side.shifts[is_copy]
        for step in range(reach.max(initial=0) + 1):
            copied.put(theirs[reach >= step] + direction * step, True, mode="clip")
    works = _whole_works(index, own, theirs, int(np.count_nonzero(studied)))
    if works:
        copied |= np.repeat(np.isin(index.passage_works, works), _passage_sizes(index))
    return Copies(copied, [index.works[work] for work in works])


def _agreement(
    index: Index, padded: Ids, own: NDArray[np.int64], theirs: NDArray[np.int64], direction: int
) -> _Side:
    """Counts the words that agree. Beyond a gap, the library's text is taken up where most do."""
    steps = direction * np.arange(1, _REACH + 1)
    known, agreeing, shifts = np.zeros((3, len(own)), np.int64)
    has_gap = np.zeros(len(own), bool)
    for number, step in enumerate(steps):
        words = padded[own + step]
        has_gap |= (words != BREAK) & (known < number)
        known += words != BREAK
        agreeing += (words != BREAK) & (words == index.text.take(theirs + step, mode="clip"))

    rows, further = np.flatnonzero(has_gap & (agreeing < known)), np.arange(_MOST_LOST + 1)
    best = np.tile(np.where(further, -_REACH, 0), (len(rows), 1))  # for each shift
    for step in steps:
        words = padded[own[rows] + step, None]
        others = index.text.take(theirs[rows, None] + step + direction * further, mode="clip")
        best = np.where(words == BREAK, np.maximum.accumulate(best, 1), best + (words == others))
    agreeing[rows], shifts[rows] = best.max(axis=1), best.argmax(axis=1)
    return _Side(known, agreeing, shifts)


def _passage_sizes(index: Index) -> NDArray[np.int64]:
    return np.diff(index.passage_starts, append=len(index.text))


def _shared_trigrams(index: Index, studied: Ids) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Finds the trigrams that both have. Returns their middle words' positions in each."""
    grams, running = index.text_trigrams
    is_word = studied != BREAK
    starts = np.flatnonzero(is_word[:-2] & is_word[1:-1] & is_word[2:])
    wanted = trigrams_at(studied, starts, index.trigrams.base)
    low, high = running[grams.searchsorted(wanted)], running[grams.searchsorted(wanted + 1)]
    times = np.where(high - low > _MOST_EDITIONS, 0, high - low)
    rows = np.repeat(low - (times.cumsum() - times), times) + np.arange(times.sum())
    return np.repeat(starts, times) + 1, index.positions[rows].astype(np.int64) + 1


def _whole_works(
    index: Index, own: NDArray[np.int64], theirs: NDArray[np.int64], length: int
) -> list[int]:
    """Finds the works from which the studied text is taken, and those that it holds.

    A "work" that is most of the library is a collection in one file, and loses only its copies.
    """
    owners = index.passage_works[index.passages_at(theirs)]
    sizes = np.bincount(index.passage_works + 1, _passage_sizes(index))[1:]
    works = []
    for work in np.unique(owners[owners >= 0]).tolist():
        shared = len(np.unique(own[owners == work, None] + np.arange(-1, 2)))
        is_collection = 2 * sizes[work] > len(index.text)
        if shared >= max(_LEAST_EXCERPT, min(length, sizes[work]) / 2) and not is_collection:
            works.append(work)
    return works
