"""Keys take effect in the order they were typed, even when a slow link delivers them in a burst."""

from collections import deque
from dataclasses import dataclass

from textual import events, on
from textual.app import App
from textual.message import Message
from textual.screen import Screen
from textual.timer import Timer

_TIMEOUT_SECONDS = 0.5  # a key can remove the very widget that was to report on it


@dataclass
class _Handled(Message):
    event: events.Event


class KeysInOrder(App[None]):
    """An app that hands out each key only when the one before it has taken effect.

    Textual doesn't wait, so the letters after an `i` would act as commands while the field still
    lacks the focus.
    """

    def __init__(self) -> None:
        super().__init__()
        self._typed: deque[events.Event] = deque()
        self._timeout: Timer | None = None
        self._receiver: Screen[object] | None = None

    def on_mount(self) -> None:
        self.screen_change_signal.subscribe(self, self._ask_new_screen, immediate=True)

    def _ask_new_screen(self, screen: Screen[object]) -> None:
        """Has a new screen report on the key that closed the last one, which no longer can."""
        if self._typed and self._receiver not in self.screen_stack:
            screen.post_message(_Handled(self._typed[0]))

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self._typed.append(event)
            if len(self._typed) == 1:
                await self._dispatch_next()
        else:
            await super().on_event(event)

    async def _dispatch_next(self) -> None:
        event, target = self._typed[0], self.focused or self.screen
        self._receiver = self.screen
        await super().on_event(event)
        # This follows the key through the same queues, and so gets here after its binding has run.
        target.post_message(_Handled(event))
        self._timeout = self.set_timer(_TIMEOUT_SECONDS, lambda: self._finish_key(event))

    @on(_Handled)
    def _after_focus_changes(self, message: _Handled) -> None:
        self.call_later(self._finish_key, message.event)

    async def _finish_key(self, handled: events.Event) -> None:
        if self._timeout and self._typed and self._typed[0] is handled:
            self._timeout.stop()
            self._typed.popleft()
            if self._typed and self.screen_stack:  # an earlier key may have ended the app
                await self._dispatch_next()
