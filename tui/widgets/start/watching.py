"""Running a script of the user's own from the start screen."""

import shlex

from tx_tui.corpora.errors import UserError
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.tui.shell.base_app import BaseApp
from tx_tui.tui.widgets.dialogs import Prompt

_TEXT = (
    "Which command trains your model? It runs in this folder, with no shell. Lines that it prints, "
    'such as "step 10 loss 2.3", become charts.'
)


def ask_for_command(app: BaseApp) -> None:
    started: list[RunFolder] = []

    def start(typed: str) -> None:
        from tx_tui.engine.watching.command import start_command

        try:
            command = shlex.split(typed)
        except ValueError:
            raise UserError("There is a quote or a backslash that nothing closes.") from None
        started.append(start_command(command).run)

    prompt = Prompt("Run a script", _TEXT, "python train.py", start, lambda: app.open_runs(started))
    app.push_screen(prompt)
