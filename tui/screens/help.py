"""What the panel in focus shows, and every key that works now."""

import inspect
from collections.abc import Iterator

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from tx_tui.tui.shell.keys import own_keys, shown_nodes
from tx_tui.tui.widgets.dialogs import Dialog, LongText


class HelpScreen(Dialog):
    BINDINGS = [
        Binding("escape,question_mark,q", "close", "close"),
    ]

    def __init__(self, about: Screen[object]) -> None:
        super().__init__("Help")
        self._about = about

    def compose_body(self) -> ComposeResult:
        with LongText():
            for text in self._explanations():
                yield Static(Content(text))
            yield Static(self._key_table())

    def _explanations(self) -> Iterator[str]:
        for node in (self._about.focused or self._about).ancestors_with_self:
            if node.HELP:
                for paragraph in inspect.cleandoc(node.HELP).split("\n\n"):
                    yield paragraph.replace("\n", " ")

    def _key_table(self) -> Table:
        table = Table.grid(padding=(0, 2))
        table.add_column(justify="right", style="bold", no_wrap=True)
        table.add_column()
        listed = set()
        focused = self._about.focused.ancestors_with_self if self._about.focused else []
        # The keys of the focus come first, as they are the ones that were asked about.
        near = [node for node in focused if node not in (self._about, self.app)]
        for node in dict.fromkeys([*near, *shown_nodes(self._about)]):
            keys = [key for key in own_keys(node) if (key.label, key.meaning) not in listed]
            if keys and table.row_count:
                table.add_row()
            for key in keys:
                listed.add((key.label, key.meaning))
                table.add_row(Text(key.label), Text(key.meaning))
        return table
