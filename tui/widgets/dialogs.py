"""Small questions, asked over the screen that is showing."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from tx_tui.corpora.errors import UserError
from tx_tui.tui.shell.phrases import muted, plain
from tx_tui.tui.widgets.key_hints import KeyHints
from tx_tui.tui.widgets.rows import Row, Rows


class Dialog(ModalScreen[None]):
    BINDINGS = [Binding("escape", "close", "cancel")]

    def __init__(self, heading: str) -> None:
        super().__init__()
        self._heading = heading

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as frame:
            frame.border_title = plain(self._heading)
            yield from self.compose_body()
            yield KeyHints()

    def compose_body(self) -> ComposeResult:
        yield from ()

    def action_close(self) -> None:
        if self.is_active:  # keys can come faster than screens change
            self.dismiss()

    def close_and(self, then: Callable[[], object]) -> None:
        if self.is_active:
            self.dismiss()
            self.app.call_later(then)


class LongText(VerticalScroll):
    BINDINGS = [Binding("down", "scroll_down", "scroll", key_display="↑↓")]


class DialogChoice(NamedTuple):
    key: str
    label: str
    effect: str
    act: Callable[[], object]


class Choose(Dialog):
    """Offers a few choices. Enter takes the first, so that must be the safe one."""

    BINDINGS = [Binding("enter", "take", "choose", priority=True)]

    def __init__(self, heading: str, text: str, choices: Sequence[DialogChoice]) -> None:
        super().__init__(heading)
        self._text = text
        self._choices = {choice.key: choice for choice in choices}
        self._rows = Rows(stretch=2)

    def compose_body(self) -> ComposeResult:
        yield Static(plain(self._text))
        yield self._rows

    def on_mount(self) -> None:
        self._rows.show(
            {
                key: Row([plain(key, "bold $accent"), plain(choice.label), muted(choice.effect)])
                for key, choice in self._choices.items()
            }
        )

    def on_key(self, event: events.Key) -> None:
        if event.key in self._choices:
            event.stop()
            self.close_and(self._choices[event.key].act)

    @on(Rows.OptionSelected)
    def action_take(self) -> None:
        if self._rows.chosen:
            self.close_and(self._choices[self._rows.chosen].act)


class Picker(Dialog):
    """A list that follows what is typed above it. The field keeps the focus."""

    AUTO_FOCUS = "Input"
    BINDINGS = [
        Binding("enter", "take", "choose", priority=True),
        Binding("down", "move('cursor_down')", "move", key_display="↑↓"),
        Binding("up", "move('cursor_up')", show=False),
        Binding("pagedown", "move('page_down')", show=False),
        Binding("pageup", "move('page_up')", show=False),
    ]

    def __init__(self, heading: str, typed: str = "") -> None:
        super().__init__(heading)
        self._note = Static()
        self._field = Input(typed, compact=True, select_on_focus=False)
        self._rows = Rows(right={1})
        self._rows.can_focus = False

    def compose_body(self) -> ComposeResult:
        yield from (self._note, self._field, self._rows)

    def _list(self) -> None:
        raise NotImplementedError

    def _take(self, key: str) -> None:
        raise NotImplementedError

    def on_mount(self) -> None:
        self._field.action_end()
        self._list()

    def on_input_changed(self) -> None:
        self._list()
        self._rows.action_first()

    async def action_move(self, how: str) -> None:
        await self._rows.run_action(how)

    @on(Rows.OptionSelected)
    def action_take(self) -> None:
        if self._rows.chosen is not None:
            self._take(self._rows.chosen)


class Prompt(Dialog):
    """Asks for a line of text until `accept` takes it without a `UserError`."""

    BINDINGS = [Binding("enter", "submit", "ok", priority=True)]

    def __init__(
        self,
        heading: str,
        text: str,
        value: str,
        accept: Callable[[str], object],
        then: Callable[[], object] = lambda: None,
    ) -> None:
        super().__init__(heading)
        self._text = text
        self._input = Input(value, compact=True)
        self._problem = Static(classes="problem")
        self._accept = accept
        self._then = then

    def compose_body(self) -> ComposeResult:
        yield Static(plain(self._text))
        yield self._input
        yield self._problem

    def on_input_changed(self) -> None:
        self._problem.update(Content())

    def action_submit(self) -> None:
        try:
            self._accept(self._input.value.strip())
        except UserError as error:
            self._problem.update(plain(str(error)))
        else:
            self.close_and(self._then)


def typed_path(typed: str) -> Path:
    with suppress(RuntimeError):  # no such user
        if typed and "\0" not in typed:
            return Path(typed).expanduser().absolute()
    raise UserError("Give a file's name or path.")
