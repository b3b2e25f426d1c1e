"""A surface that follows histories, at a pace that leaves the processor and the line free."""

import time
from collections.abc import Sequence

from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip

from tx_tui.engine.logs.history import History
from tx_tui.tui.widgets.charts.render.canvas import CanvasRow
from tx_tui.tui.widgets.charts.surface import Surface

POLL_SECONDS = 0.5
# An engine in this process waits while a frame is drawn. Textual's painting adds about half.
_DRAWING_SHARE = 0.02
_CELLS_PER_SECOND = 3000  # some 20 kB to the terminal
_LOADING_DRAWING_SHARE = 0.05
_FIRST_FRAME_SECONDS = 0.6  # most logs have loaded by then, and are drawn only once


class LiveSurface(Surface):
    class Updated(Message, namespace="chart_board"):
        """The histories have changed."""

    def __init__(self, histories: Sequence[History]) -> None:
        super().__init__()
        self.histories = list(histories)
        self._announced: tuple[list[int], bool] | None = None
        self._stale = False
        self._drawn_size = Size()
        self._next_frame = 0.0

    @property
    def caught_up(self) -> bool:
        return all(history.caught_up for history in self.histories)

    def draw(self) -> list[CanvasRow]:
        raise NotImplementedError

    def redraw(self) -> None:
        """Draws at once, so that keys are never made to wait."""
        if not self.size:
            return
        started = time.thread_time()
        changed_cells = self.show(self.draw()) * self.size.width
        cost = time.thread_time() - started
        share = _DRAWING_SHARE if self.caught_up else _LOADING_DRAWING_SHARE
        self._next_frame = time.monotonic() + max(cost / share, changed_cells / _CELLS_PER_SECOND)
        self._stale, self._drawn_size = False, self.size

    def on_mount(self) -> None:
        self._next_frame = time.monotonic() + _FIRST_FRAME_SECONDS
        self._follow()
        self.set_interval(POLL_SECONDS, self._tick)

    def on_resize(self) -> None:
        if self.size != self._drawn_size and (self.caught_up or self._drawn_size):
            self.redraw()

    def render_lines(self, crop: Region) -> list[Strip]:
        self.on_resize()  # the event comes only after a frame, which would have no chart
        return super().render_lines(crop)

    def _tick(self) -> None:
        if self.caught_up:  # else `_follow` is calling itself
            self._follow()

    def _follow(self) -> None:
        loading = [history for history in self.histories if not history.caught_up]
        deadline = time.monotonic() + 0.01
        for history in loading or self.histories:
            history.poll()
            if loading and time.monotonic() > deadline:
                break
        state = [history.revision for history in self.histories], self.caught_up
        if state != self._announced:
            self._announced, self._stale = state, True
            if self.caught_up:
                self.post_message(self.Updated())
        if self._stale and (time.monotonic() >= self._next_frame or (loading and self.caught_up)):
            self.redraw()
        if not self.caught_up:
            self.set_timer(0.001, self._follow)
