"""The bottom line: as many whole key hints as fit."""

from textual.content import Content
from textual.widget import Widget

from tx_tui.tui.shell.keys import MINOR, own_keys
from tx_tui.tui.shell.phrases import joined


class KeyHints(Widget):
    """The keys of the focus, then those of the screen. The palette, help and quit always stay.

    Textual's `Footer` is cut at its right end, where those three are.
    """

    ALLOW_SELECT = False

    def __init__(self, *, screen_first: bool = False) -> None:
        super().__init__()
        self._screen_first = screen_first

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        screen = self.screen
        active = {(node, binding.key) for node, binding, *_ in screen.active_bindings.values()}
        nodes = (screen.focused or screen).ancestors_with_self
        first: dict[str, str] = {}
        minor: dict[str, str] = {}
        last: dict[str, str] = {}
        for node in [screen, *nodes] if self._screen_first else nodes:
            for key in own_keys(node):
                # In a text field letters are typed, but the action may have another key.
                usable = [binding for binding in key.bindings if (node, binding.key) in active]
                if usable and key.binding.show:
                    hints = (
                        minor if key.binding.group is MINOR else last if node is self.app else first
                    )
                    hints.setdefault(
                        key.binding.description.lower(), self.app.get_key_display(usable[0])
                    )
        first |= minor
        while first and _line(first | last).cell_length > self.size.width:
            first.popitem()
        return _line(first | last)


def _line(hints: dict[str, str]) -> Content:
    return joined(
        "  ", (Content.assemble((key, "bold $accent"), " ", does) for does, key in hints.items())
    )
