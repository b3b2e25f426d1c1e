"""What a script printed: it follows the end, scrolls, and can be searched."""

import re
from pathlib import Path

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widgets import Input

from tx_tui.engine.watching.outside.output import OutputReader
from tx_tui.tui.shell.phrases import plain

MAX_LINES = 100_000
_MAX_BYTES = 4_000_000
_POLL_SECONDS = 0.5


class OutputLines(ScrollView, can_focus=True):
    COMPONENT_CLASSES = {"output--match", "output--chosen"}
    DEFAULT_CSS = """
    OutputLines {
        height: 1fr;
        overflow: auto scroll;
        scrollbar-size: 1 1;
        & > .output--match { text-style: underline; color: $text-warning; }
        & > .output--chosen { text-style: bold reverse; color: $text-warning; }
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self.texts = [""]
        """The lines of output. The last is the one that has not ended yet."""
        self.pattern: re.Pattern[str] | None = None
        self.chosen: int | None = None
        self._widest = 0
        self._following = True

    def extend(self, ended: list[str], unfinished: str) -> None:
        self.texts[-1:] = [*ended, unfinished]
        self._widest = max(self._widest, *map(cell_len, [unfinished, *ended]))
        if (dropped := len(self.texts) - MAX_LINES) > 0:
            del self.texts[:dropped]
            self.chosen = None if self.chosen is None else max(self.chosen - dropped, 0)
        self.virtual_size = Size(self._widest, len(self.texts) - (not unfinished))
        self._follow()
        self.refresh()

    def on_resize(self) -> None:
        self.choose(self.chosen)
        self._follow()

    def _follow(self) -> None:
        if self._following and self.chosen is None:
            self.scroll_to(y=self.max_scroll_y, animate=False, immediate=True, force=True)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._following = new_value >= self.max_scroll_y

    def matches(self) -> list[int]:
        pattern = self.pattern
        return [at for at, text in enumerate(self.texts) if pattern.search(text)] if pattern else []

    def choose(self, line: int | None) -> None:
        self.chosen = line
        if line is not None and self.pattern and (match := self.pattern.search(self.texts[line])):
            x = max(cell_len(self.texts[line][: match.end()]) - self.size.width + 8, 0)
            self.scroll_to(x, line - self.size.height // 2, animate=False)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        left, top = self.scroll_offset
        text = Text(self.texts[top + y] if top + y < len(self.texts) else "", end="")
        text.stylize(self.rich_style)
        pen = "output--chosen" if top + y == self.chosen else "output--match"
        for match in self.pattern.finditer(text.plain) if self.pattern else ():
            text.stylize(self.get_component_rich_style(pen, partial=True), *match.span())
        strip = Strip(text.render(self.app.console))
        return strip.crop_extend(left, left + self.size.width, self.rich_style)


class OutputPanel(Vertical):
    HELP = """
    What the script printed, to either stream. The panel follows the end until you scroll up; End
    returns there. Left and Right scroll long lines. A search ignores letter case, and starts at
    the newest line.
    """
    ALLOW_MAXIMIZE = True
    BINDING_GROUP_TITLE = "Output"
    DEFAULT_CSS = """
    OutputPanel {
        border: round $border-blurred;
        border-title-color: $foreground;
        border-title-style: bold;
        border-subtitle-color: $text-muted;
        &:focus-within { border: round $primary; }
        &.-maximized { height: 1fr !important; }
    }
    """
    BINDINGS = [
        Binding("slash", "search", "search", tooltip="Search the output"),
        Binding(
            "up",
            "match(-1)",
            "match",
            key_display="↑↓",
            priority=True,
            tooltip="The match before this one",
        ),
        Binding("down", "match(1)", "The match after this one", show=False, priority=True),
        Binding("escape", "end_search", "end search", show=False, tooltip="End the search"),
    ]

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.lines = OutputLines()
        self._path = path
        self._reader = OutputReader(path, _MAX_BYTES)
        self._field = Input(placeholder="text to find", compact=True)
        self._field.display = False
        self.border_title = "Output"

    @property
    def is_empty(self) -> bool:
        return self.lines.texts == [""]

    def compose(self) -> ComposeResult:
        yield from (self.lines, self._field)

    def on_mount(self) -> None:
        self.call_after_refresh(self._poll)
        self.set_interval(_POLL_SECONDS, self._poll)

    def _poll(self) -> None:
        ended = self._reader.read()
        if ended or self._reader.last_line != self.lines.texts[-1]:
            self.lines.extend(ended, self._reader.last_line)
            if self._reader.skipped or len(self.lines.texts) == MAX_LINES:
                self.border_title = plain(f"Output: the end of {self._path}")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        searching = self.lines.pattern is not None
        return {"match": searching, "end_search": searching or self._field.display}.get(
            action, True
        )

    def action_search(self) -> None:
        if self.display:
            self._field.display = True
            self._field.focus()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.action_end_search()
        if event.value:
            self.lines.pattern = re.compile(re.escape(event.value), re.IGNORECASE)
            self.action_match(-1)
        self.refresh_bindings()

    def action_match(self, direction: int) -> None:
        found, old = self.lines.matches(), self.lines.chosen
        ordered = found[::direction]
        beyond = (line for line in ordered if old is None or (line - old) * direction > 0)
        new = next(beyond, next(iter(ordered), None))
        self.lines.choose(new)
        count = "no match" if new is None else f"{found.index(new) + 1:,} of {len(found):,}"
        self.border_subtitle = plain(f"{self._field.value[:40]}: {count}")

    def action_end_search(self) -> None:
        self.screen.set_focus(self.lines)
        self._field.display = False
        self.lines.pattern, self.border_subtitle = None, Content()
        self.lines.choose(None)
        self.refresh_bindings()
