"""The line that questions are typed into, and what it remembers."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field

from textual import events
from textual.binding import Binding
from textual.message import Message
from textual.widgets import Input

from tx_tui.corpora.common.printable import printable
from tx_tui.corpora.common.signs import LINE_BREAK, show_spaces

MAX_CHARACTERS = 20_000


@dataclass(frozen=True)
class Pin:
    """An input that stays in place, and its true answer if that is known."""

    text: str
    truth: str | None = None


@dataclass
class Inputs:
    """The inputs that some views share, oldest first. The last is the pinned one."""

    prompt: str
    pins: list[Pin] = field(default_factory=list)
    has_lines: bool = False
    """Whether spacing is kept, and a typed `\\n` is a line break."""

    @property
    def pin(self) -> Pin:
        return self.pins[-1]

    def enter(self, text: str, truth: str | None = None) -> None:
        """Pins an input. One that was entered before keeps its true answer."""
        text = unicodedata.normalize("NFC", printable(text))
        if self.has_lines:  # a space at the end belongs to the next token
            text = text.replace("\\n", LINE_BREAK).rstrip()
        else:
            text = " ".join(text.split())
        earlier = next((pin for pin in self.pins if pin.text == text), Pin(text))
        self.pins = [pin for pin in self.pins if pin.text and pin.text != text]
        self.pins.append(Pin(text, truth or earlier.truth))


class Field(Input, can_focus=False):
    """The question field.

    It takes the focus only when asked, so Tab never leads to swallowed keys.
    """

    HELP = "Type, then press Enter to ask. Up and Down bring back earlier inputs."
    DEFAULT_CSS = """
    Field { width: 1fr; }
    """
    BINDINGS = [
        Binding("up", "recall(-1)", "Earlier input", False, tooltip="Bring back an earlier input"),
        Binding("down", "recall(1)", "Later input", False, tooltip="Go on to a later input"),
        Binding("escape", "leave", "Leave field", False, tooltip="Give the keys back to the view"),
    ]

    class Left(Message):
        pass

    def __init__(self) -> None:
        super().__init__(compact=True)
        self.cursor_blink = False  # a blinking cursor writes to the terminal for ever
        self._earlier: list[str] = []
        self._place = 0
        self._has_lines = False

    def show(self, inputs: Inputs, text_of: Callable[[Pin], str], blank: bool) -> None:
        self.placeholder, self._has_lines = inputs.prompt, inputs.has_lines
        self._earlier = [text_of(pin) for pin in inputs.pins] + [""] * blank
        self._place = len(self._earlier) - 1
        self.value = self._earlier[-1]
        self.cursor_position = len(self.value) if self.has_focus else 0

    def edit(self) -> None:
        self.can_focus = True
        self.screen.set_focus(self)  # at once: the next key typed must find the field

    def validate_value(self, value: str) -> str:
        return printable(value)

    def replace(self, text: str, start: int, end: int) -> None:
        """Cleans and limits new text. Typing and both kinds of paste come through here."""
        if len(self.value) - abs(end - start) + len(text) > MAX_CHARACTERS:
            message = f"The field holds {MAX_CHARACTERS:,} characters. Paste a shorter passage."
            self.notify(message, severity="warning")
        else:
            if self._has_lines:
                text = re.sub(r"\r\n?|\n", LINE_BREAK, text).replace("\t", show_spaces("\t"))
            super().replace(printable(text), start, end)

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()  # Input would keep the first line only
        self.replace(event.text, *self.selection)

    def on_click(self) -> None:
        self.edit()

    def on_blur(self) -> None:
        self.can_focus = self.screen.focused is self or not self.app.app_focus

    def action_recall(self, by: int) -> None:
        self._earlier[self._place] = self.value
        self._place = max(0, min(len(self._earlier) - 1, self._place + by))
        self.value = self._earlier[self._place]
        self.cursor_position = len(self.value)

    def action_leave(self) -> None:
        self.post_message(self.Left())
