"""What is known of a broken word's letters, matched against a whole vocabulary at once.

A state is a set of places in the pattern, kept as bits: the shift-and algorithm.
"""

import numpy as np
import regex
from numpy.typing import NDArray

from tx_tui.corpora.tokenization.greek import ELISION, readings
from tx_tui.engine.probes.adapters.spelling import Flags, Speller
from tx_tui.engine.probes.library.letters import ANY_LETTERS, MAYBE_LETTER, ONE_LETTER

MAX_LENGTH = 60

_LETTER = r"[\p{L}\p{M}]"
_IS_LETTER = regex.compile(_LETTER)
_RUNS = regex.compile(f"{ANY_LETTERS}+")
_COUNTED = rf"(?!{ELISION}){_LETTER}"
_WILD = {ONE_LETTER: _COUNTED, MAYBE_LETTER: f"(?:{_COUNTED})?", ANY_LETTERS: f"{_LETTER}*"}


def expression(pattern: str) -> str:
    """A regular expression for the words that fit."""
    return "".join(_WILD.get(sign) or f"[{regex.escape(readings(sign))}]" for sign in pattern)


class Pattern:
    def __init__(self, text: str, speller: Speller) -> None:
        """`text` is known letters, `ONE_LETTER`, `MAYBE_LETTER` and `ANY_LETTERS`."""
        self.text = text = _RUNS.sub(ANY_LETTERS, text)
        self.fits = regex.compile(expression(text)).fullmatch
        self._loops, self._end = self._places(ANY_LETTERS), 1 << len(text)
        self._skipped = self._loops | self._places(MAYBE_LETTER)
        self.start = int(self._with_skips(np.array([1]))[0])
        self._codes = speller.code_points
        self._next: dict[int, NDArray[np.int64]] = {}

        # For each code point: the places that it passes, and those that it may stay in.
        self._passes, self._stays = np.zeros((2, self._codes.max() + 1), np.int64)
        for code in np.flatnonzero(np.bincount(self._codes.ravel())).tolist():
            self._passes[code] = self._places(chr(code))
            if _IS_LETTER.match(chr(code)):
                self._stays[code] = self._loops
                if chr(code) != ELISION:
                    self._passes[code] |= self._places(ONE_LETTER) | self._places(MAYBE_LETTER)

    def after(self, state: int) -> NDArray[np.int64]:
        """The state after each of the speller's choices; 0 if it doesn't fit."""
        if state not in self._next:
            states = np.full(len(self._codes), state)
            for column in self._codes.T:
                alive = np.flatnonzero((column != 0) & (states != 0))
                now, codes = states[alive], column[alive]
                now = (now & self._passes[codes]) << 1 | now & self._stays[codes]
                states[alive] = self._with_skips(now)
            self._next[state] = states
        return self._next[state]

    def choices(self, state: int) -> tuple[Flags, Flags]:
        """Returns the choices after which the word may end, and those after which it may go on."""
        states = self.after(state)
        return states & self._end != 0, states & ~self._end != 0

    def rest(self, state: int) -> str | None:
        """The letters that are still to come, if they are all known."""
        rest = self.text[state.bit_length() - 1 :]
        known = state.bit_count() == 1 and all(c not in _WILD and readings(c) == c for c in rest)
        return rest if known else None

    def _with_skips(self, states: NDArray[np.int64]) -> NDArray[np.int64]:
        """Adds the places that can be reached without a letter."""
        for _ in range(self._skipped.bit_count()):
            states = states | (states & self._skipped) << 1
        return states

    def _places(self, character: str) -> int:
        return sum(1 << at for at, sign in enumerate(self.text) if character in readings(sign))
