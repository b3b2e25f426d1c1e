"""Queries to a model with a chat template. They are answered as `Generate` is."""

from tx_tui.engine.runs.queries.generation import Generate


class Chat(Generate, frozen=True):
    """Answer the message `text`."""

    history: tuple[tuple[str, str], ...] = ()
    """The earlier messages, each with its answer."""
    system: str = ""


class ChatWithBase(Chat, frozen=True):
    """Answer the message `text` with the model's adapter off."""
