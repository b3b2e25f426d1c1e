"""The compared runs as a table: a row for each, with its results and the settings that differ."""

from rich.text import Text
from textual import getters
from textual.binding import Binding
from textual.coordinate import Coordinate
from textual.widgets import DataTable

from tx_tui.engine.config.scores import Score
from tx_tui.engine.experiments.table import Column, ResultRow, ResultTable, judge_among
from tx_tui.tui.shell.base_app import BaseApp
from tx_tui.tui.shell.keys import Keyless
from tx_tui.tui.shell.phrases import plain
from tx_tui.tui.widgets.charts.comparison import ComparisonBoard
from tx_tui.tui.widgets.charts.picker import RankPicker
from tx_tui.tui.widgets.charts.render.canvas import clip
from tx_tui.tui.widgets.charts.render.panels import run_letter
from tx_tui.tui.widgets.charts.surface import curve_colour

_WIDEST_CELL = 28
_ALARMING = ("diverged", "failed", "interrupted")


class RunTable(DataTable[Text]):
    HELP = """
    A row for each run. A column gives each run's best value, with its step after @, or its last
    one. A metric whose name doesn't tell which way is better ranks nothing until you say so with
    `b`. Only the settings that differ have a column.

    Runs that differ in their seed alone share a letter and a curve: their mean, between faint
    lines for the lowest and the highest. A seed that diverged is left out of it. Where there are
    more curves than colours, the first rows get them.
    """
    ALLOW_MAXIMIZE = True
    BINDING_GROUP_TITLE = "Runs"
    BINDINGS = [
        Binding("right", "sort(1)", "sort", key_display="←→", tooltip="Sort by the next column"),
        Binding("left", "sort(-1)", show=False),
        Binding("b", "rank", "rank", tooltip="Rank by any metric, at its lowest or its highest"),
        Binding("enter", "open", "open", tooltip="Open this run"),
        Binding("x", "hide", "cross out", tooltip="Hide this run's curves, or show them again"),
    ]
    KEYLESS = [
        Keyless("group", "Seeds in the table: a row for each, or for their mean"),
        Keyless("reverse", "Sort the other way round"),
    ]
    DEFAULT_CSS = """
    RunTable, RunTable:focus {
        height: auto;
        max-height: 50%;
        border: round $border-blurred;
        border-title-color: $foreground;
        border-title-style: bold;
        border-subtitle-color: $text-muted;
        background: transparent;
        background-tint: transparent;
        scrollbar-size: 1 1;
        &.-maximized { height: 1fr; max-height: 100%; }
        & > .datatable--header, & > .datatable--fixed {
            background: $background;
            background-tint: transparent;
        }
    }
    RunTable:focus { border: round $border; }
    RunTable:focus > .datatable--cursor, RunTable:focus > .datatable--fixed-cursor {
        background: $primary 30%;
        color: $foreground;
        text-style: bold underline;
    }
    """
    app = getters.app(BaseApp)

    def __init__(self, board: ComparisonBoard) -> None:
        super().__init__(
            fixed_columns=1,
            cursor_type="row",
            cursor_foreground_priority="renderable",
            show_cursor=False,
        )
        self._board = board
        self._table = ResultTable(board.comparison, board.asked)
        self._sorted_by: Column | None = None
        self._reversed = self._grouped = False
        self._columns: list[Column] = []
        self._rows: list[ResultRow] = []
        self._shown: list[list[Text]] = [[]]
        self._seed_note, self._captions = board.comparison.seed_note(), ("", "")

    def on_mount(self) -> None:
        self.watch(self.app, "theme", self.update_rows)
        self.set_interval(1, self.update_rows)

    def on_focus(self) -> None:
        self.show_cursor = True
        self._choose()

    def on_blur(self) -> None:
        self.show_cursor = False
        self._choose()

    def on_data_table_row_highlighted(self) -> None:
        self._choose()

    @property
    def _row(self) -> ResultRow:
        return self._rows[self.cursor_row]

    def _choose(self) -> None:
        chosen = self._row.histories[0] if self.show_cursor and self._rows else None
        if chosen is not self._board.chosen:
            self._board.chosen = chosen
            self.update_rows()
            self._board.redraw()

    def update_rows(self) -> None:
        """Writes only the cells that changed, so that an idle table sends the terminal nothing."""
        board = self._board
        self._columns, rows = self._table.read(self._grouped)
        column = self._sort_column()
        self._rows = self._table.in_order(rows, column, self._reversed)
        places = board.places()
        board.order = [history for row in self._rows for history in row.histories]
        judge, was_ranked = judge_among(self._columns), board.ranked
        board.ranked = self._table.best_first()
        if board.places() != places or board.ranked != was_ranked:
            board.redraw()
        cells = [[self._header(one, column) for one in self._columns], *self._cells()]
        if cells[0] != self._shown[0] or len(cells) != len(self._shown):
            across = self.scroll_x
            self.clear(columns=True)
            self.add_columns(*cells[0])
            self.add_rows(cells[1:])
            self.call_after_refresh(self.scroll_to, across, animate=False)
        else:
            for row, (new, old) in enumerate(zip(cells[1:], self._shown[1:], strict=True)):
                for at, cell in enumerate(new):
                    if cell != old[at]:
                        self.update_cell_at(Coordinate(row, at), cell, update_width=True)
        self._shown = cells
        for at, one in enumerate(self._rows):
            if board.chosen in one.histories and at != self.cursor_row:
                self.move_cursor(row=at)
        title = "Mean and range of the seeds" if self._grouped else "Runs"
        if judge and judge == column and not self._reversed:
            title += f", {'lowest' if judge.direction == 'min' else 'highest'} first"
        elif not judge and any(one.kind == "result" for one in self._columns):
            title += ", not ranked: b says which way is better"
        note = (board.caught_up and self._table.ranking.problem()) or self._seed_note
        if self._captions != (title, note):
            self._captions = title, note
            self.border_title, self.border_subtitle = plain(title), plain(note)

    def _sort_column(self) -> Column:
        if self._sorted_by in self._columns:
            return self._sorted_by
        return judge_among(self._columns) or self._columns[0]

    def _header(self, column: Column, sorted_by: Column) -> Text:
        falls = column.highest_first != self._reversed
        sign = ("↓" if falls else "↑") * (column == sorted_by)
        return Text("  " * (column.kind == "name") + clip(column.title, _WIDEST_CELL) + sign)

    def _cells(self) -> list[list[Text]]:
        board, theme = self._board, self.app.current_theme
        places = {one: at for variant, at in board.places().items() for one in variant.histories}
        lines = []
        for row in self._rows:
            is_hidden = board.hidden.issuperset(row.histories)
            line = [Text(clip(row.cells[column].text, _WIDEST_CELL)) for column in self._columns]
            own = {places.get(history) for history in row.histories}
            place = own.pop() if len(own) == 1 and not is_hidden else None
            letter = "-" if is_hidden else " " if place is None else run_letter(place)
            colour = "" if place is None else curve_colour(place, theme.dark)
            line[0] = Text.assemble((f"{letter} {line[0]}", colour))
            for column, cell in zip(self._columns, line, strict=True):
                if is_hidden:
                    cell.stylize("dim")
                elif column.kind == "state" and any(word in cell.plain for word in _ALARMING):
                    cell.stylize(f"bold {self.app.theme_variables['text-error']}")
            lines.append(line)
        return lines

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        has_runs = any(history.run for history in self._board.histories)
        return {"group": self._board.has_seeds, "open": has_runs}.get(action, True)

    def action_sort(self, direction: int) -> None:
        at = (self._columns.index(self._sort_column()) + direction) % len(self._columns)
        self._sort(self._columns[at], reverse=False)
        self.call_after_refresh(self._reveal, at)

    def _reveal(self, at: int) -> None:
        right = sum(one.get_render_width(self) for one in self.ordered_columns[: at + 1])
        self.scroll_to(max(right - self.scrollable_content_region.width, 0), animate=False)

    def action_reverse(self) -> None:
        self._sort(self._sort_column(), not self._reversed)

    def on_data_table_header_selected(self, event: DataTable.HeaderSelected) -> None:
        column = self._columns[event.column_index]
        self._sort(column, column == self._sort_column() and not self._reversed)

    def _sort(self, column: Column, reverse: bool) -> None:
        self._sorted_by, self._reversed = column, reverse
        self._start_at_the_top()

    def action_rank(self) -> None:
        shown = [self._sort_column(), *self._columns]
        names = [one.key for one in shown if one.kind == "result"]
        self.app.push_screen(RankPicker([*names, *self._table.ranking.metrics()], self._rank))

    def _rank(self, score: Score) -> None:
        self._board.asked.append(score)
        self._sorted_by, self._reversed = None, False
        self._start_at_the_top()
        self.call_after_refresh(self._reveal, 0)

    def action_group(self) -> None:
        self._grouped = not self._grouped
        self._start_at_the_top()

    def _start_at_the_top(self) -> None:
        self._board.chosen = None
        self.update_rows()
        self.move_cursor(row=0)
        self._choose()

    def action_hide(self) -> None:
        own, hidden = set(self._row.histories), self._board.hidden
        self._board.hidden = hidden - own if own <= hidden else hidden | own
        self.update_rows()
        self._board.redraw()
        self._board.post_message(self._board.Regrouped())

    def action_open(self) -> None:
        if runs := [history.run for history in self._row.histories if history.run]:
            self.app.open_runs(runs)
        else:
            self.notify("This is another tool's log: it has charts, and no model to question.")
