"""The charts of one run, or of several overlaid, with the keys that explore them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from textual import events
from textual.binding import Binding
from textual.geometry import Region
from textual.reactive import var

from tx_tui.engine.config.scores import explanations
from tx_tui.engine.logs.history import History
from tx_tui.engine.logs.series import Axis
from tx_tui.tui.shell.keys import Keyless
from tx_tui.tui.widgets.charts.cursor import next_point, snap_to_point
from tx_tui.tui.widgets.charts.live import LiveSurface
from tx_tui.tui.widgets.charts.pages import Page, paginate
from tx_tui.tui.widgets.charts.profile import ProfilePages
from tx_tui.tui.widgets.charts.render.canvas import Canvas, CanvasRow
from tx_tui.tui.widgets.charts.render.chart import draw_chart
from tx_tui.tui.widgets.charts.render.heat_map import draw_heat_map
from tx_tui.tui.widgets.charts.render.panels import (
    ChartCurve,
    Panel,
    Runs,
    metric_names,
    metric_panel,
    overview,
)
from tx_tui.tui.widgets.charts.render.view import (
    SMOOTHING,
    ChartView,
    Window,
    extent,
    moved,
    zoomed,
)


class ChartBoard(LiveSurface, can_focus=True):
    HELP = (
        "Training loss is on the text that the model learns from, validation loss (●) on text "
        "that it never trains on. "
        "Below the dashed line it knows more than how common each word is. ★ is the best "
        "checkpoint, × a NaN, ↑ and ↓ values off any scale. A faint curve is the raw one under its "
        "smoothing.\n\n"
        "On the axis: s saved, v validated, l learning rate changed, p paused, c continued, "
        "x stopped, ! a note. Put the cursor on one to read it. In an overlay each run has a "
        "letter; of two runs, small for training and capital for validation.\n\n"
        "The last pages have a row for each layer, on a log scale. The row that lights up first "
        "is where a divergence began. An update of about 1e-3 of the weights is usual."
    )
    ALLOW_MAXIMIZE = True
    BINDING_GROUP_TITLE = "Charts"
    BINDINGS = [
        Binding("slash", "pick", "search", tooltip="Search the metrics and chart any of them"),
        Binding("y", "log", "log scale", tooltip="Log scale on or off"),
        Binding("left", "cursor(-1)", "cursor", tooltip="Cursor left, with exact values"),
        Binding("right", "cursor(1)", "cursor right", show=False),
        Binding("shift+left", "point(-1)", "cursor to the previous point", show=False),
        Binding("shift+right", "point(1)", "cursor to the next point", show=False),
        Binding("plus,equals_sign", "zoom(0.5)", "zoom", tooltip="Zoom in"),
        Binding("minus", "zoom(2)", "zoom out", show=False),
        Binding("pagedown", "page(1)", "more", tooltip="More charts"),
        Binding("pageup", "page(-1)", "earlier charts", show=False),
        Binding("escape", "leave", "back", show=False, tooltip="Drop the cursor, metric or zoom"),
    ]
    KEYLESS = [
        Keyless("layers", "Layers: each one's gradient and update, and step times"),
        Keyless("smooth", "Smoothing: light, strong or off"),
        Keyless("axis", "X axis: steps, tokens or time"),
        Keyless("reset", "Show the whole run, in the usual charts"),
        Keyless("pan(-1)", "Pan the charts left"),
        Keyless("pan(1)", "Pan the charts right"),
    ]

    replay_step: var[int | None] = var(None, init=False)

    def __init__(self, histories: Sequence[History]) -> None:
        super().__init__(histories)
        self.view = ChartView()
        self._picked: list[str] = []
        self._page = 0
        self._has_pages = False
        self._plots: list[tuple[Region, range]] = []
        run = histories[0].run if len(histories) == 1 else None
        self._profile = ProfilePages(run) if run else None

    @property
    def _runs(self) -> Runs:
        return dict(enumerate(self.histories))

    @property
    def _whole(self) -> Window:
        series = (series for run in self._runs.values() for series in run.series.values())
        return extent(series, self.view.axis)

    @property
    def _window(self) -> Window:
        return (self.view.zoom and moved(self.view.zoom, self._whole, 0)) or self._whole

    def _view(self) -> ChartView:
        ascii_only = getattr(self.app, "ascii_only", False)
        return replace(self.view, replay_step=self.replay_step, ascii_only=ascii_only)

    def _panels(self) -> list[Panel]:
        runs, overlaid = self._runs, len(self.histories) > 1
        picked = [metric_panel(runs, name, overlaid) for name in self._picked]
        return picked or overview(runs, overlaid)

    def _pages(self) -> list[Page]:
        pages = paginate(self._panels(), *self.size, featured=not self._picked)
        own, extra = len(pages), 0 if self._picked else self._profile_pages()
        pages += [[] for _ in range(extra)]
        self._page = min(self._page, len(pages) - 1)
        if self._profile and self._page >= own:
            pages[self._page] = self._profile.page(self._page - own, *self.size)
        return pages

    def _profile_pages(self) -> int:
        return self._profile.count(self.size.height) if self._profile else 0

    def _main_curves(self) -> list[ChartCurve]:
        return self._pages()[self._page][0][0].curves

    def draw(self) -> list[CanvasRow]:
        view, pages, window = self._view(), self._pages(), self._window
        if self._has_pages != (len(pages) > 1):
            self._has_pages = len(pages) > 1
            self.refresh_bindings()
        notes = {
            "loading…": not self.caught_up,
            f"page {self._page + 1}/{len(pages)}": len(pages) > 1 and (self._page or self._picked),
            f"smoothing {view.smoothing}": view.smoothing != ChartView.smoothing,
        }
        note = ", ".join(text for text, applies in notes.items() if applies)
        canvas, self._plots = Canvas(*self.size), []
        for place, (panel, region) in enumerate(pages[self._page]):
            if panel.is_heat_map:
                chart = draw_heat_map(panel, view, window, *region.size)
            else:
                chart = draw_chart(panel, view, window, *region.size, main=place == 0, note=note)
            canvas.paste(region.x, region.y, chart.canvas)
            self._plots.append((region, chart.plot_columns))
        return canvas.rows(view.ascii_only)

    def watch_replay_step(self) -> None:
        self.redraw()

    def _change(self, **changes: Any) -> None:
        self.view = replace(self.view, **changes)
        self.redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Turns off the keys that have nothing to do.

        With nothing to leave, Esc goes to the screen.
        """
        can_leave = self.view.cursor is not None or bool(self._picked or self._page)
        can_leave = can_leave or self._window != self._whole
        if action == "layers":
            return self._profile_pages() > 0
        return {"leave": can_leave, "page": self._has_pages}.get(action, True)

    def action_leave(self) -> None:
        if self.view.cursor is not None:
            self._change(cursor=None)
        elif self._picked or self._page:
            self._chart([])
        else:
            self._change(zoom=None)

    def action_reset(self) -> None:
        self._picked, self._page = [], 0
        self._change(zoom=None, cursor=None)

    def figures(self) -> list[str]:
        """Returns a sentence for the help on each score that is charted and well known."""
        names = (name for history in self.histories for name in history.series)
        return explanations(["loss", *names])

    def action_pick(self) -> None:
        from tx_tui.tui.widgets.charts.picker import MetricPicker  # not needed for the first paint

        self.app.push_screen(MetricPicker(metric_names(self._runs), self._chart))

    def _chart(self, names: list[str]) -> None:
        self._picked, self._page = names, 0
        self.redraw()

    def action_page(self, direction: int) -> None:
        pages = self._pages()
        self._page = (self._page + direction) % len(pages)
        self.redraw()

    def action_layers(self) -> None:
        """Steps through the profile's pages, and then back to the first page."""
        self._picked = []
        count = len(self._pages())
        self._page = max(self._page + 1, count - self._profile_pages()) % count
        self.redraw()

    def action_log(self) -> None:
        self._change(log=not self.view.log)

    def action_smooth(self) -> None:
        levels = list(SMOOTHING)
        self._change(smoothing=levels[(levels.index(self.view.smoothing) + 1) % len(levels)])

    def action_axis(self) -> None:
        series = [series for run in self._runs.values() for series in run.series.values()]
        axes: list[Axis] = ["steps", "tokens", "time"]
        at = axes.index(self.view.axis)
        for axis in axes[at + 1 :] + axes[:at]:
            if axis == "steps" or any(each.along(axis) is not None for each in series):
                self._change(axis=axis, zoom=None, cursor=None)
                return
        self.notify("This log has steps only: no times and no token counts.")

    def action_zoom(self, factor: float, fixed: float | None = None) -> None:
        """Zooms about the cursor, or without one about the newest point if that is in view."""
        window, whole, cursor = self._window, self._whole, self.view.cursor
        if fixed is None:
            fixed = window[1] if window[1] >= whole[1] else sum(window) / 2
            fixed = cursor if cursor is not None and window[0] <= cursor <= window[1] else fixed
        self._change(zoom=zoomed(window, whole, factor, fixed))

    def action_pan(self, direction: int) -> None:
        low, high = self._window
        self._change(zoom=moved((low, high), self._whole, direction * (high - low) / 4))

    def _cell_span(self) -> float:
        low, high = self._window
        return (high - low) / max(len(self._plots[0][1]) if self._plots else 1, 1)

    def action_cursor(self, direction: int) -> None:
        curves, axis, old = self._main_curves(), self.view.axis, self.view.cursor
        (low, high), cell = self._window, self._cell_span()
        if old is None or not low <= old <= high:
            new = snap_to_point(curves, axis, high if direction < 0 else low, cell / 2)
        else:
            # From the middle of one cell to the next, so that no point is passed over.
            middle = low + (round((old - low) / cell) + direction) * cell
            new = snap_to_point(curves, axis, middle, cell / 2)
            if (new - old) * direction <= 0:
                new = next_point(curves, axis, old, direction)
        self._put_cursor(new)

    def action_point(self, direction: int) -> None:
        if (old := self.view.cursor) is None:
            self.action_cursor(direction)
        else:
            self._put_cursor(next_point(self._main_curves(), self.view.axis, old, direction))

    def _put_cursor(self, x: float) -> None:
        low, high = self._window
        beyond = x - min(max(x, low), high)
        self._change(cursor=x, zoom=moved((low, high), self._whole, beyond))

    def _pointed_at(self, event: events.MouseEvent) -> float | None:
        low, high = self._window
        offset = event.get_content_offset_capture(self)
        for region, columns in self._plots:
            if region.contains(*offset) and (x := offset.x - region.x) in columns:
                return low + (high - low) * (columns.index(x) + 0.5) / len(columns)
        return None

    def on_click(self, event: events.Click) -> None:
        if (x := self._pointed_at(event)) is not None:
            self._put_cursor(
                snap_to_point(self._main_curves(), self.view.axis, x, self._cell_span() / 2)
            )

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.action_zoom(0.8, self._pointed_at(event))

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.action_zoom(1.25, self._pointed_at(event))
