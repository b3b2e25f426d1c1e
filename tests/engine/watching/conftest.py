import pytest

from tx_tui.engine.watching.inside import watched_run


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    """Every `log` listens, so that a test knows at which step its command is heard."""
    monkeypatch.setattr(watched_run, "_LISTENING_SECONDS", 0)
