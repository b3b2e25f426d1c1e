import pytest

from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.serving import client
from tx_tui.engine.serving.read_only_link import ReadOnlyLink


class InProcessLink(ReadOnlyLink):
    """The read-only engine without its process, which tests/engine/serving covers."""

    def __init__(self, target):
        super().__init__(target)
        self._target, self._checkpoints = target, None

    def answer(self, question):
        from tx_tui.engine.serving import read_only

        if not isinstance(self._target, RunFolder):
            return super().answer(question)
        self._checkpoints = self._checkpoints or read_only.Checkpoints(self._target)
        return read_only._reply(self._checkpoints.open, question)


@pytest.fixture(autouse=True)
def in_process_checkpoints(monkeypatch):
    """Spares each screen with a playground a process that imports torch."""
    monkeypatch.setattr(client, "ReadOnlyLink", InProcessLink)
