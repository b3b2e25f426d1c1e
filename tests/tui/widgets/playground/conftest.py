import pytest

from tests.tui.widgets.playground.fakes import FakeClient
from tx_tui.engine.config.presets import preset_config
from tx_tui.engine.runs.store.collection import create_run
from tx_tui.tui.widgets.playground import controller


@pytest.fixture
def fake_models(monkeypatch):
    monkeypatch.setattr(controller, "QueryClient", FakeClient)


@pytest.fixture
def masked(fake_models):
    return create_run(preset_config("cicero"), "latin")


@pytest.fixture
def translator(fake_models):
    return create_run(preset_config("copy"), "mt")
