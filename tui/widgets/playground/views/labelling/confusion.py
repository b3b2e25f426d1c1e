"""Which labels does the model take for which, and in what sentences?"""

from rich.style import Style
from rich.text import Text

from tx_tui.engine.runs.queries import Query
from tx_tui.engine.runs.queries.labels import Case, Cell, Confusion, ShowConfusion
from tx_tui.tui.widgets.playground.render import cells, labels
from tx_tui.tui.widgets.playground.render.palette import BOLD, CURSOR, Palette
from tx_tui.tui.widgets.playground.views.base import Side, View, key
from tx_tui.tui.widgets.playground.views.labelling.labels import LABELS

Place = tuple[int, int]
_LEAST_CASE_LINES = 4


def _table(
    answer: Confusion, cursor: Place, width: int, height: int, palette: Palette
) -> list[Text]:
    names, total = answer.labels, len(answer.labels)
    counts = {(cell.truth, cell.guess): cell.count for cell in answer.cells}
    margin = cells.widest(names, max(6, width // 5)) + 1
    least = len(str(max(counts.values(), default=0))) + 1
    size = max(3, least, min(cells.widest(names, 10) + 1, (width - margin) // total))
    columns = cells.window(total, (width - margin) // size, cursor[1])
    depth = labels.lines_for(names, size, 2)
    fits = total + depth + (len(columns) < total) <= height
    rows = cells.window(total, total if fits else height - depth - 1, cursor[0])
    heading = labels.column_labels(names, columns, size, depth, width - margin, cursor[1], palette)
    lines = [Text.assemble(" " * margin, line) for line in heading]
    for row in rows:
        marked = palette.strong + BOLD if row == cursor[0] else Style()
        line = Text.assemble(labels.row_label(names[row], margin - 1, marked), " ")
        in_row = max(1, sum(counts.get((row, column), 0) for column in range(total)))
        for column in columns:
            count = counts.get((row, column), 0)
            hue = None if row == column else palette.orange
            style = palette.tint(count / in_row, hue) if count else palette.faint
            style = CURSOR if (row, column) == cursor else style
            line.append(f"{count or '·':^{size}}", style + cells.picks(row * total + column))
        lines.append(line)
    return lines + labels.beyond(rows, total, columns, total, width, palette)


def _case(case: Case, width: int, palette: Palette) -> Text:
    """Draws a case on one line. The words of all cases stand in a column, as in a concordance."""
    lead = Text(f"{cells.percent(case.p):>4} ", palette.muted)
    if not case.word:
        return Text.assemble(lead, cells.shown(case.after))
    room = max(0, (width - 5) * 2 // 5)
    before = cells.shown(case.before)[-room:]
    while Text(before).cell_len > room:
        before = before[1:]
    word = Text(cells.shown(case.word), palette.strong + BOLD + Style(underline=True))
    return Text.assemble(lead, labels.row_label(before, room), word, cells.shown(case.after))


class ConfusionView(View[Confusion]):
    NEEDS = ShowConfusion
    TAB = LABELS
    ORDER = 10
    TITLE = "Confusion"
    CAPTIONS = (
        "Validation data: a row is the true label, and a column the model's",
        "Rows are true; columns are the model's",
    )
    KEYS = (("←→↑↓", "cell"),)
    COMPARES = BESIDE_WHOLE = False
    HELP = """\
Confusion. Each cell counts the validation words or texts that have the row's label and were given
the column's. The diagonal is right, and all else is a mistake. The arrows or a click choose a cell.
Its cases are listed below, the surest first, and PageDown shows more. A sure mistake is sometimes
the annotator's.
"""
    BINDINGS = [
        key("left", "move(0, -1)", "Previous column", "Choose the cell to the left"),
        key("right", "move(0, 1)", "Next column", "Choose the cell to the right"),
        key("up", "move(-1, 0)", "Previous row", "Choose the cell above"),
        key("down", "move(1, 0)", "Next row", "Choose the cell below"),
    ]

    _chosen: Place | None = None

    def question(self, side: Side[Confusion]) -> Query:
        return ShowConfusion()

    def _cursor(self, answer: Confusion) -> Place:
        """Returns the chosen cell, which is the commonest mistake until the user chooses."""
        if self._chosen and max(self._chosen) < len(answer.labels):
            return self._chosen
        worst = max(answer.cells, key=lambda cell: (cell.truth != cell.guess, cell.count))
        return worst.truth, worst.guess

    def action_move(self, down: int, right: int) -> None:
        if answer := self.own.answer:
            (row, column), total = self._cursor(answer), len(answer.labels)
            self.pick((row + down) % total * total + (column + right) % total)

    def pick(self, index: int) -> None:
        if answer := self.own.answer:
            self._chosen = divmod(index, len(answer.labels))
            self.scroll_home(animate=False)
            self.redraw()

    def draw_head(self, width: int, height: int, palette: Palette) -> list[Text]:
        if not (answer := self.own.answer) or not answer.cells:
            return []
        room = max(4, height - 1 - max(_LEAST_CASE_LINES, height // 3))
        return _table(answer, self._cursor(answer), width, room, palette)

    def draw(
        self, side: Side[Confusion], answer: Confusion, width: int, height: int, palette: Palette
    ) -> list[Text]:
        if not answer.cells:
            return []
        place = self._cursor(answer)
        found = (cell for cell in answer.cells if (cell.truth, cell.guess) == place)
        cell, (truth, guess) = next(found, Cell(*place, 0, [])), (answer.labels[at] for at in place)
        title = f"{truth}, rightly" if truth == guess else f"{truth} taken for {guess}"
        listed = f", the surest {len(cell.cases)}" if len(cell.cases) < cell.count else ""
        lines = [palette.rule(f"{title}: {cell.count:,}{listed}", width)]
        for case in cell.cases:
            where = Text(f"  {cells.shown(case.where)}", palette.muted)
            room = width - where.cell_len if where.cell_len < width // 3 else width
            line = cells.pad(_case(case, width, palette), room)
            lines.append(Text.assemble(line, where) if room < width else line)
        return lines
