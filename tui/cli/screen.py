"""From the command line into the app."""

import os
import sys
from collections.abc import Sequence

from tx_tui.corpora.errors import UserError
from tx_tui.tui.cli.output import is_terminal


def has_screen() -> bool:
    return is_terminal(sys.stdin, sys.stdout, sys.stderr)


def _listen_to_the_keyboard() -> None:
    """Makes the keyboard stdin again, in place of a pipe."""
    keyboard = os.open(os.ttyname(sys.stdout.fileno()), os.O_RDONLY)
    os.dup2(keyboard, sys.stdin.fileno())
    os.close(keyboard)


def open_app(
    targets: Sequence[str],
    ascii_only: bool = False,
    step_column: str | None = None,
    pair: str | None = None,
    patterns: Sequence[str] = (),
    rank: str | None = None,
) -> None:
    """Opens runs and logs, a pretrained model, a run beside one, or else the start screen."""
    histories, models, finder = [], [], None
    if targets:
        from tx_tui.engine.logs.finding.discover import LogFinder
        from tx_tui.engine.runs.store.targets import is_pretrained

        models = [target for target in targets if is_pretrained(target)]
        logs = [target for target in targets if target not in models]
        can_wait = is_terminal(sys.stdout, sys.stderr) and not models
        finder = LogFinder(logs, step_column, can_wait, patterns) if logs else None
        histories = finder.histories if finder else []
        if "-" in logs and can_wait:
            _listen_to_the_keyboard()
    if len(models) > 1 or (models and histories and (len(histories) > 1 or not histories[0].run)):
        raise UserError(
            "A pretrained model opens alone or beside one run. Write `tx-tui open RUN hf:NAME`."
        )
    if pair is not None:
        if not models:
            raise UserError("--pair is for a pretrained translator. Name one as hf:NAME.")
        models = [f"{models[0]} --pair {pair}"]
    if not has_screen():
        raise UserError(
            "The app needs a terminal (over SSH, use `ssh -t`). "
            "`tx-tui --help` lists the commands that work without one."
        )

    from tx_tui.tui.app import run_app

    run_app(
        histories=histories,
        finder=finder,
        pretrained=next(iter(models), None),
        ascii_only=ascii_only,
        rank=rank,
    )
