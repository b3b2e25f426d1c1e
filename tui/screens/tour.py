"""The dashboard of a task that has a tour: a stop at a time, each opening its view."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from textual.app import ComposeResult, SystemCommand
from textual.binding import Binding
from textual.widgets import Input

from tx_tui.corpora.home import runs_dir
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.logs.history import History
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.tasks.tour import CHARTS, EXAMPLE, Stop, read_tour
from tx_tui.tui.screens.dashboard import Dashboard
from tx_tui.tui.widgets.dashboard.tour_bar import TourBar

if TYPE_CHECKING:
    from tx_tui.tui.widgets.playground.field import Pin
    from tx_tui.tui.widgets.playground.tabs import Tab

OFFER_SECONDS = 60.0
_OFFER = "New here? `T` starts a tour of how this model learns, a view at a time."
_PLACES: dict[Path, int] = {}  # by run: one Esc too many must not lose the place


def is_first_visit(task: str, run: RunFolder) -> bool:
    """True once for each task. A home that can't remember gets no offer, rather than many."""
    beside = run.path if run.is_packed else runs_dir()  # a pack writes nowhere but the cache
    mark = beside.with_name("tours-offered") / task
    with suppress(OSError):
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch(exist_ok=False)
        return True
    return False


class TourDashboard(Dashboard):
    HELP = f"""{Dashboard.HELP}
    T starts a tour of this model, or puts it away and keeps your place. > and < go from stop to
    stop, and each opens its view; all other keys work as ever. During the tour, Ctrl+P lists its
    stops.
    """
    ALLOW_IN_MAXIMIZED_VIEW = "RunHeader, TourBar, KeyHints"
    BINDINGS = [
        Binding("T", "tour", "tour", tooltip="Take the tour: a lesson on this model"),
        Binding("T", "close_tour", "Close the tour", show=False),
        Binding("greater_than_sign", "turn(1)", "Tour: next stop", show=False),
        Binding("less_than_sign", "turn(-1)", "Tour: previous stop", show=False),
    ]

    def __init__(self, run: RunFolder, history: History, beside: str | None = None) -> None:
        super().__init__(run, history, beside)
        self._config = run.config()
        self._page = task_info(self._config.task).tour
        self._bar = TourBar()
        self._stops: list[Stop] = []
        """Empty while the tour is closed."""
        self._place = _PLACES.get(run.path, 0)
        self._examples: dict[str, Pin] = {}

    @property
    def stop(self) -> Stop | None:
        return self._stops[self._place] if self._stops else None

    @property
    def _tabs(self) -> list["Tab"]:
        return self.playground.tabs if self.playground else []

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield self._bar

    def on_mount(self) -> None:
        if self._page and is_first_visit(self._config.task, self.run):
            self._bar.offer(_OFFER)
            self.set_timer(OFFER_SECONDS, self._show_stop)

    def on_unmount(self) -> None:
        _PLACES[self.run.path] = self._place

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        applies = {
            "tour": self._page is not None and not self._stops,
            "close_tour": bool(self._stops),
            "turn": bool(self._stops) and (self._place > 0 or parameters == (1,)),
        }
        return applies.get(action, True) and super().check_action(action, parameters)

    def palette_commands(self) -> Iterator[SystemCommand]:
        yield from super().palette_commands()
        for place, stop in enumerate(self._stops):
            yield SystemCommand(f"Tour {place + 1}: {stop.title}", "", partial(self._go, place))

    def action_tour(self) -> None:
        assert self._page
        with self.app.reporting():
            self._stops = read_tour(self._page, self._config)
            self._go(self._place % len(self._stops))

    def action_close_tour(self) -> None:
        self._stops = []
        self._show_stop()
        self.refresh_bindings()

    def action_turn(self, by: int) -> None:
        if self._place + by < len(self._stops):
            self._go(self._place + by)
        else:
            self._place = 0
            self.action_close_tour()

    def on_playground_ready(self) -> None:
        views = (view for tab in self._tabs for view in tab.views)
        self._examples = {view.TITLE: view.inputs.pin for view in views if view.inputs}
        self._open_view()  # a tour can start while the corpus is still being prepared

    def on_descendant_focus(self) -> None:
        if self._stops:
            self._show_stop()

    def _go(self, place: int) -> None:
        self._place = place
        self._open_view()
        self._show_stop()
        self.refresh_bindings()

    def _show_stop(self) -> None:
        if not (stop := self.stop):
            self._bar.display = False
            return
        onward = "next" if self._place + 1 < len(self._stops) else "finish"
        keys = "`<` back  " * (self._place > 0) + f"`>` {onward}  `T` close"
        if isinstance(self.focused, Input):  # it would take the tour's keys for text
            keys = f"`esc`, then `>` {onward}"
        self._bar.show_stop(stop, f"{self._place + 1}/{len(self._stops)}", keys)

    def _open_view(self) -> None:
        if not (stop := self.stop):
            return
        if stop.view == CHARTS:
            if self.maximized is not self.board:
                self.minimize()
            self.board.action_reset()
            self.set_focus(self.board)
            return
        for number, tab in enumerate(self._tabs):
            for index, view in enumerate(tab.views):
                if stop.view == view.TITLE:
                    if view.inputs and stop.input == EXAMPLE:
                        pin = self._examples.get(view.TITLE, view.inputs.pin)
                        view.inputs.enter(pin.text, pin.truth)
                    elif view.inputs and stop.input:
                        view.inputs.enter(stop.input)
                    view.turn_to(stop.part)
                    self._show_view(number, index)
