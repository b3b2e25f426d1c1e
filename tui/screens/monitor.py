"""Charts alone: another tool's log, or several runs overlaid."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal
from textual.content import Content
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Static

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.printable import printable
from tx_tui.engine.logs.discover import LogFinder
from tx_tui.engine.logs.health import warnings
from tx_tui.engine.logs.history import History
from tx_tui.tui.widgets.charts.board import ChartBoard
from tx_tui.tui.widgets.charts.render.panels import COLOURS
from tx_tui.tui.widgets.dashboard.system import SystemFigures
from tx_tui.tui.widgets.key_hints import KeyHints

LOOK_SECONDS = 1.0
_LOOKING_SHARE = 0.02  # of the time, so a large folder is searched less often
_GROWING_SECONDS = 30  # how long a log counts as growing after it last did
_MOST_WARNINGS = 3
_MOST_SETTINGS_BELOW = 6  # a longer table stands beside the charts, if there is room


class MonitorScreen(Screen[None]):
    HELP = "Logs are followed as they grow, and never changed. New ones in a folder join."
    AUTO_FOCUS = "ChartBoard"
    ALLOW_IN_MAXIMIZED_VIEW = "KeyHints"
    DEFAULT_CSS = """
    MonitorScreen {
        & > Horizontal { height: 1; padding: 0 1; }
        & #logs { width: 1fr; }
        & #logs, & #warnings { text-wrap: nowrap; text-overflow: ellipsis; }
        & #warnings { display: none; padding: 0 1; color: $text-warning; }
        & #waiting { height: 1fr; padding: 1 2; content-align: center middle; text-align: center }
        &.-wide > .-tall { layout: horizontal; }
        &.-wide .-tall RunTable { width: auto; max-width: 36%; height: 1fr; max-height: 100%; }
        &.-wide .-tall RunTable.-maximized { width: 1fr; max-width: 100%; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "next_panel", "focus", tooltip="Go to the next panel")
    ]

    def __init__(self, histories: Sequence[History], finder: LogFinder | None = None) -> None:
        super().__init__()
        self.board = ChartBoard(histories)
        self._heading = Static(id="logs")
        self._warnings = Static(id="warnings")
        self._system = SystemFigures()
        self._charts, self._waiting = Container(), Static(id="waiting")
        self._finder, self._problem = finder, ""
        self._loaded = False
        self._growing_until = 0.0

    def compose(self) -> ComposeResult:
        with Horizontal():
            yield self._heading
            yield self._system
        yield self._warnings
        with self._charts:
            yield self._waiting
            yield self.board
            yield from self._table()
        yield KeyHints(screen_first=True)

    def _table(self) -> Iterator[Widget]:
        if len(self.board.histories) > 1:
            from tx_tui.tui.widgets.charts.run_table import RunTable  # a slow import

            table = RunTable(self.board)
            self._charts.set_class(len(table.settings) > _MOST_SETTINGS_BELOW, "-tall")
            yield table

    def on_mount(self) -> None:
        self._show()
        self.set_interval(5, self._show)  # a stall, or the end of growth, sends no message
        if self._finder:
            self.run_worker(self._look_for_logs(self._finder))

    async def _look_for_logs(self, finder: LogFinder) -> None:
        pause = LOOK_SECONDS
        while True:
            await asyncio.sleep(pause)
            started = time.monotonic()
            try:
                await asyncio.to_thread(finder.look)
                self._problem = ""
            except UserError as error:
                self._problem = printable(str(error))
            pause = max(LOOK_SECONDS, min((time.monotonic() - started) / _LOOKING_SHARE, 30))
            if finder.histories != self.board.histories:
                await self._show_logs(finder.histories)

    async def _show_logs(self, histories: list[History]) -> None:
        board, old = self.board, self.board.histories
        for history in histories:
            while history not in old and not history.caught_up:
                await asyncio.to_thread(history.poll)
        hidden = [old[place] for place in board.hidden_runs]
        hidden += [history for history in histories[COLOURS:] if history not in old]
        async with self.batch():
            await self.query("RunTable").remove()
            board.histories = list(histories)
            board.hidden_runs = frozenset(at for at, one in enumerate(histories) if one in hidden)
            await self._charts.mount_all(self._table())
            self._show()
        board.redraw()
        if self.focused is None:
            board.focus()

    def on_chart_board_updated(self) -> None:
        if self._loaded:
            self._growing_until = time.monotonic() + _GROWING_SECONDS
        self._loaded = True
        self._show()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "next_panel" or len(self.board.histories) > 1

    def action_next_panel(self) -> None:
        self.focus_next()

    def _show(self) -> None:
        histories = self.board.histories
        self.board.display, self._waiting.display = bool(histories), not histories
        if not histories and self._finder:
            why = printable(self._finder.waiting_for)
            _update(self._waiting, Content.assemble(("Waiting for a log\n\n", "bold"), why))
        growing = self._system.active = time.monotonic() < self._growing_until
        alone = histories[0] if len(histories) == 1 else None
        facts = [f"{alone.step_name} {round(alone.last_step, 4):,}"] if alone else []
        facts += ["growing"] if growing else []
        name = alone.name if alone else f"{len(histories)} runs"
        _update(self._heading, Content.assemble((name, "bold"), *(f" · {fact}" for fact in facts)))

        shown = [one for place, one in enumerate(histories) if place not in self.board.hidden_runs]
        lines = [f"! {self._problem}"] if self._problem else []
        lines += [
            f"! {text}" if alone else f"! {history.name}: {text}"
            for history in shown
            for text in warnings(history, history.run.status() if history.run else None)
        ]
        lines += [
            text if alone else f"{history.name}: {text}"
            for history in shown
            for text in (*history.notes, *history.standing_notes)
        ]
        if (more := len(lines) - _MOST_WARNINGS) > 0:
            lines[_MOST_WARNINGS - 1] = f"(+{more} more) {lines[_MOST_WARNINGS - 1]}"
        self._warnings.display = bool(lines)
        _update(self._warnings, Content("\n".join(lines[:_MOST_WARNINGS])))


def _update(line: Static, text: Content) -> None:
    """Only on a change: an idle screen writes nothing to the terminal."""
    old = str(line.content)
    if text.plain != old:
        line.update(text, layout=text.plain.count("\n") != old.count("\n"))
