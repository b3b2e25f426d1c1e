"""The flags that an editor has accepted or dismissed. They hold for any model and library."""

from collections import defaultdict
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from tx_tui.corpora.common.atomic import append
from tx_tui.corpora.common.home import runs_dir
from tx_tui.corpora.errors import os_errors
from tx_tui.corpora.supplements import unbracketed
from tx_tui.engine.probes.library.words import words_of
from tx_tui.engine.runs.queries import FlaggedPassage, Verdict

_PLACE_WORDS = 3  # on either side
_PLACE_CHARACTERS = 200  # which hold those words


class _Decision(msgspec.Struct):
    source: str
    word: str
    neighbours: list[str]
    suggestion: str
    verdict: Verdict
    habit: list[str]
    """For a habit, all of its words, in lower case."""


class Verdicts:
    """The verdicts on a work's flags.

    A flag is known by the words around it, so its verdict outlasts edits and a new file name.
    """

    def __init__(self, source: str) -> None:
        """The paths in `source` must be absolute."""
        self._source, self._path = ascii(source), runs_dir().with_name("verdicts.jsonl")
        self._by_word: defaultdict[str, list[tuple[int, _Decision]]] = defaultdict(list)
        self._corrections: dict[str, str] = {}
        self._count = 0
        with suppress(FileNotFoundError):
            for line in self._path.read_bytes().splitlines():
                with suppress(msgspec.DecodeError):  # a line that was cut short
                    self._add(msgspec.json.decode(line, type=_Decision))

    def was_accepted(self, word: str) -> bool:
        """Whether a suggestion for this word was ever accepted, in any place."""
        return word in self._corrections

    def stands_alone(self, passage: FlaggedPassage) -> bool:
        """Whether a flag has a verdict of its own, and not that of a habit."""
        decision = self._decision(passage)
        return bool(decision and decision.verdict and not decision.habit)

    def applied(self, passage: FlaggedPassage) -> FlaggedPassage:
        """Gives a flag its verdict, if it has one. An accepted flag keeps the accepted reading."""
        flag, decision = passage.flag, self._decision(passage)
        if decision is None:
            return passage
        is_accepted = decision.verdict == "accepted" and decision.word == flag.word
        reading = decision.suggestion if is_accepted else flag.suggestion
        return replace(passage, flag=replace(flag, verdict=decision.verdict, suggestion=reading))

    def keep(self, passage: FlaggedPassage, verdict: Verdict) -> None:
        flag = passage.flag
        habit = _words(passage) if flag.strength == "habit" else []
        decision = _Decision(
            self._source, flag.word, _neighbours(passage), flag.suggestion, verdict, habit
        )
        with os_errors(f"Could not write to {self._path}", "Make room there."):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            append(self._path, b"\n" + msgspec.json.encode(decision))
        self._add(decision)

    def _add(self, decision: _Decision) -> None:
        self._count += 1
        for word in decision.habit or [decision.word.lower()]:
            self._by_word[word].append((self._count, decision))
        if decision.verdict == "accepted":
            self._corrections[decision.word] = decision.suggestion

    def _decision(self, passage: FlaggedPassage) -> _Decision | None:
        """The latest decision that holds for a flag."""
        found = (each for word in _words(passage) for each in self._by_word.get(word, ()))
        latest = sorted(found, key=lambda each: -each[0])
        if not latest:
            return None
        here = self._corrected(_neighbours(passage))
        for _, decision in latest:
            is_here = decision.word == passage.flag.word and here == self._corrected(
                decision.neighbours
            )
            if decision.source != self._source:  # a few words may stand in another work too
                if is_here and len(here) == 2 * _PLACE_WORDS:
                    return decision
            elif is_here or decision.habit:
                return decision
        return None

    def _corrected(self, words: list[str]) -> list[str]:
        """Makes words read alike before and after the editor writes an accepted reading in."""
        return [self._corrections.get(word, word) for word in words]


def _words(passage: FlaggedPassage) -> list[str]:
    return [word.lower() for word in (passage.flag.word, *passage.flag.likewise)]


def _neighbours(passage: FlaggedPassage) -> list[str]:
    before, after = passage.before[-_PLACE_CHARACTERS:], passage.after[:_PLACE_CHARACTERS]
    left, right = (words_of(unbracketed(side)) for side in (before, after))
    return left[-_PLACE_WORDS:] + right[:_PLACE_WORDS]
