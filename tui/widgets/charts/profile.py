"""The pages after a run's metrics: its layers as heat maps, and how a step's time divides."""

from typing import get_args

from textual.geometry import Region

from tx_tui.engine.logs.formats.run_events import RunEvents
from tx_tui.engine.logs.history import History
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.training.profiling.names import GRADIENT, MILLISECONDS, UPDATE, Phase
from tx_tui.tui.widgets.charts.pages import Page
from tx_tui.tui.widgets.charts.render.panels import ChartCurve, Panel

_ROWS_FOR_ONE_PAGE = 30
_MAPS = {
    GRADIENT: ("Gradient norm by layer", "Gradients"),
    UPDATE: ("Update over weights, by layer", "Update / weights"),
}


class ProfilePages:
    """A run's profile as pages of charts. The samples are read only once a page is on show."""

    def __init__(self, run: RunFolder) -> None:
        self._path = run.profile_path
        self._history = History(run.name, RunEvents(self._path))

    def count(self, height: int) -> int:
        return 0 if not self._path.exists() else 1 if height >= _ROWS_FOR_ONE_PAGE else 2

    def page(self, index: int, width: int, height: int) -> Page:
        history = self._history
        history.load()
        maps = [
            Panel(titles, self._curves(prefix), is_heat_map=True)
            for prefix, titles in _MAPS.items()
        ]
        phases = [
            ChartCurve(history, MILLISECONDS + phase, phase, colour, phase[0])
            for colour, phase in enumerate(get_args(Phase))
            if MILLISECONDS + phase in history.series
        ]
        times = Panel(("Step time in ms", "ms"), phases, from_zero=True)
        if self.count(height) == 2:
            edges = [0, height // 2, height] if index == 0 else [0, height]
            panels = maps if index == 0 else [times]
        else:
            rows = min(len(maps[0].curves) + 3, (height - 10) // 2)
            rows = max(rows, height // 4)
            edges, panels = [0, rows, 2 * rows, height], [*maps, times]
        return [
            (panel, Region(0, top, width, bottom - top))
            for panel, top, bottom in zip(panels, edges, edges[1:], strict=False)
        ]

    def _curves(self, prefix: str) -> list[ChartCurve]:
        # In the model's order, which the gradients keep: a layer of zeros has no first update.
        layers = (name for name in self._history.series if name.startswith(GRADIENT))
        names = (prefix + name.removeprefix(GRADIENT) for name in layers)
        return [
            ChartCurve(self._history, name, name.removeprefix(prefix), 0)
            for name in names
            if name in self._history.series
        ]
