"""Where else is a phrase written?"""

from rich.text import Text

from tx_tui.engine.runs.queries import Find, Found, Query
from tx_tui.tui.widgets.playground.render.cells import (
    flow,
    label,
    picks,
    prose,
    shown,
    widest,
    window,
)
from tx_tui.tui.widgets.playground.render.palette import ANCHOR, BOLD, CURSOR, Palette
from tx_tui.tui.widgets.playground.views.base import Side, key
from tx_tui.tui.widgets.playground.views.masks.library import PHRASE, LibraryView, library_phrase
from tx_tui.tui.widgets.playground.views.masks.lists import end_of, in_context, in_full
from tx_tui.tui.widgets.playground.views.shared import STUDY

PAGE = 100
_SAVED_WIDTH = 120
_TOTAL_LINES = 2


class FindView(LibraryView[Found]):
    NEEDS = Find
    TAB = STUDY
    ORDER = 20
    INPUT = PHRASE
    TITLE = "Find"
    CAPTIONS = (
        "Every occurrence of a phrase in the library, then similar passages",
        "A phrase's occurrences, then similar ones",
        "Where a phrase is written",
    )
    KEYS = (("↑↓", "passage"), ("l", "library"))
    FOLLOWS = COMPARES = BESIDE_WHOLE = False
    HELP = """\
Find. Type a word or a phrase. Its occurrences come first, whatever their case and punctuation. Then
come similar passages, marked ~, in which the words may have another order and other endings.

An editor's letters stand in brackets: [lost], <added> and (expanded). An occurrence that is
restored, or that touches a gap, is marked ? and comes after the others. It is no evidence.

Up and Down choose a passage. l chooses the library; at first it is the training text.
"""
    BINDINGS = [
        key("up", "move(-1)", "Previous passage", "Show the passage above"),
        key("down", "move(1)", "Next passage", "Show the passage below"),
    ]

    cursor = 0
    _top = PAGE

    def start_over(self) -> None:
        self.cursor, self._top = 0, PAGE

    def question(self, side: Side[Found]) -> Query:
        asked = self.consulted
        if asked.phrase != self.pin.text:
            asked.phrase, asked.studied, asked.near = "", None, ""
        return Find(self.pin.text, self._top, self.library, asked.studied, asked.near)

    def answered(self, side: Side[Found], answer: Found) -> None:
        self.cursor = min(self.cursor, max(0, len(answer.passages) - 1))

    def action_move(self, by: int) -> None:
        self.pick(self.cursor + by)

    def pick(self, index: int) -> None:
        """Moves the cursor, and asks for more passages as it nears the end of the list."""
        if (answer := self.own.answer) and answer.passages:
            self.cursor = max(0, min(index, len(answer.passages) - 1))
            self.redraw()
            if len(answer.passages) == self._top < self.cursor + PAGE // 2:
                self._top += PAGE
                self.post_message(self.Changed())

    def draw(
        self, side: Side[Found], answer: Found, width: int, height: int, palette: Palette
    ) -> list[Text]:
        if not self.pin.text:
            return prose("Press i, and type a word or a phrase.", width, palette.muted)
        lines = flow(list(_total(answer, palette).split(" ")), width)[:_TOTAL_LINES]
        if not answer.passages:
            return lines
        room = max(height // 2, height - len(lines) - 2 - 220 // width)
        rows = max(1, min(len(answer.passages), room))
        lines += _rows(answer, self.cursor, width, rows, palette)
        passage, where = _marked(answer, self.cursor, palette), answer.passages[self.cursor].where
        passage.stylize(ANCHOR, *answer.marks[self.cursor][0])
        return lines + in_full(where, passage, width, height - len(lines), palette)

    def saved_lines(self) -> list[Text]:
        answer, palette = self.own.answer, Palette.of(self)
        if not (answer and answer.passages):
            return self.lines
        rows = _rows(answer, -1, _SAVED_WIDTH, len(answer.passages), palette)
        return [_total(answer, palette), *rows]


def _total(answer: Found, palette: Palette) -> Text:
    times = {0: "Nowhere", 1: "Once"}.get(answer.total, f"{answer.total:,} times")
    library = shown(library_phrase(answer.library, answer.left_out))
    unattested = f" ({answer.unattested:,} restored or broken)" * bool(answer.unattested)
    return Text.assemble((times, BOLD), unattested, (f" in {library}", palette.muted))


def _marked(answer: Found, at: int, palette: Palette) -> Text:
    text, marked, done = answer.passages[at].text, Text(), 0
    for start, stop in answer.marks[at]:
        marked.append(shown(text[done:start])).append(
            shown(text[start:stop]), palette.strong + BOLD
        )
        done = stop
    return marked.append(shown(text[done:]))


def _rows(answer: Found, cursor: int, width: int, rows: int, palette: Palette) -> list[Text]:
    visible = window(len(answer.passages), rows, cursor)
    place_width = widest([answer.passages[at].where for at in visible], width // 3)
    lines = []
    for at in visible:
        passage = answer.passages[at]
        start = len(shown(passage.text[: answer.marks[at][0][0]]))
        where = end_of(shown(passage.where), place_width)
        line = Text.assemble(
            label(where, place_width, CURSOR if at == cursor else palette.accent),
            (f" {passage.mark:1} ", palette.muted),
            in_context(_marked(answer, at, palette), start, width - place_width - 3),
        )
        line.stylize(picks(at))
        lines.append(line)
    return lines
