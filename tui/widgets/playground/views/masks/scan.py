"""Which readings of a whole work look wrong?"""

from heapq import nlargest

from msgspec.structs import replace
from rich.text import Text

from tx_tui.corpora.tokenization.words import MASK_WORD
from tx_tui.engine.config.scores import odds_phrase
from tx_tui.engine.runs.queries import FlaggedPassage, Query, Reply, Scan, Scanned
from tx_tui.tui.widgets.playground.render.cells import (
    flow,
    label,
    picks,
    prose,
    shown,
    widest,
    window,
)
from tx_tui.tui.widgets.playground.render.line_view import around_anchor
from tx_tui.tui.widgets.playground.render.palette import ANCHOR, BOLD, CURSOR, Palette
from tx_tui.tui.widgets.playground.views.base import Side, View, key
from tx_tui.tui.widgets.playground.views.shared import STUDY, InputSpec, Shared

MAX_FLAGS = 500
_SAVED_WIDTH = 120
_OPENED_WORDS = 20  # on either side
_INVITATION = (
    "Press i, and name a work to scan: a file, a folder, a URL or a name from the catalog. "
    "Each word is weighed against the words that differ from it by a letter."
)


class ScanView(View[Scanned]):
    NEEDS = Scan
    TAB = STUDY
    ORDER = 10
    INPUT = InputSpec("work", "a file, folder or corpus")
    TITLE = "Scan"
    CAPTIONS = (
        "Readings for which a near spelling is likelier: suggestions, not corrections",
        "Words with a likelier near spelling",
        "Suspect readings",
    )
    FOLLOWS = COMPARES = False
    HELP = """\
Scan. Name a work, and the model reads all of it. A word is flagged if a known word that differs by
one letter suits the passage better; the odds say by how much. Most flags are only rare words. The
best checkpoint reads, so training goes on meanwhile. In another view the scan waits.

Up and Down choose a flag and show its passage. Enter opens that passage among the guesses, with the
word hidden. a scans again, after you have changed the file or the model has learnt more.
"""
    BINDINGS = [
        key("up", "move(-1)", "Previous flag", "Show the passage of the flag above"),
        key("down", "move(1)", "Next flag", "Show the passage of the flag below"),
        key("enter", "open", "Open passage", "See the model's guesses for the flagged word"),
        key("a", "again", "Scan again", "Read the work again from its start"),
    ]

    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        self._so_far = Scanned([], 0, 0)
        self._asked_step: int | None = None
        self._chosen: FlaggedPassage | None = None

    @property
    def cursor(self) -> int:
        """A choice holds while later flags come in above it."""
        flags = self._so_far.flags
        return next((at for at, flag in enumerate(flags) if flag is self._chosen), 0)

    def start_over(self) -> None:
        self._so_far, self._chosen = Scanned([], 0, 0), None
        self.own.answer = None

    def keys(self) -> tuple[tuple[str, str], ...]:
        return (("↑↓", "flag"), ("enter", "open"), ("a", "again")) if self._so_far.flags else ()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "open" or bool(self._so_far.flags)

    def question(self, side: Side[Scanned]) -> Query:
        return Scan(self.pin.text, self._so_far.done)

    def continuation(self, side: Side[Scanned]) -> Query | None:
        unfinished = side.answer is not None and side.answer.done < side.answer.total
        return self.question(side) if unfinished else None

    def take(self, side: Side[Scanned], reply: Reply) -> None:
        part, query, so_far = reply.answer, reply.question.query, self._so_far
        if isinstance(part, Scanned) and isinstance(query, Scan):
            if query.start and reply.question.step != self._asked_step:  # another one is replayed
                so_far = Scanned([], 0, part.total)
            elif query.start == so_far.done:
                flags = nlargest(MAX_FLAGS, so_far.flags + part.flags, lambda each: each.flag.odds)
                so_far = Scanned(flags, part.done, part.total)
            self._so_far, self._asked_step = so_far, reply.question.step
            if query.start == part.done and so_far.done:  # nothing was left to read
                reply = replace(reply, step=side.step)
            reply = replace(reply, answer=so_far)
        super().take(side, reply)

    def action_move(self, by: int) -> None:
        self.pick(self.cursor + by)

    def pick(self, index: int) -> None:
        if flags := self._so_far.flags:
            self._chosen = flags[index % len(flags)]
            self.redraw()

    def action_again(self) -> None:
        self.start_over()
        self.post_message(self.Changed())

    def action_open(self) -> None:
        chosen = self._so_far.flags[self.cursor]
        before = chosen.before.split(" ")[-_OPENED_WORDS:]
        after = chosen.after.split(" ")[:_OPENED_WORDS]
        text = f"{' '.join(before)}{MASK_WORD}{' '.join(after)}"
        self.post_message(self.Opened(text, chosen.flag.word))

    def draw(
        self, side: Side[Scanned], answer: Scanned, width: int, height: int, palette: Palette
    ) -> list[Text]:
        if not answer.total:
            return prose(_INVITATION, width, palette.muted)
        lines = [_progress(answer, width, palette)]
        if not answer.flags:
            return lines
        rows = max(1, min(len(answer.flags), (height - 2) * 3 // 5))
        lines += _flags(answer.flags, self.cursor, width, rows, palette)
        chosen = answer.flags[self.cursor]
        title = f"{chosen.flag.where}{palette.dot}{chosen.flag.bits:.0f} bits"
        passage = Text(shown(chosen.before))
        passage.append(shown(chosen.flag.word), palette.warning + CURSOR + ANCHOR)
        passage.append(shown(chosen.after))
        wrapped = flow(list(passage.split(" ")), width)
        return [*lines, palette.rule(title, width), *around_anchor(wrapped, height - rows - 2)]

    def saved_lines(self) -> list[Text]:
        answer, palette = self._so_far, Palette.of(self)
        if not answer.flags:
            return self.lines
        flags = _flags(answer.flags, -1, _SAVED_WIDTH, len(answer.flags), palette)
        return [_progress(answer, _SAVED_WIDTH, palette), *flags]


def _progress(answer: Scanned, width: int, palette: Palette) -> Text:
    count = len(answer.flags)
    found = (
        f"the first {count} flags" if count == MAX_FLAGS else f"{count} flag{'s' * (count != 1)}"
    )
    if answer.done >= answer.total:
        return Text(f"All read: {found}", palette.muted)
    share = answer.done / answer.total
    lead = Text(f"Reading {int(100 * share)}%{palette.dot}{found} ", palette.muted)
    return Text.assemble(lead, palette.bar(share, max(0, width - lead.cell_len)))


def _end_of(place: str, width: int) -> str:
    """Its numbers tell a place from the others in one work."""
    return place if len(place) <= width else f"…{place[1 - width :]}"


def _flags(
    found: list[FlaggedPassage], cursor: int, width: int, rows: int, palette: Palette
) -> list[Text]:
    visible = {at: found[at].flag for at in window(len(found), rows, cursor)}
    odds_width = max(len(odds_phrase(flag.odds)) for flag in visible.values())
    room = width - odds_width - 4
    word_width = widest([flag.word for flag in visible.values()], room // 2)
    guess_width = widest([flag.suggestion for flag in visible.values()], room - word_width)
    room -= word_width + guess_width + 2
    lines = []
    for at, flag in visible.items():
        line = Text.assemble(
            label(flag.word, word_width, CURSOR if at == cursor else BOLD),
            (" → ", palette.muted),
            label(flag.suggestion, guess_width, palette.good),
            f" {odds_phrase(flag.odds):>{odds_width}}",
            (f"  {_end_of(shown(flag.where), room)}" if room >= 6 else "", palette.muted),
        )
        line.stylize(picks(at))
        lines.append(line)
    return lines
