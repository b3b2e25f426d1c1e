"""The actions that screens and widgets declare, for the hints, the help and the palette.

A letter has one meaning wherever it works, and its binding's description names that meaning.
An action that is seldom needed gets no key: it is listed in its class's `KEYLESS`.
"""

from collections.abc import Iterator
from typing import NamedTuple

from textual.actions import parse
from textual.binding import Binding
from textual.dom import DOMNode
from textual.screen import Screen
from textual.widgets import Input

MINOR = Binding.Group("minor")
"""Keys that are hinted at only if the others leave room."""


class Keyless(NamedTuple):
    """An action that only the palette offers."""

    action: str
    title: str


RUN_PAGE = Keyless("page", "Show the run's page: command, commit, settings, note and tags")
REPORT = Keyless("report", "Write a report as one HTML file")
METRICS_CSV = Keyless("csv", "Export the metrics as CSV")


class Key(NamedTuple):
    node: DOMNode
    bindings: list[Binding]
    """All the bindings of one action, the main one first."""

    @property
    def binding(self) -> Binding:
        return self.bindings[0]

    @property
    def label(self) -> str:
        return " ".join(dict.fromkeys(map(self.node.app.get_key_display, self.bindings)))

    @property
    def meaning(self) -> str:
        text = self.binding.tooltip or self.binding.description
        return text[0].upper() + text[1:]


def own_keys(node: DOMNode) -> list[Key]:
    """Returns the node's keys that apply now, without Textual's own, such as a list's arrows."""
    by_action: dict[str, list[Binding]] = {}
    taken: set[str] = set()
    for cls in type(node).__mro__:
        if cls.__module__.startswith("tx_tui."):
            declared = list(Binding.make_bindings(vars(cls).get("BINDINGS", ())))
            for binding in declared:
                if binding.description and binding.key not in taken:
                    by_action.setdefault(binding.action, []).append(binding)
            taken.update(binding.key for binding in declared)
    return [
        Key(node, bindings)
        for action, bindings in by_action.items()
        if node.check_action(*parse(action)[1:])
    ]


def own_keyless(node: DOMNode) -> list[Keyless]:
    """Returns the node's keyless actions that apply now."""
    declared = (one for cls in type(node).__mro__ for one in vars(cls).get("KEYLESS", ()))
    return [one for one in declared if node.check_action(*parse(one.action)[1:])]


def shown_nodes(screen: Screen[object]) -> Iterator[DOMNode]:
    """The screen, its visible widgets, then the app. A field's keys are of use only in it."""

    def walk(node: DOMNode) -> Iterator[DOMNode]:
        if not isinstance(node, Input) or node.has_focus:
            yield node
        for child in node.displayed_children:
            yield from walk(child)

    yield from walk(screen)
    yield screen.app
