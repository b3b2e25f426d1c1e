"""The dashboard of somebody's own script: its charts, its output, and perhaps its model."""

import asyncio
import time

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal

from tx_tui.engine.logs.formats.printed.log import PrintedLog
from tx_tui.engine.logs.formats.printed.script_output import output_of
from tx_tui.engine.logs.formats.printed.shapes import ShapeReport
from tx_tui.engine.logs.history import History
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.watching.joint import Joint
from tx_tui.tui.screens.dashboards.dashboard import Dashboard
from tx_tui.tui.shell.background import in_background
from tx_tui.tui.widgets.dashboard.notices import SHOW_SHAPES, unread
from tx_tui.tui.widgets.dashboard.output import OutputPanel
from tx_tui.tui.widgets.dashboard.shapes import LineShapes
from tx_tui.tui.widgets.dashboard.texts import TextPanel
from tx_tui.tui.widgets.key_hints import KeyHints

_OWN_CHECKPOINTS = "This script keeps its own checkpoints: only it can save, validate or resume."
_UNSAVED = "What the script has not saved is lost, and only you can start it again."
_ROWS_FOR_THREE_PANELS = 36
_READING_SHARE = 0.2  # of the time, to spare the script while its output is read for shapes


class ScriptDashboard(Dashboard):
    HELP = """
    Your own script. Under `tx-tui run`, what it prints is charted and can be searched. If it calls
    `watch`, it can be paused; given its optimiser, its rate can be changed; and given a
    function that writes, or a transformers model, it can be questioned. It keeps its own
    checkpoints, so there is no replay. Quitting leaves it running.
    """
    DEFAULT_CSS = """
    ScriptDashboard #words { height: 30%; min-height: 6; }
    ScriptDashboard #words.-alone { height: 1fr; }
    """
    BINDINGS = [
        Binding("v", "output", "output", tooltip="Read what the script printed, then its texts"),
        Binding("k", "interrupt", "stop", tooltip="Stop the script, after a question"),
        Binding("r,left_square_bracket", "explain", show=False),
    ]
    KEYLESS = [SHOW_SHAPES]

    def __init__(self, run: RunFolder, history: History, beside: str | None = None) -> None:
        super().__init__(run, history, beside)
        self._output = OutputPanel(run.output_path) if run.output_path.exists() else None
        self._texts: TextPanel | None = None
        self._words = Horizontal(*filter(None, [self._output]), id="words")
        self._words.display = False
        self._panels = Horizontal(self._monitor, self.questions)
        self.questions.display = False
        self._printed: PrintedLog | None = None

    def compose(self) -> ComposeResult:
        yield from (self._header, self._notices)
        yield self._panels
        yield self._words
        yield KeyHints(screen_first=True)

    def on_mount(self) -> None:
        self.set_focus(self.board)
        if self._history.shapes is None and (printed := output_of(self.run)):
            self.run_worker(self._read_shapes(printed))

    async def _read_shapes(self, printed: PrintedLog) -> None:
        """Reads the output again for its shapes, as the run's events hold only the metrics."""
        while not Joint(self.run).requested:  # then the script logs its own metrics
            started = time.monotonic()
            await in_background(lambda: list(printed.poll()))
            if printed.shapes and not self._printed:
                self._printed = printed
                self.refresh_bindings()
            await asyncio.sleep(
                1 if printed.caught_up else (time.monotonic() - started) / _READING_SHARE
            )
        self._printed = None
        self.refresh_bindings()

    @property
    def _shapes(self) -> list[ShapeReport]:
        return self._printed.shapes if self._printed else self._history.shapes or []

    def _notes(self) -> list[str]:
        return [*unread(self._shapes), *self._history.notes]

    def action_shapes(self) -> None:
        self.app.push_screen(LineShapes({self.run.name: self._shapes}))

    def on_resize(self) -> None:
        self._arrange_panels()

    def on_descendant_blur(self) -> None:
        self.call_after_refresh(self._arrange_panels)

    def _arrange_panels(self) -> None:
        """A panel that has nothing to show leaves its room to the others."""
        has_words = bool(self._texts or (self._output and not self._output.is_empty))
        has_charts = bool(self._history.series) or not self._history.caught_up
        is_alone = has_words and not (has_charts or self.questions.display)
        fits = not self.questions.display or self.size.height >= _ROWS_FOR_THREE_PANELS
        self._words.display = (has_words and fits) or self._words.has_focus_within
        self._words.set_class(is_alone, "-alone")
        if self._panels.display == is_alone:
            self._panels.display = not is_alone
            if self._output:
                self._output.border_subtitle = "no metrics yet" * is_alone
                if is_alone:
                    self.set_focus(self._output.lines)

    async def _add_playground(self) -> None:
        """Adds the playground once the script offers a model, which may be long after it starts."""
        if self._can("answer") and not self.questions.display:
            self.questions.display = True
            self._arrange_panels()
            await super()._add_playground()

    def _follow_status(self) -> None:
        if self.playground:  # when the script ends, its last answers stay on show
            self.playground.follow(self.status, ask=self._can("answer"))
        elif self._can("answer"):
            self.call_later(self._add_playground)

    def _show(self) -> None:
        super()._show()
        if not self._texts and self.run.texts_path.exists():
            self._texts = TextPanel(self.run.texts_path)
            self._words.mount(self._texts)
            self.refresh_bindings()
        self._arrange_panels()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "shapes":
            return bool(self._shapes)
        if action == "output":
            return bool(self._output or self._texts)
        if action == "interrupt":
            return self.status.live or self.run.orphan() is not None
        return super().check_action(action, parameters)

    def action_interrupt(self) -> None:
        from tx_tui.tui.widgets.dialogs import Choose, DialogChoice

        saves = self._can("stop")
        effect = "it ends after this step" if saves else "it gets Ctrl+C"
        loss = "The Trainer saves first, if it saves at all." if saves else _UNSAVED
        choices = [
            DialogChoice("n", "Keep running", "nothing changes", lambda: None),
            DialogChoice("y", "Stop", effect, self._interrupt),
        ]
        self.app.push_screen(Choose("Stop the script?", loss, choices))

    def _interrupt(self) -> None:
        from tx_tui.engine.watching.command import stop_orphan

        self.notify("Stopping…", timeout=2)
        if self.run.orphan():  # nobody reads its inbox
            self.run_worker(in_background(lambda: stop_orphan(self.run)))
        else:
            self.action_stop()

    def action_explain(self) -> None:
        self.notify(_OWN_CHECKPOINTS)

    def action_output(self) -> None:
        """Fills the screen with the output, then with the texts, and then with neither."""
        panels = [panel for panel in (self._output, self._texts) if panel]
        later = panels[panels.index(self.maximized) + 1 :] if self.maximized in panels else panels
        self.minimize()
        if not later:
            self.set_focus(self.board)
            return
        self._words.display = True
        self.set_focus(later[0].lines if isinstance(later[0], OutputPanel) else later[0])
        self.maximize(later[0], container=False)
