"""A scan's flags as an editor wants them: slips before habits, and as a table or an apparatus."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import asdict, replace

from tx_tui.corpora.common.printable import printable, spreadsheet_cell
from tx_tui.engine.probes.library.verdicts import Verdicts
from tx_tui.engine.runs.queries import Flag, FlaggedPassage, Habit, Strength

STRONG_ODDS, FAIR_ODDS = 10.0, 0.5
WEAK_FLAGS = 500

_LEAST_USES = 2  # of one word, for its spelling to be a habit
_COLUMNS = ("where", "word", "suggestion", "strength", "times", "likewise", "verdict", "context")


def strength(odds: float) -> Strength:
    return "strong" if odds >= STRONG_ODDS else "fair" if odds >= FAIR_ODDS else "weak"


def worth_keeping(
    flags: Iterable[FlaggedPassage], weak: int, verdicts: Verdicts
) -> list[FlaggedPassage]:
    """Keeps the flags of fair odds, the judged ones, and only the first few of the many others."""
    ranked = sorted(flags, key=lambda each: -each.flag.odds)
    most = sum(each.flag.odds >= FAIR_ODDS for each in ranked) + weak
    return ranked[:most] + [each for each in ranked[most:] if verdicts.applied(each).flag.verdict]


def entries(flags: Iterable[FlaggedPassage], verdicts: Verdicts) -> list[FlaggedPassage]:
    """Orders the flags: likely slips, an entry for each habit, then weak and dismissed ones."""
    flags = sorted(flags, key=lambda each: -each.flag.odds)
    habits: dict[str, Habit] = {}  # each word's, by its strongest flag that has one
    repeated, likely = Counter[str](), Counter[str]()  # the words of each change
    for each in flags:
        if (own := each.habit) and (word := each.flag.word.lower()) not in habits:
            habits[word] = own
            repeated[own.change] += own.uses >= _LEAST_USES
            likely[own.change] += each.flag.odds >= FAIR_ODDS
    shared = {change for change, count in likely.items() if _is_shared(repeated[change], count)}

    listed: list[FlaggedPassage] = []
    groups: defaultdict[str, dict[str, FlaggedPassage]] = defaultdict(dict)
    for each in flags:
        own = habits.get(word := each.flag.word.lower())
        is_habit = own is not None and (own.change in shared or own.uses >= _LEAST_USES)
        if own is None or not is_habit or verdicts.stands_alone(each):
            listed.append(each)
        elif each.habit == own:
            groups[own.change if own.change in shared else word].setdefault(word, each)
    for group in groups.values():
        first, *others = (group[key] for key in sorted(group, key=lambda key: -habits[key].uses))
        odds = max(each.flag.odds for each in group.values())
        times = sum(habits[key].uses for key in group)
        likewise = tuple(each.flag.word for each in others)
        flag = replace(first.flag, strength="habit", times=times, likewise=likewise, odds=odds)
        listed.append(replace(first, flag=flag))
    return sorted(map(verdicts.applied, listed), key=lambda each: _rank(each.flag))


def _is_shared(repeated: int, likely: int) -> bool:
    """Whether so many words have one change that it is the work's habit in all of them."""
    return likely >= 2 and repeated >= (1 if likely > 2 else 2)


def _rank(flag: Flag) -> tuple[bool, float, int]:
    if flag.strength == "habit":
        return flag.verdict == "dismissed", -min(flag.odds, FAIR_ODDS), -flag.times
    return flag.verdict == "dismissed", -flag.odds, 0


def strength_phrase(flag: Flag) -> str:
    """Says how strong a flag is, or gives the editor's verdict once there is one."""
    return flag.verdict or (f"habit, {flag.times:,}x" if flag.times > 1 else flag.strength)


class ScanEntries(list[FlaggedPassage]):
    """The first entries of a scan."""

    unlisted: Sequence[FlaggedPassage] = ()
    """The further entries, which an apparatus needs."""
    unspelt = 0.0
    """The share of the work's tokens that the model could not spell."""


class Flags(list[Flag]):
    """A scan's flags, the most suspect first."""

    def __init__(self, passages: Sequence[FlaggedPassage]) -> None:
        super().__init__(each.flag for each in passages)
        whole = [*passages, *(passages.unlisted if isinstance(passages, ScanEntries) else ())]
        self._in_order = [each.flag for each in sorted(whole, key=lambda each: each.offset)]

    @property
    def csv(self) -> str:
        table = io.StringIO()
        writer = csv.writer(table, lineterminator="\n")
        writer.writerow(_COLUMNS)
        for flag in self:
            cells = asdict(flag) | {"likewise": " ".join(flag.likewise)}
            writer.writerow(spreadsheet_cell(str(cells[name])) for name in _COLUMNS)
        return table.getvalue()

    @property
    def apparatus(self) -> str:
        """A line for each flag that is accepted, or likely and undecided, in the work's order."""
        lines = []
        for flag in self._in_order:
            where = flag.where + " et passim" * (flag.strength == "habit")
            if flag.verdict == "accepted":
                lines.append(f"{where}  {flag.suggestion} scripsi : {flag.word} ed.")
            elif not flag.verdict and flag.strength in ("strong", "fair"):
                lines.append(f"{where}  {flag.word}] fort. {flag.suggestion}")
        return "".join(f"{printable(line)}\n" for line in lines)
