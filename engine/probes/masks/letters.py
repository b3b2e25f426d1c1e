"""Which spellings look like words: a letter n-gram model of a word list.

A small BERT has learnt little of rare words, and spells nonsense too readily. This knows their
stems and endings. It is interpolated Kneser-Ney (Chen and Goodman 1998), and each word counts once.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tx_tui.corpora.tokenization.greek import readings
from tx_tui.engine.probes.masks.pattern import ANY_LETTERS, MAYBE_LETTER, ONE_LETTER

ORDER = 6
DISCOUNT = 0.9

_BEAM = 300
_MOST_LOST = 10  # letters, where their number is not known
_MOST_LETTERS = 100
_EDGE, _OTHER, _FIRST_LETTER = range(3)  # the symbols: a word's end, a rare sign, and the letters

_Grams = NDArray[np.int64]  # each has its symbols as digits


class _Beam(NamedTuple):
    texts: NDArray[np.str_]
    contexts: _Grams
    log_probs: NDArray[np.float64]


class LetterModel:
    def __init__(self, words: Iterable[str]) -> None:
        points = _code_points(words)
        times = np.bincount(points)
        commonest = map(chr, np.argsort(-times)[: np.count_nonzero(times)].tolist())
        self._letters = np.array(list(filter(str.isalpha, commonest))[:_MOST_LETTERS], str)
        self._base = _FIRST_LETTER + len(self._letters)
        self._symbols = np.full(len(times) + 1, _OTHER)
        self._symbols[[0, *map(ord, self._letters)]] = _EDGE, *range(_FIRST_LETTER, self._base)

        self._tables: list[tuple[_Grams, NDArray[np.int64]]] = []  # with their running counts
        grams = self._grams(points)
        for shorter in reversed(range(ORDER)):
            grams, counts = np.unique(grams, return_counts=True)
            self._tables.insert(0, (grams, np.append(0, counts.cumsum())))
            grams = grams % self._base**shorter

    def log_probs(self, words: Sequence[str]) -> NDArray[np.float64]:
        contexts, symbols = np.divmod(self._grams(_code_points(words)), self._base)
        owners = np.repeat(np.arange(len(words)), [len(word) + 1 for word in words])
        return np.bincount(owners, self._next(contexts, symbols)).astype(np.float64)

    def likeliest(self, pattern: str) -> list[str]:
        """Spellings that fit, best first, by a beam search. See `Pattern` for its signs."""
        beam = _Beam(np.array([""]), np.array([_EDGE]), np.zeros(1))
        for sign in f"{pattern}\0":
            if sign in (ANY_LETTERS, MAYBE_LETTER):
                lengths = [beam]
                for _ in range(_MOST_LOST if sign == ANY_LETTERS else 1):
                    lengths.append(self._longer(lengths[-1], self._letters))
                beam = _Beam(*map(np.concatenate, zip(*lengths, strict=True)))
            else:
                letters = self._letters if sign == ONE_LETTER else np.array(list(readings(sign)))
                beam = self._longer(beam, letters)
        return list(dict.fromkeys(beam.texts[np.argsort(-beam.log_probs)].tolist()))

    def _longer(self, beam: _Beam, letters: NDArray[np.str_]) -> _Beam:
        symbols = self._symbols.take(letters.view(np.uint32), mode="clip")
        totals = beam.log_probs[:, None] + self._next(beam.contexts[:, None], symbols)
        rows, columns = np.unravel_index(np.argsort(-totals, axis=None)[:_BEAM], totals.shape)
        contexts = (beam.contexts[rows] * self._base + symbols[columns]) % self._base ** (ORDER - 1)
        texts = np.char.add(beam.texts[rows], letters[columns])
        return _Beam(texts, contexts, totals[rows, columns])

    def _next(self, contexts: _Grams, symbols: _Grams) -> NDArray[np.float64]:
        """The log probability of each symbol after its context."""
        p = np.array(1 / self._base)
        for length, (grams, running) in enumerate(self._tables):
            start = contexts % self._base**length * self._base
            first, last = grams.searchsorted([start, start + self._base])
            at = grams.searchsorted(start + symbols).clip(max=len(grams) - 1)
            own = (grams[at] == start + symbols) * (running[at + 1] - running[at] - DISCOUNT)
            total = running[last] - running[first]
            p = np.where(total, (own + DISCOUNT * (last - first) * p) / total.clip(1), p)
        log_p: NDArray[np.float64] = np.log(p)
        return log_p

    def _grams(self, points: NDArray[np.uint32]) -> _Grams:
        """One that ends in each letter, and one in each word's end."""
        windows = sliding_window_view(self._symbols.take(points, mode="clip"), ORDER)
        grams = windows @ self._base ** np.arange(ORDER)[::-1]
        in_words: _Grams = grams[grams % self._base**2 != 0]
        return in_words


def _code_points(words: Iterable[str]) -> NDArray[np.uint32]:
    text = ("\0" * (ORDER - 1)).join(["", *words, "\0"])
    return np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)
