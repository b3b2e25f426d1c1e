"""Which spellings look like words: a letter n-gram model of a word list.

A small BERT has learnt little of rare words, and spells nonsense too readily. This knows their
stems and endings. Each word counts once.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tx_tui.corpora.tokenization.greek import readings
from tx_tui.engine.probes.library.kneser_ney import Grams, KneserNey

ORDER = 6

# In the pattern of a broken word. They are noncharacters, which no text has.
ONE_LETTER = "\ufdd2"
ANY_LETTERS = "\ufdd3"
MAYBE_LETTER = "\ufdd4"  # one letter or none

_BEAM = 300
_MOST_LOST = 10  # letters, where their number is not known
_MOST_LETTERS = 100
_EDGE, _OTHER, _FIRST_LETTER = range(3)  # the symbols: a word's end, a rare sign, and the letters


class _Beam(NamedTuple):
    texts: NDArray[np.str_]
    contexts: Grams
    log_probs: NDArray[np.float64]


def alphabet_of(words: Iterable[str]) -> str:
    """Returns the commonest letters of these words."""
    times = np.bincount(_code_points(words))
    commonest = map(chr, np.argsort(-times)[: np.count_nonzero(times)].tolist())
    return "".join(filter(str.isalpha, commonest))[:_MOST_LETTERS]


class LetterModel:
    def __init__(self, alphabet: str, grams: KneserNey) -> None:
        self.alphabet, self.grams = alphabet, grams
        self._letters, self._base = np.array(list(alphabet), str), grams.base

    @classmethod
    def of(cls, words: Sequence[str]) -> Self:
        alphabet = alphabet_of(words)
        return cls(alphabet, KneserNey.of(_grams(words, alphabet), symbol_count(alphabet), ORDER))

    def without(self, words: Sequence[str]) -> "LetterModel":
        return LetterModel(self.alphabet, self.grams.without(_grams(words, self.alphabet)))

    def log_probs(self, words: Sequence[str]) -> NDArray[np.float64]:
        contexts, symbols = np.divmod(_grams(words, self.alphabet), self._base)
        owners = np.repeat(np.arange(len(words)), [len(word) + 1 for word in words])
        return np.bincount(owners, self.grams.log_probs(contexts, symbols)).astype(np.float64)

    def likeliest(self, pattern: str) -> list[str]:
        """Spellings that fit, best first, by a beam search."""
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
        symbols = _symbols(letters.view(np.uint32), self.alphabet)
        totals = beam.log_probs[:, None] + self.grams.log_probs(beam.contexts[:, None], symbols)
        rows, columns = np.unravel_index(np.argsort(-totals, axis=None)[:_BEAM], totals.shape)
        contexts = (beam.contexts[rows] * self._base + symbols[columns]) % self._base ** (ORDER - 1)
        texts = np.char.add(beam.texts[rows], letters[columns])
        return _Beam(texts, contexts, totals[rows, columns])


def symbol_count(alphabet: str) -> int:
    return _FIRST_LETTER + len(alphabet)


def _symbols(points: NDArray[np.uint32], alphabet: str) -> Grams:
    known = [0, *map(ord, alphabet)]
    table = np.full(max(known) + 2, _OTHER)
    table[known] = _EDGE, *range(_FIRST_LETTER, symbol_count(alphabet))
    return table.take(points, mode="clip")


def _grams(words: Sequence[str], alphabet: str) -> Grams:
    """Returns the grams of these words: one ending in each letter, and one in each word's end."""
    windows = sliding_window_view(_symbols(_code_points(words), alphabet), ORDER)
    grams = windows @ symbol_count(alphabet) ** np.arange(ORDER)[::-1]
    in_words: Grams = grams[grams % symbol_count(alphabet) ** 2 != 0]
    return in_words


def _code_points(words: Iterable[str]) -> NDArray[np.uint32]:
    text = ("\0" * (ORDER - 1)).join(["", *words, "\0"])
    return np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)
