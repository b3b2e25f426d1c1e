import asyncio

import pytest

from tx_tui.engine.hosting.serving import client
from tx_tui.engine.hosting.serving.read_only_link import ReadOnlyLink
from tx_tui.engine.runs.folder import RunFolder


class InProcessLink(ReadOnlyLink):
    """The read-only engine without its process, which tests/engine/serving covers."""

    def __init__(self, target):
        super().__init__(target)
        self._target, self._checkpoints = target, None

    def answer(self, question):
        from tx_tui.engine.hosting.serving import read_only

        if not isinstance(self._target, RunFolder):
            return super().answer(question)
        self._checkpoints = self._checkpoints or read_only.Checkpoints(self._target)
        return read_only._reply(self._checkpoints.open, question, lambda *_: None)


async def _app_is_idle(*_):
    """After the pilot's two calls for a key, a frame's time has passed, and its work is done."""
    await asyncio.sleep(0.01)
    loop = asyncio.get_running_loop()
    deadline = loop.time() + 1  # an app that follows training may never rest
    while loop._ready and loop.time() < deadline:
        await asyncio.sleep(0)


@pytest.fixture(autouse=True)
def quick_pilot(monkeypatch):
    """Textual's waits for the whole process to rest: up to 2 s a key, beside a busy thread."""
    for module in "textual.app", "textual.pilot":
        monkeypatch.setattr(f"{module}.wait_for_idle", _app_is_idle)


@pytest.fixture(autouse=True)
def in_process_checkpoints(monkeypatch):
    """Spares each screen with a playground a process that imports torch."""
    monkeypatch.setattr(client, "ReadOnlyLink", InProcessLink)
