"""Making a sweep of the run that the start screen's fields describe."""

import itertools
import re
import warnings
from collections.abc import Callable

from tx_tui.corpora.common.home import runs_dir
from tx_tui.corpora.errors import Caution, UserError
from tx_tui.engine.experiments.sweeps.grid import parse_grid, plan_sweep
from tx_tui.engine.experiments.sweeps.launch import claim_sweep, create_sweep, spawn_sweep
from tx_tui.engine.runs.store.sweeps import SweepFolder
from tx_tui.tui.shell.base_app import BaseApp
from tx_tui.tui.widgets.dialogs import Prompt
from tx_tui.tui.widgets.start.draft import RunDraft

_TEXT = (
    "Which settings should vary? Write KEY=A,B for each, and seeds=N. Every combination is trained "
    "in the background, with the other settings as they stand."
)


def offer_sweep(app: BaseApp, draft: RunDraft, then: Callable[[], object]) -> None:
    """Asks what to vary, and starts a sweep. `then` is called once it has started."""
    name = draft.name or next(
        name
        for number in itertools.count(1)
        if not (runs_dir() / (name := f"sweep{number}")).exists()
    )

    def start(typed: str) -> None:
        words = re.split(r"\s+(?=[\w.-]+\s*=)", typed) if typed else []
        counts = [word for word in words if re.match(r"(?i)seeds\s*=", word)]
        count = counts[-1].partition("=")[2].strip() if counts else None
        if count is not None and not (count.isdecimal() and len(count) < 10):
            raise UserError("seeds is how many seeds to run, as in seeds=3.")
        grid = parse_grid(word for word in words if word not in counts)
        with warnings.catch_warnings(record=True, action="always", category=Caution) as cautions:
            seeds = None if count is None else int(count)
            plan = plan_sweep(name, draft.lesson.task, draft.preset, draft.changes(), grid, seeds)
        sweep = create_sweep(name, plan)
        spawn_sweep(sweep, claim_sweep(sweep))
        for caution in cautions:
            app.notify(str(caution.message), severity="warning", timeout=15)

    def show() -> None:
        then()
        app.open_sweep(SweepFolder(runs_dir() / name))

    rate = draft.defaults().train.lr
    example = f"lr={rate / 3:.2g},{rate:.2g},{rate * 3:.2g} seeds=2"
    app.push_screen(Prompt(f"Sweep: {name}", _TEXT, example, start, show))
