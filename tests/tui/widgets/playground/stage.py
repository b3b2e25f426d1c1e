"""A playground alone in an app, and ways to read it."""

from contextlib import asynccontextmanager

from textual.app import App
from textual.events import Paste

from tests.tui.palette import choose
from tests.tui.screen_text import shown
from tests.waiting import until
from tx_tui.tui.widgets.playground.playground import Playground


class Stage(App):
    BINDINGS = (("z", "count", "A key of the screen's"),)

    def __init__(self, playground, ascii_only):
        super().__init__()
        self.playground, self.ascii_only, self.counted = playground, ascii_only, 0
        self.notified = []

    def notify(self, message, **_):
        self.notified.append(message)

    def compose(self):
        yield self.playground

    def action_count(self):
        self.counted += 1


class Visitor:
    def __init__(self, pilot):
        self.pilot, self.app, self.playground = pilot, pilot.app, pilot.app.playground

    @property
    def client(self):
        return self.playground._controller.clients[0]

    @property
    def screen(self):
        return shown(self.app)

    async def until(self, condition):
        await until(condition, lambda: self.screen)

    async def settle(self):
        await self.pilot.pause(0)
        await self.until(lambda: not self.playground.waiting)
        await self.pilot.pause(0)

    async def press(self, *keys):
        for key in keys:
            await self.pilot.press(key)
            await self.settle()

    async def choose(self, words):
        await choose(self.pilot, words)
        await self.settle()

    async def show(self, tab):
        self.playground.action_show(tab)
        await self.settle()

    async def enter(self, text):
        """Pastes `text` over the field's content, asks, and leaves the field."""
        await self.pilot.press("i")
        self.app.focused.select_all()
        self.app.post_message(Paste(text))
        await self.press("enter", "escape")


@asynccontextmanager
async def visit(target, beside=None, size=(42, 20), ascii_only=False):
    async with Stage(Playground(target, beside), ascii_only).run_test(size=size) as pilot:
        visitor = Visitor(pilot)
        await visitor.settle()
        yield visitor
