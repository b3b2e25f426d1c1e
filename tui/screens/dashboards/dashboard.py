"""One run, live or not: its charts beside its playground."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from msgspec import structs
from textual.actions import parse
from textual.app import ComposeResult, SystemCommand
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.timer import Timer
from textual.widgets import Input

from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.logs.health import warnings
from tx_tui.engine.logs.history import History
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.status import Status
from tx_tui.tui.screens.dashboards.controls import RunControls
from tx_tui.tui.shell.keys import METRICS_CSV, MINOR, RUN_PAGE
from tx_tui.tui.widgets.charts.board import ChartBoard
from tx_tui.tui.widgets.dashboard.notices import Notices
from tx_tui.tui.widgets.dashboard.run_header import RunHeader
from tx_tui.tui.widgets.dashboard.system import SystemFigures
from tx_tui.tui.widgets.key_hints import KeyHints

if TYPE_CHECKING:
    from tx_tui.tui.widgets.playground.playground import Playground

_EAGER_SECONDS, _BUSY_SECONDS, _IDLE_SECONDS = 0.1, 0.5, 1.0
_ANNOUNCED_MARKS = ("saved", "validated", "lr", "note")
_GONE = "This run was renamed, moved or deleted. Esc lists the runs."


class Dashboard(RunControls):
    HELP = """
    Replay moves a cursor over the kept checkpoints, and every panel then answers for that step.
    """
    BINDINGS = [
        Binding(
            "left_square_bracket", "replay(-1)", "replay", tooltip="Replay: one checkpoint back"
        ),
        Binding("right_square_bracket", "replay(1)", "later", tooltip="Replay: one checkpoint on"),
        Binding("escape", "end_replay", "end replay", tooltip="End the replay"),
        Binding("d", "data", "data", group=MINOR, tooltip="The data: sizes, and what was dropped"),
        # The charts' keys work from the playground too, unless a view there has a use for them.
        *(
            replace(key, action=f"charts({key.action!r})", description="", show=False)
            for key in Binding.make_bindings(ChartBoard.BINDINGS)
        ),
    ]
    KEYLESS = [RUN_PAGE, METRICS_CSV]

    def __init__(self, run: RunFolder, history: History, beside: str | None = None) -> None:
        config = run.script() or run.config()
        info = task_info(config.task) if isinstance(config, RunConfig) else None
        super().__init__(run, info.kind if info else "texts", beside)
        self._history = history
        self._awaits_own_data = False
        if isinstance(config, RunConfig) and not run.corpus_dir.is_dir():
            from tx_tui.corpora.sources.catalog import CATALOG

            self._awaits_own_data = config.data.source not in CATALOG
        self._header = RunHeader(run.name, config, history)
        self._notices = Notices()
        self._system = SystemFigures()
        self.board = ChartBoard([history])
        self._monitor = Vertical(self.board, self._system, id="monitor")
        self._replay_step: int | None = None
        self._replay_note = ""
        self._known_marks: int | None = None
        self._eager_until = 0.0
        self._next_poll: Timer | None = None

    def compose(self) -> ComposeResult:
        yield self._header
        yield self._notices
        yield Horizontal(self._monitor, self.questions)
        yield KeyHints(screen_first=True)

    def on_mount(self) -> None:
        self._poll()

    def palette_commands(self) -> Iterator[SystemCommand]:
        from tx_tui.tui.screens.command_line import commands_on_run

        yield from super().palette_commands()
        if not self.run.script() and RunFolder.is_run(self.run.path):
            yield from commands_on_run(self.app, self.run)

    def prepare_playground(self, playground: "Playground") -> None:
        playground.follow(self.status)

    def refresh_status(self) -> None:
        self._eager_until = time.monotonic() + 1
        self._poll()

    def _read_status(self) -> Status:
        status = self.run.status()
        if RunFolder.is_run(self.run.path):
            return status
        state = "stopped" if self.status.live else self.status.state
        return structs.replace(self.status, state=state, cause=_GONE)

    def _poll(self) -> None:
        before, self.status = self.status, self._read_status()
        status = self.status
        busy = status.state in ("preparing", "training")
        self._system.show(self.run if busy else None)
        self._show()
        self._follow_status()
        if self._awaits_own_data and self.run.corpus_dir.is_dir():
            self._awaits_own_data = False
            self.notify("Your data is ready. d shows its sizes, and what was dropped.", timeout=10)
        if (status.state, status.abilities) != (before.state, before.abilities):
            self.refresh_bindings()
            # A question that came up under the user's typing would be answered by it.
            typing = isinstance(self.focused, Input)
            if status.diverged and before.live and self.is_active and not typing:
                self.action_resume()

        if self._next_poll:
            self._next_poll.stop()
        eager = time.monotonic() < self._eager_until
        seconds = _EAGER_SECONDS if eager else _BUSY_SECONDS if busy else _IDLE_SECONDS
        self._next_poll = self.set_timer(seconds, self._poll)

    def _follow_status(self) -> None:
        if self.playground:
            self.playground.follow(self.status)

    def _notes(self) -> list[str]:
        return []

    def _show(self) -> None:
        self._header.show(self.status, self._replay_note)
        self._notices.show(self.status, warnings(self._history, self.status), self._notes())

    def on_chart_board_updated(self) -> None:
        """Say what the engine did with a command, once it has done it."""
        marks = self._history.marks
        for mark in [] if self._known_marks is None else marks[self._known_marks :]:
            if mark.kind in _ANNOUNCED_MARKS:
                self.notify(
                    f"Step {mark.step:,}: {mark.text}", timeout=8 if mark.kind == "note" else 2
                )
        if self._history.caught_up:
            self._known_marks = len(marks)
        if self.status.state != "training":
            self._show()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "charts":
            return self.board.check_action(*parse(str(parameters[0]))[1:])
        replaying = self._replay_step is not None
        has_begun = self.playground is not None and self.status.step > 0
        applies = {
            "replay": replaying or (has_begun and parameters == (-1,)),
            "end_replay": replaying and not self.maximized,
            "data": self.run.corpus_dir.is_dir(),
        }
        return applies.get(action, True) and super().check_action(action, parameters)

    async def action_charts(self, action: str) -> None:
        await self.board.run_action(action)

    def action_page(self) -> None:
        self.app.open_page(self.run)

    def action_csv(self) -> None:
        from tx_tui.tui.widgets.sharing import offer_csv

        offer_csv(self.app, [self._history], self.run.name)

    def action_data(self) -> None:
        from tx_tui.corpora.tokenization.corpus import Corpus
        from tx_tui.tui.screens.preview import RunData

        with self.app.reporting():
            self.app.push_screen(RunData(Corpus.load(self.run.corpus_dir).summary))

    def action_replay(self, direction: int) -> None:
        steps = [checkpoint.step for checkpoint in self.run.checkpoints()]
        if not steps:
            self.notify("There is no checkpoint yet.")
        elif self._replay_step is None:
            earlier = [step for step in steps if step < self.status.step]
            self._replay((earlier or steps)[-1], steps)
        elif direction < 0:
            earlier = [step for step in steps if step < self._replay_step]
            self._replay(max(earlier, default=steps[0]), steps)
        else:
            self._replay(next((step for step in steps if step > self._replay_step), None), steps)

    def action_end_replay(self) -> None:
        self._replay(None, [])

    def _replay(self, step: int | None, steps: list[int]) -> None:
        assert self.playground
        self._replay_step = self.board.replay_step = self.playground.replay_step = step
        self._replay_note = (
            ""
            if step is None
            else f"replay: step {step:,} ({steps.index(step) + 1} of {len(steps)})"
        )
        self._show()
        self.refresh_bindings()
