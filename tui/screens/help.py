"""The few keys that matter, what the figures and the panel in focus show, and the other keys."""

import inspect
from collections.abc import Iterable, Iterator

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from tx_tui.tui.shell.keys import Key, own_keys, shown_nodes
from tx_tui.tui.widgets.dialogs import Dialog, LongText

_FIRST_KEYS = ("i", "e", "1", "t", "s", "v", "slash", "tab", "ctrl+p", "q")


class HelpScreen(Dialog):
    """The help page.

    Textual's `HelpPanel` would take 30 of 80 columns, and can't be scrolled by keyboard.
    """

    BINDINGS = [Binding("escape,question_mark,q", "close", "close")]

    def __init__(self, about: Screen[object]) -> None:
        super().__init__("Help")
        self._about = about

    def compose_body(self) -> ComposeResult:
        near = (self._about.focused or self._about).ancestors_with_self
        shown = list(shown_nodes(self._about))
        at_hand = {key.binding.key: key for node in near[::-1] for key in own_keys(node)}
        first = [at_hand[name] for name in _FIRST_KEYS if name in at_hand]
        listed = set(map(_row, first))
        others = (key for node in [*near, *shown] for key in own_keys(node))
        # A widget that shows figures explains them with a method of that name.
        figures = (text for node in shown for text in getattr(node, "figures", list)())
        with LongText():
            yield Static(_table(first))
            if sentences := "\n".join(dict.fromkeys(figures)):
                yield Static(Content(sentences))
            for node in near:
                yield from map(Static, _paragraphs(node.HELP or ""))
            yield Static(Content.styled("More keys", "bold"))
            yield Static(_table(key for key in others if _row(key) not in listed))


def _paragraphs(text: str) -> Iterator[Content]:
    for paragraph in filter(None, inspect.cleandoc(text).split("\n\n")):
        yield Content(paragraph.replace("\n", " "))


def _row(key: Key) -> tuple[str, str]:
    return key.label, key.meaning


def _table(keys: Iterable[Key]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(justify="right", style="bold", no_wrap=True)
    table.add_column()
    for row in dict.fromkeys(map(_row, keys)):
        table.add_row(*map(Text, row))
    return table
