"""The panel in which a model is questioned."""

from typing import Any

from rich.text import Text
from textual import events, on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.message import Message
from textual.reactive import reactive
from textual.timer import Timer
from textual.widgets import Input, Static

from tx_tui.corpora.errors import UserError
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.queries import DrawExample, Example, Refusal, Reply
from tx_tui.engine.runs.status import Status
from tx_tui.engine.runs.store.collection import find_run
from tx_tui.engine.runs.store.targets import is_pretrained
from tx_tui.tui.widgets.playground import frame
from tx_tui.tui.widgets.playground.controller import QueryController
from tx_tui.tui.widgets.playground.field import Field
from tx_tui.tui.widgets.playground.render.cells import first_that_fits, shown
from tx_tui.tui.widgets.playground.render.palette import Palette
from tx_tui.tui.widgets.playground.tabs import PlaceholderView, Tab, make_tabs
from tx_tui.tui.widgets.playground.throttle import POLL_SECONDS
from tx_tui.tui.widgets.playground.views.base import View, key

_FIELD_KEYS = (("enter", "ask"), ("↑↓", "earlier"), ("esc", "leave"))


class Playground(Vertical):
    ALLOW_MAXIMIZE = True
    HELP = """\
Playground. A question stays pinned, and is answered again as training goes on; the lower border
says at which step.
"""
    DEFAULT_CSS = """
    Playground {
        border: round $border-blurred;
        &:focus-within { border: round $primary; }
        &.-roomy { padding: 0 1; }
        & Static, & #entry { height: 1; }
        & #prompt { width: 2; color: $text-primary; text-style: bold; }
    }
    """
    BINDINGS = [
        key("i,enter", "edit", "Type", "Type another question"),
        key("e", "example", "Example", "Ask about an example that training never saw"),
        key("o", "next_view", "View", "Show this tab's next view"),
        key("f", "freeze", "Freeze", "Freeze this answer while training goes on, or let it go"),
    ]

    replay_step: reactive[int | None] = reactive(None, init=False, repaint=False)

    class Ready(Message):
        """The model has said what it can answer, and the tabs are there."""

    def __init__(self, target: RunFolder | str, beside: RunFolder | str | None = None) -> None:
        super().__init__()
        self.auto_links = False
        self._placeholder = PlaceholderView()
        self.tabs = [Tab("Playground", "Playground", [self._placeholder])]
        self.opening_view = ""
        """The title of the view to show first, if not the usual one."""
        self._current = self._wanted = self._examples = 0
        self._controller = QueryController(target, self._placeholder, self._start_polling)
        self._controller.set_beside(beside)
        self._field = Field()
        self._rows = {name: Static(id=name) for name in ("views", "caption", "hints")}
        self._entry = Horizontal(Static(">", id="prompt"), self._field, id="entry")
        self._drawn: dict[str, Text] = {}
        self._timer: Timer | None = None

    @property
    def view(self) -> View[Any]:
        return self._controller.view

    @property
    def waiting(self) -> bool:
        """Whether some answer is still to come."""
        return self._timer is None or self._controller.waiting or self._has_model_info()

    def compose(self) -> ComposeResult:
        yield from (self._rows["views"], self._rows["caption"], self._entry)
        yield from (self._placeholder, self._rows["hints"])

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.call_later(self._draw_frame))
        self._show_input()
        self.call_after_refresh(self._begin)

    def _begin(self) -> None:
        self._timer = self.set_interval(POLL_SECONDS, self._poll, pause=True)
        self._ask()

    def on_unmount(self) -> None:
        self._controller.close()

    def follow(self, status: Status, ask: bool = True) -> None:
        if ask and self._timer:
            self._controller.follow(status)
        self._controller.status = status
        if self._timer:
            self._draw_frame()

    def watch_replay_step(self, step: int | None) -> None:
        self._controller.replay_step = step
        self._ask()

    def compare_with(self, name: str | None) -> None:
        """Compares with `hf:NAME`, a transformers folder or a run. None ends the comparison."""
        try:
            self._controller.set_beside(
                find_run(name) if name and not is_pretrained(name) else name
            )
        except UserError as error:
            self.notify(shown(str(error)), severity="error", markup=False)
        else:
            self._ask()

    def focus_input(self) -> None:
        if self.view.inputs:
            self._field.edit()
        else:
            self.view.focus()

    action_edit = focus_input

    def show_view(self, tab: int, view: int) -> None:
        self._current, self.tabs[tab].current = tab, view
        self._switch(focus=True)

    def action_show(self, index: int) -> None:
        """Shows a tab, or its next view if the tab is on show already."""
        if self.view is self._placeholder:
            self._wanted = index
        elif index == self._current and self.has_focus_within:
            self.action_next_view()
        elif 0 <= index < len(self.tabs):
            self.show_view(index, self.tabs[index].current)

    def action_next_view(self) -> None:
        tab = self.tabs[self._current]
        self.show_view(self._current, (tab.current + 1) % len(tab.views))

    def action_freeze(self) -> None:
        self._controller.frozen = not self._controller.frozen
        if self._controller.frozen:
            self._draw_frame()
        else:
            self._ask()

    def action_example(self) -> None:
        if self.view is not self._placeholder:
            self._examples += 1
            self._controller.ask_own("example", DrawExample(self._examples), self._take_example)

    def _take_example(self, reply: Reply) -> None:
        if isinstance(reply.answer, Refusal):
            self.notify(shown(reply.answer.reason), severity="warning", markup=False)
        elif isinstance(reply.answer, Example):
            self._open(View.Opened(reply.answer.text, reply.answer.truth))

    @on(View.Opened)
    def _open(self, passage: View.Opened) -> None:
        if sentence := self.tabs[0].views[0].inputs:
            sentence.enter(passage.text, passage.truth)
            if self.view.inputs is not sentence:
                self._current = self.tabs[0].current = 0
            self._switch(focus=self.has_focus_within)

    @on(View.Referred)
    def _refer(self, referred: View.Referred) -> None:
        for number, tab in enumerate(self.tabs):
            for index, view in enumerate(tab.views):
                if referred.title == view.TITLE:
                    self.show_view(number, index)

    def on_click(self, event: events.Click) -> None:
        meta = event.style.meta
        if "tab" in meta or "view" in meta:
            tab = meta.get("tab", self._current)
            self.show_view(tab, meta.get("view", self.tabs[tab].current))

    @on(Input.Submitted)
    def _submit(self, event: Input.Submitted) -> None:
        event.stop()
        self.view.submit(event.value)
        self._show_input()

    @on(View.Changed)
    def _show_input(self) -> None:
        if self.view.inputs:
            self._field.show(self.view.inputs, self.view.asked_text, self.view.CLEARS_FIELD)
        self._ask()

    @on(View.ChoiceMade)
    def _ask_detail(self) -> None:
        self._controller.ask_detail()
        self._draw_frame()

    @on(Field.Left)
    def _leave_field(self) -> None:
        self.screen.set_focus(self.view)

    def _switch(self, focus: bool) -> None:
        before, view = self.view, self.tabs[self._current].view
        self._controller.view, view.display = view, True
        if focus:
            self.screen.set_focus(view)
        before.display = before is view
        self._entry.display = view.inputs is not None
        self._show_input()
        view.redraw()

    def _ask(self) -> None:
        if self._timer is not None:
            self._controller.ask()
            self._draw_frame()

    def _start_polling(self) -> None:
        if self._timer is not None:
            self._timer.resume()

    def _has_model_info(self) -> bool:
        return self.view is self._placeholder and self._placeholder.own.answer is not None

    def _poll(self) -> None:
        self._controller.poll()
        if self._has_model_info() and len(self.tabs) == 1:
            self._open_tabs()
        for client, side in zip(self._controller.clients, self.view.sides, strict=False):
            delay = self._controller.delay(client)
            is_stale = side.answer is not None and self.view.is_stale(side)
            if delay and (is_stale or (side.answer is None and delay != side.note)):
                side.answer, side.note, side.refused = None, delay, False
                self.view.redraw()
        self._draw_frame()
        if self._timer is not None and not self._controller.waiting:
            self._timer.pause()

    def _open_tabs(self) -> None:
        assert self._placeholder.own.answer is not None
        self.tabs = make_tabs(self._placeholder.own.answer)
        views = [view for tab in self.tabs for view in tab.views]
        for view in views:
            view.display = False
        self.mount_all(views, after=self._placeholder)
        self._current = self._wanted if self._wanted < len(self.tabs) else 0
        for number, tab in enumerate(self.tabs):
            for index, view in enumerate(tab.views):
                if self.opening_view == view.TITLE:
                    self._current, tab.current = number, index
        self._take_over_field()
        self.post_message(self.Ready())

    def _take_over_field(self) -> None:
        """Shows the first view, with what was asked or half typed while the model loaded."""
        field, asked = self._field, self._placeholder.pin.text
        is_typing, typed, selection = field.has_focus, field.value, field.selection
        if (is_typing or asked) and not self.tabs[self._current].view.inputs:
            self._current = 0
        self._switch(focus=(self.has_focus_within or bool(self.opening_view)) and not is_typing)
        if asked:
            self.view.submit(asked)
            self._show_input()
        if is_typing and (typed != asked or not asked):
            field.value, field.selection = typed, selection

    def on_resize(self) -> None:
        self.set_class(self.outer_size.width >= 50, "-roomy")
        self._draw_frame()

    def on_descendant_focus(self) -> None:
        self._draw_frame()

    on_descendant_blur = on_descendant_focus

    def _draw_frame(self) -> None:
        if not self.is_attached:
            return
        palette, controller = Palette.of(self), self._controller
        view, tab = self.view, self.tabs[self._current]
        width, on_border = self.size.width, self.outer_size.width - 6
        keys = list(dict([*[("i", "type")] * bool(view.inputs), *view.keys()]).items())
        model = self._placeholder.own.answer
        has_examples = model is not None and model.answers(DrawExample)
        if has_examples and view.inputs and view.inputs is self.tabs[0].views[0].inputs:
            keys.append(("e", "example"))
        lines = {
            "title": frame.tab_bar(self.tabs, self._current, on_border, palette),
            "views": frame.view_bar(tab, width, palette) if len(tab.views) > 1 else Text(),
            "caption": first_that_fits(
                [Text(text, palette.muted) for text in view.captions()], width
            ),
            "hints": frame.hints(_FIELD_KEYS if self._field.has_focus else keys, width, palette),
            "step_label": frame.step_label(controller, on_border, palette),
        }
        for name, line in lines.items():
            line = Text.assemble(line)  # so that its style takes part in the comparison
            if self._drawn.get(name) == line:
                continue
            self._drawn[name] = line
            if name == "title":
                self.border_title = line
            elif name == "step_label":
                self.border_subtitle = line
            else:
                self._rows[name].update(line, layout=False)
                self._rows[name].display = bool(line) or name != "views"
