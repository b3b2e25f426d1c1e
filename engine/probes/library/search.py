"""A phrase's every occurrence, and the passages that resemble it."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from tx_tui.corpora.records import show_gaps
from tx_tui.corpora.supplements import bracketed, by_character, joined
from tx_tui.engine.probes.library.index import BREAK, Index
from tx_tui.engine.probes.library.library import Library
from tx_tui.engine.probes.library.words import WORD, bare
from tx_tui.engine.runs.queries import Parallel

_STEM, _ENDING = 4, 3  # a stem has at least so many letters, and an ending at most so many
_LEAST_STRIDE = 4
_MOST_SIMILAR, _SHORTLIST = 100, 300
_FADING = 0.3
_NEAR = 5  # words on either side
_SPACES = regex.compile(r"\s+")

Positions = NDArray[np.integer]


class Match(NamedTuple):
    positions: list[int]
    """The positions of the library's words that match the phrase's, in rising order."""
    exact: bool


class Matches(NamedTuple):
    total: int
    """The number of exact matches."""
    unattested: int
    first: list[Match]


class _Term(NamedTuple):
    """A word of the phrase, as ranges of ids."""

    same: range
    kin: range
    """The words that begin with its stem."""


def exact_matches(library: Library, keys: Sequence[str]) -> Positions:
    """Where the phrase begins, in the library's order."""
    index = library.index
    terms = [_term(index, key).same for key in keys]
    at = min(range(len(terms)), key=lambda at: len(_occurrences(index, terms[at])))
    starts = _occurrences(index, terms[at]) - at
    for step, ids in enumerate(terms):
        words = index.text.take(starts + step, mode="clip")
        starts = starts[(words >= ids.start) & (words < ids.stop)]
    for step in range(len(terms)):
        starts = starts[library.counted(starts + step)]
    return np.sort(starts)


def search(library: Library, keys: Sequence[str], top: int, near: Sequence[str] = ()) -> Matches:
    """Finds the first `top` matches: attested, then restored or broken, then similar.

    Within the first two, those that stand among the words `near` come first.
    """
    starts = exact_matches(library, keys)
    if near:
        starts = starts[np.argsort(-_closeness(library, starts, len(keys), near), kind="stable")]
    words = library.index.attested[np.add.outer(starts, np.arange(len(keys)))]
    unattested = (words == BREAK).any(axis=1)
    starts = starts[np.argsort(unattested, kind="stable")]
    matches = [Match(list(range(at, at + len(keys))), True) for at in starts[:top].tolist()]
    if len(matches) < top:
        taken = {at for match in matches for at in match.positions}
        matches += islice(_similar(library, keys, taken), min(top - len(matches), _MOST_SIMILAR))
    return Matches(len(starts), int(unattested.sum()), matches)


def _occurrences(index: Index, ids: range) -> Positions:
    return index.occurrences(ids.start, ids.stop)


def _term(index: Index, key: str) -> _Term:
    """Finds the ids of a word and of its kin. One typed without accents matches any accents."""

    def between(first: str, stop: str) -> range:
        return range(*(bisect_left(index.words, each, 1, key=bare) for each in (first, stop)))

    letters, id = bare(key), index.ids.get(key, index.unknown)
    same = any_accents = between(letters, f"{letters}\0")
    if letters != key.replace("ς", "σ"):
        same = range(id, id + 1)
    if len(letters) < _STEM:
        return _Term(same, any_accents)
    stem = letters[: max(_STEM - (len(letters) <= _STEM + 1), len(letters) - _ENDING)]
    return _Term(same, between(stem, f"{stem}\U0010ffff"))


def _closeness(
    library: Library, starts: Positions, length: int, near: Sequence[str]
) -> NDArray[np.float64]:
    """Scores each match by the words `near` around it. Rarer and closer words count more."""
    index = library.index
    rarities, scores = np.zeros(len(index.counts)), np.zeros(len(starts))
    for term in (_term(index, key) for key in near):
        for ids in term.kin, term.same:
            rarity = math.log(len(index.text) / (1 + len(_occurrences(index, ids))))
            rarities[ids.start : ids.stop] = rarities[ids.start : ids.stop].clip(rarity)
    for distance in range(1, _NEAR + 1):
        for at in starts - distance, starts + length - 1 + distance:
            scores += rarities[index.text.take(at, mode="clip")] / distance
    return scores


