"""An open app rings the terminal's bell for whatever is worth an alert."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from textual.app import App

from tx_tui.corpora.common.home import runs_dir
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.store.sweeps import sweep_of
from tx_tui.tui.shell.background import in_background

_SECONDS = 1.5


async def ring_for_alerts(app: App[Any], opened: Callable[[], Iterable[RunFolder]]) -> None:
    """Rings for alerts as long as the app runs, for the user's runs and those `opened` by path."""
    since = time.time()
    await asyncio.sleep(_SECONDS)  # the first paint comes first
    from tx_tui.engine.alerts.lookout import Patrol

    known: dict[str, RunFolder] = {}

    def find_runs() -> list[RunFolder]:
        nonlocal known
        with suppress(OSError):
            paths = (path for path in runs_dir().iterdir() if not path.name.startswith("."))
            known = {path.name: known.get(path.name) or RunFolder(path) for path in paths}
        return [*known.values(), *opened()]

    patrol = Patrol(find_runs, since, skip_end=_sweep_goes_on)
    while True:
        for alert in await in_background(patrol.news):
            app.bell()
            shown = getattr(app.screen, "run", None)
            if not (shown and shown.name == alert.run):  # a dashboard says it itself
                is_good = alert.event == "finished"
                app.notify(alert.text, severity="information" if is_good else "error")
        await asyncio.sleep(_SECONDS)


def _sweep_goes_on(run: RunFolder) -> bool:
    if not ((sweep := sweep_of(run)) and sweep.is_live()):
        return False
    statuses = (member.status() for member in sweep.members().values())
    return any(status.live or status.state == "stopped" for status in statuses)
