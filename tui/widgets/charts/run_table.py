"""The overlaid runs side by side, with the settings in which they differ."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.coordinate import Coordinate
from textual.widgets import DataTable

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.printable import printable
from tx_tui.engine.logs.history import History
from tx_tui.tui.widgets.charts.board import ChartBoard
from tx_tui.tui.widgets.charts.render.canvas import clip
from tx_tui.tui.widgets.charts.render.panels import run_letter
from tx_tui.tui.widgets.charts.surface import curve_colour

_WIDEST_CELL = 28


def differing_settings(histories: Sequence[History]) -> dict[str, list[str]]:
    """Each setting's value in every run; blank for another tool's log."""
    settings: dict[History, dict[str, Any]] = {}
    for history in histories:
        with suppress(UserError):  # a damaged config leaves the curves readable
            if history.run:
                settings[history] = history.run.settings()
    return {
        key: [_text(settings.get(history, {}).get(key, "")) for history in histories]
        for key in dict.fromkeys(key for own in settings.values() for key in own)
        if len({repr(own.get(key)) for own in settings.values()}) > 1
    }


def _text(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    if isinstance(value, dict):
        return " ".join(f"{key} {part}" for key, part in value.items())
    return str(value).lower() if isinstance(value, bool) else printable(str(value))


class RunTable(DataTable[Text]):
    HELP = "A column for each run, and a row for each setting that is not the same in all."
    ALLOW_MAXIMIZE = True
    BINDING_GROUP_TITLE = "Runs"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "select_cursor", "show/hide", tooltip="Show or hide this run's curves")
    ]
    DEFAULT_CSS = """
    RunTable, RunTable:focus {
        height: auto;
        max-height: 32%;
        border: round $border-blurred;
        border-title-color: $foreground;
        border-title-style: bold;
        background: transparent;
        background-tint: transparent;
        scrollbar-size-horizontal: 1;
        &.-maximized { height: 1fr; max-height: 100%; }
        & > .datatable--header, & > .datatable--fixed {
            background: $background;
            background-tint: transparent;
        }
    }
    RunTable:focus { border: round $border; }
    RunTable:focus > .datatable--cursor { text-style: bold underline; }
    """

    def __init__(self, board: ChartBoard) -> None:
        super().__init__(fixed_columns=1, cursor_foreground_priority="renderable")
        self._board = board
        self.settings = differing_settings(board.histories)
        self.border_title = "Settings that differ" if self.settings else "Runs"
        self.show_cursor = False

    def on_mount(self) -> None:
        self.watch(self.app, "theme", self._fill)
        self.set_interval(1, self._show_steps)

    def on_focus(self) -> None:
        self.show_cursor = True

    def on_blur(self) -> None:
        self.show_cursor = False

    def _fill(self) -> None:
        cursor, dark = self.cursor_coordinate, self.app.current_theme.dark
        self.clear(columns=True)
        self.add_column("")
        for place, history in enumerate(self._board.histories):
            name = f"{run_letter(place)} {clip(history.name, _WIDEST_CELL)}"
            self.add_column(Text(name, curve_colour(place, dark)))
        for key, values in ({"step": self._steps()} | self.settings).items():
            self.add_row(Text(key), *(Text(clip(value, _WIDEST_CELL)) for value in values))
        self.cursor_coordinate = Coordinate(cursor.row, max(cursor.column, 1))

    def _steps(self) -> list[str]:
        return [
            "hidden" if place in self._board.hidden_runs else f"{history.last_step:,}"
            for place, history in enumerate(self._board.histories)
        ]

    def _show_steps(self) -> None:
        for column, text in enumerate(self._steps(), 1):
            if self.get_cell_at(cell := Coordinate(0, column)).plain != text:
                self.update_cell_at(cell, Text(text), update_width=True)

    def on_data_table_cell_selected(self, event: DataTable.CellSelected) -> None:
        if event.coordinate.column:
            self._board.hidden_runs ^= {event.coordinate.column - 1}
            self._show_steps()
