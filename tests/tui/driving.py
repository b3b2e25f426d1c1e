"""Driving the whole app through Textual's pilot."""

import asyncio
import time
from contextlib import asynccontextmanager

from tx_tui.engine.config.presets import preset_config
from tx_tui.engine.logs.history import History
from tx_tui.engine.runs.collection import create_run
from tx_tui.engine.runs.status import Status
from tx_tui.tui.app import TxTuiApp

PATIENCE_SECONDS = 40
TINY = "width=16 heads=2 layers=1 feed_forward=16 batch_size=8 validation_size=16"


class User:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app
        self.press = pilot.press

    @property
    def strips(self):
        return self.app.screen._compositor.render_strips()

    @property
    def lines(self):
        return [strip.text for strip in self.strips]

    @property
    def text(self):
        return "\n".join(self.lines)

    async def until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert self.app.is_running, "the app has ended"
            assert time.monotonic() < deadline, f"it never came about:\n{self.text}"
            await asyncio.sleep(0.1)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.text for text in texts))

    async def no_longer_sees(self, text):
        await self.until(lambda: text not in self.text)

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
