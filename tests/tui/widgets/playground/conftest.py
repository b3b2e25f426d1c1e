import pytest

from tests.tui.widgets.playground.fakes import FakeAsker
from tx_tui.engine.config.presets import preset_config
from tx_tui.engine.runs.collection import create_run
from tx_tui.tui.widgets.playground import source


@pytest.fixture
def fake_models(monkeypatch):
    monkeypatch.setattr(source, "QueryClient", FakeAsker)


@pytest.fixture
def masked(fake_models):
    return create_run(preset_config("cicero"), "latin")


@pytest.fixture
def translator(fake_models):
    return create_run(preset_config("copy"), "mt")
