"""A command registers itself where it is written, in any module of `commands`."""

from collections.abc import Callable
from enum import StrEnum
from typing import Any, TypeVar

import typer
from typer.core import TyperGroup

from tx_tui.tui.cli.options import with_groups

_CommandT = TypeVar("_CommandT", bound=Callable[..., None])


class Door(StrEnum):
    """The headings of `--help`, in their order."""

    LEARN = "Learn, by training a model and questioning it"
    STUDY = "Study a text"
    WATCH = "Watch your own training"
    MANAGE = "Manage and share runs"


_orders: dict[str, int] = {}


class _ByDoor(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return sorted(self.commands, key=lambda name: _orders.get(name, 100))

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        longest = max(map(len, self.commands))
        commands: list[Any] = [(name, self.commands[name]) for name in self.list_commands(ctx)]
        for door in Door:
            with formatter.section(door):
                formatter.write_dl(
                    (name.ljust(longest), each.get_short_help_str(formatter.width - 6 - longest))
                    for name, each in commands
                    if each.rich_help_panel == door
                )


# Not as Rich markup, in which `[MASK]` is a tag.
app = typer.Typer(
    cls=_ByDoor,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def command(
    name: str, door: Door, order: int = 50, **context_settings: Any
) -> Callable[[_CommandT], _CommandT]:
    """Registers a command under a heading of `--help`, sorted by `order` and then as written."""

    def register(function: _CommandT) -> _CommandT:
        _orders[name] = order
        add = app.command(name, rich_help_panel=door, context_settings=context_settings)
        add(with_groups(function))
        return function

    return register
