"""A sweep: its runs compared, with the keys that stop and resume it as a whole."""

from textual import getters
from textual.binding import Binding

from tx_tui.engine.experiments.results import state_word, tally
from tx_tui.engine.logs.finding.discover import LogFinder
from tx_tui.engine.logs.history import History
from tx_tui.engine.runs.inbox.commands import Stop
from tx_tui.engine.runs.store.sweeps import SweepFolder
from tx_tui.tui.screens.monitor import MonitorScreen
from tx_tui.tui.shell.base_app import BaseApp


class SweepScreen(MonitorScreen):
    HELP = "A sweep runs in the background, so quitting leaves it going. Tab goes to its table."
    BINDINGS = [
        Binding("k", "stop", "stop", tooltip="Save and stop the sweep"),
        Binding("r", "resume", "resume", tooltip="Resume the sweep"),
    ]
    app = getters.app(BaseApp)

    def __init__(self, sweep: SweepFolder, finder: LogFinder) -> None:
        super().__init__(finder.histories, finder)
        self.sweep = sweep
        self._can = {"stop": False, "resume": False}

    def on_mount(self) -> None:
        self.set_interval(1, self._show)

    def _title(self, growing: bool) -> tuple[str, list[str]]:
        states, live = list(map(self._state, self.board.histories)), self.sweep.is_live()
        is_over = set(states) <= {"finished", "diverged"}
        if (can := {"stop": live, "resume": not (live or is_over)}) != self._can:
            self._can = can
            self.refresh_bindings()
        return self.sweep.name, ["stopped"] * can["resume"] + [tally(states)]

    def _state(self, history: History) -> str:
        state = state_word(history.run.status()) if history.run else ""
        has_blown_up = any(warning.is_divergence for warning in self._troubles(history))
        return "diverged" if state == "finished" and has_blown_up else state

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._can.get(action, True) and super().check_action(action, parameters)

    def action_stop(self) -> None:
        with self.app.reporting():
            self.sweep.mailbox.send(Stop())
            self.notify("Saving and stopping…", timeout=2)

    def action_resume(self) -> None:
        from tx_tui.engine.experiments.sweeps.launch import claim_sweep, spawn_sweep

        with self.app.reporting():
            spawn_sweep(self.sweep, claim_sweep(self.sweep))
            self._show()
