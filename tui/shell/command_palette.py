"""The command palette: every action of the screen and of its widgets, by what it does."""

from collections.abc import Iterator
from functools import partial

from textual.app import SystemCommand
from textual.await_complete import AwaitComplete
from textual.command import CommandList, CommandPalette, DiscoveryHit, Hit, Hits, Provider
from textual.content import Content
from textual.screen import Screen

from tx_tui.tui.shell.keys import own_keyless, own_keys, shown_nodes
from tx_tui.tui.shell.phrases import plain

_KEY_WIDTH = 10


def commands_of(screen: Screen[object]) -> Iterator[SystemCommand]:
    """Yields a screen's commands, each with its key as its help.

    The screen and the app add others by `palette_commands`.
    """
    found = {}
    for node in shown_nodes(screen):
        keyed = [(key.binding.action, key.meaning, key.label) for key in own_keys(node)]
        for action, title, label in [*keyed, *((*one, "") for one in own_keyless(node))]:
            if action != "command_palette":
                run = partial(screen.app.run_action, action, node)
                found[title] = SystemCommand(title, label, run)
    yield from found.values()
    for node in screen, screen.app:
        yield from getattr(node, "palette_commands", list)()


class KeyCommands(Provider):
    async def discover(self) -> Hits:
        for title, key, run, _ in commands_of(self.screen):
            yield DiscoveryHit(_line(key, plain(title)), run, title)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for title, key, run, _ in commands_of(self.screen):
            if score := matcher.match(title):
                yield Hit(score, _line(key, matcher.highlight(title)), run, title)


class SafeCommandPalette(CommandPalette):
    """Textual's command palette, without two of its crashes."""

    def dismiss(self, result: None = None) -> AwaitComplete:
        """Closes the palette once.

        Of two clicks that come together, the second would close a screen.
        """
        return super().dismiss(result) if self.is_active else AwaitComplete()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Turns paging off for a list that has no room, and so no lines to page through."""
        is_paging = "page_up" in parameters or "page_down" in parameters
        return not is_paging or self.query_one(CommandList).scrollable_content_region.area > 0


def _line(key: str, title: Content) -> Content:
    return Content.assemble(plain(key.rjust(_KEY_WIDTH), "bold $accent"), "  ", title)
