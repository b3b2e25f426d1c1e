"""The dashboard of a task that has a tour: a stop at a time, each opening its view."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace
from textual.app import ComposeResult, SystemCommand
from textual.binding import Binding
from textual.message import Message
from textual.widgets import Input

from tx_tui.corpora.common.home import runs_dir
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.logs.history import History
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.tasks.tour import CHARTS, EXAMPLE, TourStop, read_tour
from tx_tui.tui.screens.dashboards.dashboard import Dashboard
from tx_tui.tui.shell.key_names import with_keys
from tx_tui.tui.widgets.dashboard.tour_bar import TourBar

if TYPE_CHECKING:
    from tx_tui.tui.widgets.playground.field import Pin

OFFER_SECONDS = 60.0
_OFFER = "New here? {tour} starts a short tour of how this model learns."
_PLACES: dict[Path, tuple[Path | None, int]] = {}  # by run: leaving it must not lose the place


def is_first_visit(task: str, run: RunFolder) -> bool:
    """Whether a task's tour is yet to be offered. If the home can't remember that, it never is."""
    beside = run.path if run.is_packed else runs_dir()  # a pack writes nowhere but the cache
    mark = beside.with_name("tours-offered") / task
    with suppress(OSError):
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch(exist_ok=False)
        return True
    return False


class TourDashboard(Dashboard):
    HELP = f"""{Dashboard.HELP}
    The tour explains this model a stop at a time, and each stop opens its view. All other keys
    work as ever. Closing it keeps your place, and the palette lists its stops.
    """
    ALLOW_IN_MAXIMIZED_VIEW = "RunHeader, TourBar, KeyHints"
    BINDINGS = [
        Binding("t", "tour", "tour", tooltip="Take the tour: a lesson on this model"),
        Binding("t", "close_tour", "tour", show=False, tooltip="Close the tour"),
        Binding("greater_than_sign", "turn(1)", "Tour: next stop", show=False),
        Binding("less_than_sign", "turn(-1)", "Tour: previous stop", show=False),
    ]

    def __init__(self, run: RunFolder, history: History, beside: str | None = None) -> None:
        super().__init__(run, history, beside)
        self._config = run.config()
        self._spec = task_info(self._config.task)
        self._page, self._place = _PLACES.get(run.path, (self._spec.tour, 0))
        self._bar = TourBar()
        self._stops: list[TourStop] = []
        """The tour's stops. There are none while it is closed."""
        self._examples: dict[str, Pin] = {}

    @property
    def stop(self) -> TourStop | None:
        return self._stops[self._place] if self._stops else None

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield self._bar

    def on_mount(self) -> None:
        if self._page and is_first_visit(self._config.task, self.run):
            self._bar.offer(with_keys(_OFFER, self.app, [type(self)]))
            self.set_timer(OFFER_SECONDS, self._show_stop)

    def on_unmount(self) -> None:
        _PLACES[self.run.path] = self._page, self._place

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        applies = {
            "tour": self._page is not None and not self._stops,
            "close_tour": bool(self._stops),
            "turn": bool(self._stops) and (self._place > 0 or parameters == (1,)),
        }
        return applies.get(action, True) and super().check_action(action, parameters)

    def palette_commands(self) -> Iterator[SystemCommand]:
        yield from super().palette_commands()
        if page := self._spec.teachers_tour:
            yield SystemCommand("Tour for teachers: the notebook", "", partial(self._begin, page))
        for place, stop in enumerate(self._stops):
            yield SystemCommand(f"Tour {place + 1}: {stop.title}", "", partial(self._go, place))

    def _begin(self, page: Path) -> None:
        self._page, self._place = page, 0
        self.action_tour()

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
            self._page, self._place = self._spec.tour, 0
            self.action_close_tour()

    def on_playground_ready(self) -> None:
        assert self.playground
        views = (view for tab in self.playground.tabs for view in tab.views)
        self._examples = {view.TITLE: view.inputs.pin for view in views if view.inputs}
        self.playground.message_signal.subscribe(self, self._leave_field)
        if not isinstance(self.focused, Input):  # the rest of the typing would act as keys
            self._open_view()  # a tour can start while the corpus is still being prepared

    def _leave_field(self, message: Message) -> None:
        """Leaves the field once a question is asked, so that the tour's keys work again."""
        if self._stops and self.playground and isinstance(message, Input.Submitted):
            self.set_focus(self.playground.view)

    def on_descendant_focus(self) -> None:
        if self._stops:
            self._show_stop()

    def _go(self, place: int) -> None:
        self._place = place
        self._open_view()
        self._show_stop()
        self.refresh_bindings()

    def _show_stop(self) -> None:
        at_charts = self.focused is self.board
        self.set_class(bool(self._stops) and at_charts, "-tour-at-charts")
        self.set_class(bool(self._stops) and not at_charts, "-tour-at-playground")
        if not (stop := self.stop):
            self._bar.display = False
            return
        onward = "{turn(1)} " + ("next" if self._place + 1 < len(self._stops) else "finish")
        keys = "{turn(-1)} back  " * (self._place > 0) + onward + "  {close_tour} close"
        if isinstance(self.focused, Input):  # it would take the tour's keys for text
            keys = f"`esc`, then {onward}"
        self._bar.show_stop(
            replace(stop, text=self.text_of(stop)),
            f"{self._place + 1}/{len(self._stops)}",
            with_keys(keys, self.app, [type(self)]),
        )

    def text_of(self, stop: TourStop) -> str:
        """Returns a stop's text with its keys, even before the playground has made its views."""
        from tx_tui.tui.widgets.playground.playground import Playground
        from tx_tui.tui.widgets.playground.tabs import view_classes

        views = [view for view in view_classes() if stop.view == view.TITLE]
        owners = [*views, Playground] if views else [type(self.board)]
        return with_keys(stop.text, self.app, [*owners, type(self), type(self.app)])

    def _open_view(self) -> None:
        if not (stop := self.stop):
            return
        if stop.view == CHARTS:
            if self.maximized is not self.board:
                self.minimize()
            self.board.action_reset()
            self.set_focus(self.board)
        elif view := self.view_titled(stop.view):
            if view.inputs and stop.input == EXAMPLE:
                pin = self._examples.get(view.TITLE, view.inputs.pin)
                view.inputs.enter(pin.text, pin.truth)
            elif view.inputs and stop.input:
                view.inputs.enter(stop.input, stop.truth or None)
            view.turn_to(stop.part)
            self.show_view(view)
