"""The texts that a script has logged, a step at a time."""

from bisect import bisect_left
from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import Static

from tx_tui.corpora.common.printable import printable
from tx_tui.engine.watching.texts import LoggedTexts
from tx_tui.tui.shell.background import in_background
from tx_tui.tui.shell.phrases import plain

_POLL_SECONDS = 0.5


class TextPanel(VerticalScroll):
    HELP = """
    The texts that the script gave to `log`. Left and Right go from step to step. At the newest,
    the panel follows training.
    """
    ALLOW_MAXIMIZE = True
    BINDING_GROUP_TITLE = "Texts"
    DEFAULT_CSS = """
    TextPanel {
        border: round $border-blurred;
        border-title-color: $foreground;
        border-title-style: bold;
        border-subtitle-color: $text-muted;
        scrollbar-size-vertical: 1;
        &:focus { border: round $primary; }
        &.-maximized { height: 1fr !important; width: 1fr !important; }
    }
    """
    BINDINGS = [
        Binding("left", "move(-1)", "earlier", tooltip="The texts of the step before"),
        Binding("right", "move(1)", "later", tooltip="The texts of the step after"),
    ]

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._texts, self._body = LoggedTexts(path), Static()
        self._by_step: dict[int, dict[str, str]] = {}
        self._steps: list[int] = []
        self._chosen: int | None = None
        """The step on show, unless the panel follows the newest."""
        self.border_title = "Texts"

    def compose(self) -> ComposeResult:
        yield self._body

    def on_mount(self) -> None:
        self.run_worker(self._poll())

    async def _poll(self) -> None:
        if await in_background(self._texts.load):
            self._by_step = {step: dict(own) for step, own in self._texts.by_step.items()}
            self._steps = sorted(self._by_step)
            self._show()
        self.set_timer(_POLL_SECONDS, lambda: self.run_worker(self._poll()))

    @property
    def _place(self) -> int:
        last = len(self._steps) - 1
        return last if self._chosen is None else min(bisect_left(self._steps, self._chosen), last)

    def action_move(self, by: int) -> None:
        place = max(self._place + by, 0)
        self._chosen = self._steps[place] if place < len(self._steps) - 1 else None
        self._show()
        self.scroll_home(animate=False)

    def _show(self) -> None:
        lines, title, count = list[Text](), "Texts", ""
        if self._steps:
            step = self._steps[self._place]
            title = f"Texts at step {step:,}"
            count = f"← {self._place + 1:,} of {len(self._steps):,} →"
            for name, text in self._by_step[step].items():
                shown = "\n".join(map(printable, text.expandtabs().splitlines()))
                lines.append(Text.assemble((f"{name}: ", "bold"), shown))
        self.border_title, self.border_subtitle = plain(title), plain(count)
        self._body.update(Text("\n").join(lines))
