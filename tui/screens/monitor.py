"""Charts alone: another tool's log, or several runs overlaid."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.content import Content
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Static

from tx_tui.corpora.common.printable import printable
from tx_tui.corpora.errors import UserError
from tx_tui.engine.logs.finding.discover import LogFinder
from tx_tui.engine.logs.health import HealthWarning, warnings
from tx_tui.engine.logs.history import History
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.machine_log import current_sample
from tx_tui.tui.shell.keys import METRICS_CSV, REPORT
from tx_tui.tui.widgets.charts.comparison import ComparisonBoard
from tx_tui.tui.widgets.dashboard.notices import SHOW_SHAPES, unread
from tx_tui.tui.widgets.dashboard.system import SystemFigures
from tx_tui.tui.widgets.key_hints import KeyHints

if TYPE_CHECKING:
    from tx_tui.tui.widgets.charts.run_table import RunTable

LOOK_SECONDS = 1.0
_LOOKING_SHARE = 0.02  # of the time, so a large folder is searched less often
_GROWING_SECONDS = 30  # how long a log counts as growing after it last did
_MOST_WARNINGS = 3
_MOST_RUNS_BELOW = 10  # a longer table stands beside the charts, if there is room
_ROWS_FOR_ALL_WARNINGS = 30


class MonitorScreen(Screen[None]):
    HELP = "Logs are followed as they grow, and never changed. New ones in a folder join."
    AUTO_FOCUS = "ChartBoard"
    ALLOW_IN_MAXIMIZED_VIEW = "KeyHints"
    DEFAULT_CSS = """
    MonitorScreen {
        & #logs, & SystemFigures { padding: 0 1; }
        & #logs { text-wrap: nowrap; text-overflow: ellipsis; }
        & #warnings { display: none; max-height: 25%; padding: 0 1; color: $text-warning; }
        & #waiting { height: 1fr; padding: 1 2; content-align: center middle; text-align: center }
        &.-wide > .-tall { layout: horizontal; }
        &.-wide .-tall RunTable { width: auto; max-width: 55%; height: 1fr; max-height: 100%; }
        &.-wide .-tall RunTable.-maximized { width: 1fr; max-width: 100%; }
    }
    """
    BINDINGS = [Binding("tab", "next_panel", "focus", tooltip="Go to the next panel")]
    KEYLESS = [SHOW_SHAPES, REPORT, METRICS_CSV]

    def __init__(self, histories: Sequence[History], finder: LogFinder | None = None) -> None:
        super().__init__()
        self.board = ComparisonBoard(histories)
        self._heading = Static(id="logs")
        self._warnings = Static(id="warnings")
        self._system = SystemFigures()
        self._charts, self._waiting = Container(), Static(id="waiting")
        self._finder, self._problem = finder, ""
        self._run_table: RunTable | None = None
        self._warned: dict[History, tuple[object, list[HealthWarning]]] = {}
        self._loaded = False
        self._growing_until = 0.0

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self._warnings
        with self._charts:
            yield self._waiting
            yield self.board
            yield from self._table()
        yield self._system
        yield KeyHints(screen_first=True)

    def _table(self) -> Iterator[Widget]:
        if len(self.board.histories) > 1:
            from tx_tui.tui.widgets.charts.run_table import RunTable  # a slow import

            self._run_table = RunTable(self.board)
            self._charts.set_class(len(self.board.histories) > _MOST_RUNS_BELOW, "-tall")
            yield self._run_table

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
        async with self.batch():
            await self.query("RunTable").remove()
            self._run_table, board.chosen = None, None
            board.compare(histories)
            await self._charts.mount_all(self._table())
            self._show()
        board.redraw()
        self.refresh_bindings()
        if self.focused is None:
            board.focus()

    def on_chart_board_updated(self) -> None:
        if self._loaded:
            self._growing_until = time.monotonic() + _GROWING_SECONDS
        if self._run_table and not self._loaded:
            self._run_table.update_rows()
        if not self._loaded:
            self.refresh_bindings()
        self._loaded = True
        self._show()

    def on_comparison_board_regrouped(self) -> None:
        if self._run_table:
            self._run_table.update_rows()
        self._show()

    def on_resize(self) -> None:
        self._show()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "shapes":
            return any(history.shapes for history in self.board.histories)
        return len(self.board.histories) >= {"next_panel": 2, "report": 1, "csv": 1}.get(action, 0)

    def action_report(self) -> None:
        from tx_tui.tui.widgets.sharing import offer_report

        sweep = self._finder and self._finder.sweep
        stem = sweep.name if sweep else "report"
        offer_report(self.app, self.board.histories, stem, self.board.asked)

    def action_csv(self) -> None:
        from tx_tui.tui.widgets.sharing import offer_csv

        first, *others = self.board.histories
        offer_csv(self.app, self.board.histories, "runs" if others else first.name)

    def action_shapes(self) -> None:
        from tx_tui.tui.widgets.dashboard.shapes import LineShapes

        logs = {one.name: one.shapes for one in self.board.histories if one.shapes}
        self.app.push_screen(LineShapes(logs))

    def action_next_panel(self) -> None:
        self.focus_next()

    def _show(self) -> None:
        histories = self.board.histories
        self.board.display, self._waiting.display = bool(histories), not histories
        if not histories and self._finder:
            why = printable(self._finder.waiting_for)
            _update(self._waiting, Content.assemble(("Waiting for a log\n\n", "bold"), why))
        growing = time.monotonic() < self._growing_until
        # Only a sweep's runs are sure to share one machine.
        swept = [one.run for one in histories if one.run and self._finder and self._finder.sweep]
        self._system.show(next(filter(current_sample, filter(RunFolder.is_live, swept)), None))
        name, facts = self._title(growing)
        _update(self._heading, Content.assemble((name, "bold"), *(f" · {fact}" for fact in facts)))

        comparison = self.board.comparison
        shown = [history for history in histories if history not in self.board.hidden]
        whose = {history: f"{name}: " for history, name in comparison.names.items()}
        lines = [f"! {text}" for text in (self._problem, comparison.caveat(shown)) if text]
        troubled: dict[tuple[bool, str], list[History]] = {}  # by (is minor, text)
        for history in shown:
            status = history.run.status() if history.run else None
            if status and status.state == "failed" and not status.diverged:
                failure = printable(f"Failed: {status.cause}")
                troubled.setdefault((False, failure), []).append(history)
            for warning in self._troubles(history):
                troubled.setdefault((not warning.is_divergence, warning.text), []).append(history)
        for (_, text), (first, *others) in sorted(troubled.items(), key=lambda item: item[0][0]):
            who = f"{len(others) + 1} runs: " if others else whose.get(first, "")
            lines.append(f"! {who}{text}")
        lines += [
            whose.get(history, "") + text
            for history in shown
            for text in (*unread(history.shapes), *history.notes, *history.standing_notes)
        ]
        is_tight = self._run_table and self.size.height < _ROWS_FOR_ALL_WARNINGS
        most = 1 + bool(comparison.caveat(shown)) if is_tight else _MOST_WARNINGS
        if (more := len(lines) - most) > 0:
            lines[most - 1] = f"(+{more} more) {lines[most - 1]}"
        self._warnings.display = bool(lines)
        _update(self._warnings, Content("\n".join(lines[:most])))

    def _title(self, growing: bool) -> tuple[str, list[str]]:
        histories = self.board.histories
        if len(histories) != 1:
            return f"{len(histories)} runs", ["growing"] * growing
        (alone,) = histories
        return alone.name, [f"{alone.step_name} {round(alone.last_step, 4):,}"] + [
            "growing"
        ] * growing

    def _troubles(self, history: History) -> list[HealthWarning]:
        """Returns a run's warnings, judged anew only after a change or while it may stall."""
        status = history.run.status() if history.run else None
        version = history.revision, history.caught_up, status
        if self._warned.get(history, [None])[0] != version or (status and status.live):
            self._warned[history] = version, warnings(history, status)
        return self._warned[history][1]


def _update(line: Static, text: Content) -> None:
    """Updates a line only if it changed, so that an idle screen writes nothing to the terminal."""
    old = str(line.content)
    if text.plain != old:
        line.update(text, layout=line.id != "logs")
