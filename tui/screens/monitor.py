"""Charts alone: another tool's log, or several runs overlaid."""

import time
from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from tx_tui.engine.logs.health import warnings
from tx_tui.engine.logs.history import History
from tx_tui.tui.widgets.charts.board import ChartBoard
from tx_tui.tui.widgets.dashboard.system import SystemFigures
from tx_tui.tui.widgets.key_hints import KeyHints

_GROWING_SECONDS = 30  # how long a log counts as growing after it last did
_MOST_WARNINGS = 3
_MOST_SETTINGS_BELOW = 6  # a longer table stands beside the charts, if there is room


class MonitorScreen(Screen[None]):
    HELP = "Logs are followed as they grow, and never changed."
    AUTO_FOCUS = "ChartBoard"
    ALLOW_IN_MAXIMIZED_VIEW = "KeyHints"
    DEFAULT_CSS = """
    MonitorScreen {
        & > Horizontal { height: 1; padding: 0 1; }
        & #logs { width: 1fr; }
        & #logs, & #warnings { text-wrap: nowrap; text-overflow: ellipsis; }
        & #warnings { display: none; padding: 0 1; color: $text-warning; }
        &.-wide > .-tall { layout: horizontal; }
        &.-wide .-tall RunTable { width: auto; max-width: 36%; height: 1fr; max-height: 100%; }
        &.-wide .-tall RunTable.-maximized { width: 1fr; max-width: 100%; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "next_panel", "focus", tooltip="Go to the next panel")
    ]

    def __init__(self, histories: Sequence[History]) -> None:
        super().__init__()
        self.board = ChartBoard(histories)
        self._heading = Static(id="logs")
        self._warnings = Static(id="warnings")
        self._system = SystemFigures()
        self._loaded = False
        self._growing_until = 0.0

    def compose(self) -> ComposeResult:
        with Horizontal():
            yield self._heading
            yield self._system
        yield self._warnings
        with Container() as both:
            yield self.board
            if len(self.board.histories) > 1:
                from tx_tui.tui.widgets.charts.run_table import RunTable  # a slow import

                table = RunTable(self.board)
                both.set_class(len(table.settings) > _MOST_SETTINGS_BELOW, "-tall")
                yield table
        yield KeyHints(screen_first=True)

    def on_mount(self) -> None:
        self._show()
        self.set_interval(5, self._show)  # a stall, or the end of growth, sends no message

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
        growing = self._system.active = time.monotonic() < self._growing_until
        alone = histories[0] if len(histories) == 1 else None
        facts = [f"step {alone.last_step:,}"] if alone else []
        facts += ["growing"] if growing else []
        name = alone.name if alone else f"{len(histories)} runs"
        _update(self._heading, Content.assemble((name, "bold"), *(f" · {fact}" for fact in facts)))

        lines = [
            f"! {text}" if alone else f"! {history.name}: {text}"
            for place, history in enumerate(histories)
            if place not in self.board.hidden_runs
            for text in warnings(history, history.run.status() if history.run else None)
        ]
        self._warnings.display = bool(lines)
        _update(self._warnings, Content("\n".join(lines[:_MOST_WARNINGS])))


def _update(line: Static, text: Content) -> None:
    """Only on a change: an idle screen writes nothing to the terminal."""
    old = str(line.content)
    if text.plain != old:
        line.update(text, layout=text.plain.count("\n") != old.count("\n"))
