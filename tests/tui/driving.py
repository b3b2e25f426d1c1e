"""Driving the whole app through Textual's pilot."""

from contextlib import asynccontextmanager

from tests.tui.palette import choose
from tests.tui.screen_text import shown, strips
from tests.waiting import until
from tx_tui.engine.config.presets import preset_config
from tx_tui.engine.logs.history import History
from tx_tui.engine.runs.status import Status
from tx_tui.engine.runs.store.collection import create_run
from tx_tui.tui.app import TxTuiApp

TINY = "width=16 heads=2 layers=1 feed_forward=16 batch_size=8 validation_size=16"


class User:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app

    @property
    def strips(self):
        return strips(self.app)

    @property
    def lines(self):
        return self.text.split("\n")

    @property
    def text(self):
        return shown(self.app)

    async def press(self, *keys):
        await self.pilot.press(*keys)
        if len(self.app._typed) > 1:  # they wait their turn, behind one that closed a dialog
            await until(lambda: len(self.app._typed) <= 1 or not self.app.is_running)
            if self.app.is_running:
                await self.pilot.pause()

    async def until(self, condition):
        def holds():
            held = condition()
            assert held or self.app.is_running, "the app has ended"
            return held

        await until(holds, lambda: self.text)

    async def sees(self, *texts):
        await self.until(lambda: all(map(self.text.__contains__, texts)))

    async def no_longer_sees(self, text):
        await self.until(lambda: text not in self.text)

    async def choose(self, entry):
        """Go to a row of the start screen, by the keys that it shows."""
        doors = self.app.screen.doors
        await self.until(lambda: self.app.focused)
        if not doors.has_focus:
            await self.press("tab")
        if entry not in [option.id for option in doors.options]:
            await self.choose("More")
            await self.press("enter")
            await self.no_longer_sees("  More  ")
        while doors.chosen != entry:
            await self.press("down")

    async def command(self, title):
        await choose(self.pilot, title)

    async def fill(self, text):
        """Replace what the focused field holds, far quicker than key by key."""
        self.app.focused.value = text
        await self.pilot.pause()


@asynccontextmanager
async def using(size=(80, 24), **options):
    app = TxTuiApp(**options)
    try:
        async with app.run_test(size=size, notifications=True) as pilot:
            yield User(pilot)
    finally:
        app.host.request_stop()
        app.host.close()


def watching(run, **options):
    return using(histories=[History.of_run(run)], **options)


def untrained_run(name, task="copy", config=None, **status):
    run = create_run(config or preset_config(task), name)
    run.write_status(Status(**{"state": "stopped", "step": 10, "steps": 100} | status))
    return run