def _similar(library: Library, keys: Sequence[str], taken: set[int]) -> Iterator[Match]:
    """Yields the passages most like a phrase, by the rarity of the words or stems they share."""
    index, stride = library.index, max(_LEAST_STRIDE, len(keys) * 3 // 2)
    scores = np.zeros(len(index.text) // stride + 1, np.float32)  # a window is two strides long
    terms, weighed = dict.fromkeys(_term(index, key) for key in keys), []
    for number, term in enumerate(terms):
        best = np.zeros(len(scores) + 1, np.float32)
        for ids in dict.fromkeys([term.kin, term.same]):
            found = _occurrences(index, ids)
            if len(found := found[library.counted(found)]):
                best[found // stride] = rarity = math.log1p(len(index.text) / stride / len(found))
                weighed.append((number, ids, rarity))
        scores += np.maximum(best[:-1], best[1:])

    scores[np.array(list(taken), int) // stride] = 0
    most = min(len(scores), _SHORTLIST)
    windows = np.sort(np.argpartition(-scores, most - 1)[:most])
    places = np.add.outer(windows[scores[windows] > 0] * stride, np.arange(2 * stride))
    places = places.clip(max=len(index.text) - 1)
    words = index.text[places] * library.counted(places.ravel()).reshape(places.shape)
    rarities = np.zeros((len(terms), *places.shape), np.float32)
    for number, ids, rarity in weighed:
        rarities[number][(words >= ids.start) & (words < ids.stop)] = rarity
    for positions in _by_likeness(index, places, rarities):
        if taken.isdisjoint(span := range(positions[0], positions[-1] + 1)):
            taken.update(span)
            yield Match(positions, False)


def _by_likeness(
    index: Index, places: Positions, rarities: NDArray[np.float32]
) -> Iterator[list[int]]:
    """Yields each window's matching positions, best window first.

    `rarities` is [terms, windows, words]. A term counts less the further it is from the rarest.
    """
    windows = np.arange(len(places))
    anchors = rarities.max(axis=0).argmax(axis=1)
    works = index.passage_works[index.passages_at(places)]
    distances = abs(np.arange(places.shape[1]) - anchors[:, None]) / places.shape[1]
    weights = rarities * (works == works[windows, anchors, None]) * (1 - _FADING * distances)
    best, chosen = weights.max(axis=2), weights.argmax(axis=2)
    for window in np.argsort(-best.sum(axis=0), kind="stable"):
        yield np.unique(places[window, chosen[best[:, window] > 0, window]]).tolist()


def quote(index: Index, match: Match, reach: int) -> tuple[Parallel, list[tuple[int, int]]]:
    """Returns the passage, with `reach` words on either side, and the matching words' spans."""
    first, last = match.positions[0], match.positions[-1]
    edges = np.array([max(0, first - reach), first, last + reach])
    low, own, high = index.passages_at(edges).tolist()
    numbers = [
        number
        for number in range(low, high + 1)
        if number == own or index.passage_works[number] == index.passage_works[own]
    ]
    text, spans, passages = "", {}, list(map(index.passage, numbers))
    for number, passage in zip(numbers, passages, strict=True):
        part = _SPACES.sub(" ", passage.text)
        for at, word in enumerate(WORD.finditer(part), int(index.passage_starts[number])):
            if first - reach <= at <= last + reach:
                spans[at] = len(text) + word.start(), len(text) + word.end()
        text += part
    start, stop = spans[min(spans)][0], spans[max(spans)][1]
    signs = by_character(text, joined((passage.text, passage.signs) for passage in passages))
    shown = list(map(show_gaps, bracketed(text[start:stop], signs[start:stop])))
    offsets = [0, *accumulate(map(len, shown))]
    matched = (spans[at] for at in match.positions if at in spans)
    marks = [(offsets[begin - start], offsets[end - start]) for begin, end in matched]
    is_attested = BREAK not in index.attested[match.positions]
    where = passages[numbers.index(own)].where
    return Parallel(where, "".join(shown), match.exact, is_attested), marks
