"""Choosing the metrics to chart."""

from collections.abc import Sequence

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList

_MOST_LISTED = 300


def matching(names: Sequence[str], typed: str) -> list[str]:
    """Those that hold every typed word, in any letter case."""
    words = typed.casefold().split()
    return [name for name in names if all(word in name.casefold() for word in words)]


class MetricPicker(ModalScreen[list[str] | None]):
    """Gives the names to chart: none for the overview, and None to leave things as they are."""

    DEFAULT_CSS = """
    MetricPicker {
        align: center middle;
        & > Vertical {
            width: 60;
            max-width: 100%;
            height: 20;
            max-height: 100%;
            border: round $border;
            background: $surface;
        }
        & Input { margin: 0 1 1 1; }
        & OptionList { height: 1fr; max-height: 100%; padding: 0 1; background: $surface; }
    }
    """
    BINDINGS = [
        Binding("escape", "dismiss(None)", "cancel"),
        Binding("up", "move('cursor_up')", "previous", show=False),
        Binding("down", "move('cursor_down')", "next", show=False),
        Binding("pageup", "move('page_up')", "page up", show=False),
        Binding("pagedown", "move('page_down')", "page down", show=False),
    ]

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        self._names = names
        self._choices: list[list[str]] = []

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title = "Chart a metric"
            box.border_subtitle = "up/down choose  Enter chart  Esc cancel"
            yield Input(placeholder="type to filter", compact=True)
            options = OptionList(compact=True)
            options.can_focus = False
            yield options

    def on_mount(self) -> None:
        self._list("")

    @on(Input.Changed)
    def _typed(self, event: Input.Changed) -> None:
        event.stop()
        self._list(event.value)

    def _list(self, typed: str) -> None:
        found = matching(self._names, typed)
        choices = [(name, [name]) for name in found[:_MOST_LISTED]]
        if not typed.strip():
            choices.insert(0, ("(overview)", []))
        elif len(found) > 1:
            choices.insert(0, (f"(all {len(found)} that match)", found))
        self._choices = [names for _, names in choices]
        options = self.query_one(OptionList)
        options.set_options([Content(text) for text, _ in choices] or ["No metric has that name."])
        options.highlighted = 0 if choices else None

    async def action_move(self, action: str) -> None:
        await self.query_one(OptionList).run_action(action)

    @on(Input.Submitted)
    @on(OptionList.OptionSelected)
    def _chosen(self, event: Input.Submitted | OptionList.OptionSelected) -> None:
        event.stop()
        index = self.query_one(OptionList).highlighted
        if self._choices and index is not None:
            self.dismiss(self._choices[index])
