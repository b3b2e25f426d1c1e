"""From the command line into the app."""

import sys
from collections.abc import Sequence

from tx_tui.corpora.errors import UserError
from tx_tui.tui.cli.output import is_terminal


def has_screen() -> bool:
    return is_terminal(sys.stdin, sys.stdout, sys.stderr)


def open_app(targets: Sequence[str], ascii_only: bool = False) -> None:
    """Runs and logs, a pretrained model, a run beside one, or with no targets the start screen."""
    histories, models = [], []
    if targets:
        from tx_tui.engine.api.targets import names_pretrained
        from tx_tui.engine.logs.discover import open_histories

        models = [target for target in targets if names_pretrained(target)]
        histories = open_histories([target for target in targets if target not in models])
    if len(models) > 1 or (models and histories and (len(histories) > 1 or not histories[0].run)):
        raise UserError(
            "A pretrained model opens alone or beside one run. Write `tx-tui open RUN hf:NAME`."
        )
    if not has_screen():
        raise UserError(
            "The app needs a terminal (over SSH, use `ssh -t`). "
            "`tx-tui --help` lists the commands that work without one."
        )

    from tx_tui.tui.app import run_app

    run_app(histories=histories, pretrained=next(iter(models), None), ascii_only=ascii_only)
