"""The flags that an editor has accepted or dismissed. They hold for any model and library."""

import hashlib
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from tx_tui.corpora.common.atomic import append
from tx_tui.corpora.common.home import runs_dir
from tx_tui.corpora.errors import os_errors
from tx_tui.engine.runs.queries import FlaggedPassage, Verdict

_PLACE_WORDS = 3  # on either side

_Place = tuple[str, str, str]


class _Decision(msgspec.Struct):
    place: _Place
    suggestion: str
    verdict: Verdict


class Verdicts:
    """A work's verdicts.

    A flag is known by the words around it, so edits elsewhere don't lose it.
    """

    def __init__(self, source: str) -> None:
        """The paths in `source` must be absolute."""
        digest = hashlib.sha256(source.encode(errors="replace")).hexdigest()[:24]
        self._path = runs_dir().with_name("verdicts") / f"{digest}.jsonl"
        self._decisions: dict[_Place, _Decision] = {}
        with suppress(FileNotFoundError):
            for line in self._path.read_bytes().splitlines():
                with suppress(msgspec.DecodeError):  # a line that was cut short
                    decision = msgspec.json.decode(line, type=_Decision)
                    self._decisions[decision.place] = decision

    def applied(self, passage: FlaggedPassage) -> FlaggedPassage:
        """Gives a flag its verdict, if it has one. An accepted flag keeps the accepted reading."""
        flag, decision = (
            passage.flag,
            self._decisions.get(_place(passage)) if self._decisions else None,
        )
        if decision is None:
            return passage
        reading = decision.suggestion if decision.verdict == "accepted" else flag.suggestion
        return replace(passage, flag=replace(flag, verdict=decision.verdict, suggestion=reading))

    def keep(self, passage: FlaggedPassage, verdict: Verdict) -> None:
        decision = _Decision(_place(passage), passage.flag.suggestion, verdict)
        with os_errors(f"Could not write to {self._path.parent}", "Make room there."):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            append(self._path, b"\n" + msgspec.json.encode(decision))
        self._decisions[decision.place] = decision


def _place(passage: FlaggedPassage) -> _Place:
    if passage.flag.strength == "habit":
        return "", passage.flag.word.lower(), ""
    before = passage.before.rsplit(None, _PLACE_WORDS)[-_PLACE_WORDS:]
    after = passage.after.split(None, _PLACE_WORDS)[:_PLACE_WORDS]
    return " ".join(before), passage.flag.word, " ".join(after)
