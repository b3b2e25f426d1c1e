"""Texts that name keys by their actions, as in `{edit}`, and so stay true when a key changes."""

import re
from collections.abc import Sequence

from textual.app import App
from textual.binding import Binding

_ACTION = re.compile(r"\{([^{}]+)\}")


def with_keys(text: str, app: App[None], owners: Sequence[type]) -> str:
    """Puts each action's key in backticks, from the first of `owners` that binds it."""
    keys: dict[str, str] = {}
    for cls in (base for owner in owners for base in owner.__mro__):
        for binding in Binding.make_bindings(vars(cls).get("BINDINGS", ())):
            keys.setdefault(binding.action, f"`{app.get_key_display(binding)}`")
    return _ACTION.sub(lambda action: keys.get(action[1], action[0]), text)
