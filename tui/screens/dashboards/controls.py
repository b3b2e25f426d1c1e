"""The keys that command a run. They work wherever its engine is, as they go by its folder."""

import math
from contextlib import suppress
from functools import partialmethod

from textual import getters
from textual.binding import Binding

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.spec import Kind
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.inbox import commands
from tx_tui.engine.runs.status import LIVE_STATES, Ability
from tx_tui.tui.screens.follow_up import follow_up_of, start_follow_up
from tx_tui.tui.screens.playground import PlaygroundScreen
from tx_tui.tui.shell.base_app import BaseApp
from tx_tui.tui.shell.keys import Keyless

_UNDER_WAY = ("training", "paused")
_STATES_OF_ACTION = {
    "pause": ("training",),
    "continue": ("paused",),
    "cancel": ("preparing",),
    "save": _UNDER_WAY,
    "validate": _UNDER_WAY,
    "change_rate": _UNDER_WAY,
    "stop": _UNDER_WAY,
    "detach": LIVE_STATES,
    "resume": ("stopped", "failed", "interrupted"),
    "extend": ("finished",),
}
_ABILITY_OF_ACTION: dict[str, Ability] = {
    "pause": "pause",
    "save": "save",
    "validate": "validate",
    "change_rate": "rate",
    "resume": "resume",
    "extend": "resume",
    "replay": "replay",
}
_MOST_FACTOR = 1e12


class RunControls(PlaygroundScreen):
    BINDINGS = [
        Binding("space", "pause", "pause", tooltip="Pause training"),
        Binding("space", "continue", "continue", tooltip="Continue training"),
        Binding("k", "cancel", "stop", tooltip="Cancel the preparation"),
        Binding("k", "stop", "stop", tooltip="Save and stop training"),
        Binding("r", "resume", "resume", tooltip="Resume from the newest checkpoint"),
        Binding("r", "extend", "resume", tooltip="Resume, to train for longer"),
        Binding(
            "c", "follow_up", "train to label", tooltip="Train this BERT to label, in a new run"
        ),
    ]
    KEYLESS = [
        Keyless("detach", "Detach: quit, and let training go on"),
        Keyless("save", "Save a checkpoint now"),
        Keyless("validate", "Validate now"),
        Keyless("change_rate", "Change the learning rate"),
    ]
    app = getters.app(BaseApp)

    def __init__(self, run: RunFolder, kind: Kind, beside: str | None) -> None:
        super().__init__(run, kind, beside)
        self.run = run
        self.status = run.status()
        self._follow_up = follow_up_of(run)

    def refresh_status(self) -> None:
        """Called when the run is about to change."""

    def _can(self, ability: Ability) -> bool:
        return ability in self.run.abilities(self.status)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in _ABILITY_OF_ACTION and not self._can(_ABILITY_OF_ACTION[action]):
            return False
        if action == "follow_up":
            return self.status.state == "finished" and self._follow_up is not None
        if action in _STATES_OF_ACTION:
            return self.status.state in _STATES_OF_ACTION[action]
        return super().check_action(action, parameters)

    def _send(self, command: commands.Command) -> None:
        with self.app.reporting():
            self.run.mailbox.send(command)
            self.refresh_status()

    action_pause = partialmethod(_send, commands.Pause())
    action_continue = partialmethod(_send, commands.Continue())
    action_save = partialmethod(_send, commands.Save())
    action_validate = partialmethod(_send, commands.Validate())
    action_stop = action_cancel = partialmethod(_send, commands.Stop())

    def action_detach(self) -> None:
        self.app.exit()

    def action_resume(self) -> None:
        from tx_tui.tui.widgets.resume import offer_resume

        offer_resume(self.app, self.run, then=self.refresh_status)

    action_extend = action_resume

    def action_follow_up(self) -> None:
        if self._follow_up:
            start_follow_up(self.app, self.run, self._follow_up)

    def action_change_rate(self) -> None:
        from tx_tui.tui.widgets.dialogs import Prompt

        text = (
            f"The rate is {self.status.lr:.3g} now. Give a new one, or a factor such as x0.5. "
            "The rest of the schedule is scaled with it."
        )

        def change(typed: str) -> None:
            # The schedule has moved on while the user typed.
            self._send(commands.ScaleLearningRate(rate_factor(typed, self.run.status().lr)))

        self.app.push_screen(Prompt("Learning rate", text, "x0.5", change))


def rate_factor(typed: str, rate: float) -> float:
    """By how much `typed`, a new rate or a factor, multiplies `rate`."""
    number = typed.lower().lstrip("x×*")
    factor = math.nan
    with suppress(ValueError, ZeroDivisionError):
        factor = float(number) / (1 if len(number) < len(typed) else rate)
    if not 0 < factor <= _MOST_FACTOR:
        raise UserError("Give a rate above 0, such as 3e-4, or a factor, such as x0.5.")
    return factor
