"""The query for a work's suspect readings, and its answer."""

from typing import Literal

from tx_tui.engine.runs.queries.base import Answer, Part, Query

Strength = Literal["strong", "fair", "weak", "habit"]
Verdict = Literal["", "accepted", "dismissed"]


class Scan(Query, frozen=True):
    """Look for suspect readings in the passage of a work that begins at `start`."""

    source: str
    start: int = 0
    library: str = ""

    @property
    def takes_minutes(self) -> bool:
        return True


class Flag(Part, frozen=True):
    where: str
    word: str
    context: str
    bits: float
    """The model's surprise at `word`."""
    suggestion: str
    odds: float
    """The odds of the suggestion against the written word."""
    strength: Strength = "weak"
    times: int = 1
    """For a habit, how often the work spells a word in this way."""
    likewise: tuple[str, ...] = ()
    """For a habit, the other words that it spells in this way."""
    verdict: Verdict = ""


class Habit(Part, frozen=True):
    """A spelling of a word that the work prefers to the library's."""

    uses: int
    change: str
    """What the suggestion alters, with the letter that follows: `um>im`."""


class FlaggedPassage(Part, frozen=True):
    flag: Flag
    before: str
    after: str
    offset: int = 0
    """Where the flagged word begins in the work."""
    habit: Habit | None = None


class Scanned(Answer, frozen=True):
    flags: list[FlaggedPassage]
    done: int
    """Where the next passage begins."""
    total: int
    source: str = ""
    """The work's source, with its paths absolute."""
    library: str = ""
    left_out: list[str] = []  # noqa: RUF012
    """The library's works that don't count, as they are the one under study."""
