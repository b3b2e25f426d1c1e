from importlib import metadata

import pytest

from tests.engine.config.fake_gpus import plug_in
from tx_tui.engine.config.estimate import estimate_seconds
from tx_tui.engine.config.settings import build_config
from tx_tui.engine.machine import gpus


@pytest.fixture
def cards(monkeypatch, tmp_path):
    monkeypatch.setattr(gpus, "training_card", gpus.training_card.__wrapped__)
    monkeypatch.setattr(metadata, "version", lambda package: "2.13.0")
    return lambda *names: plug_in(monkeypatch, tmp_path, names)


def test_the_card_that_will_train_is_told_without_torch(cards, monkeypatch):
    cards("H100", "T4")
    found = map(gpus.training_card, ["auto", "cuda:1", "cuda:2", "cpu"])
    assert [card and card.name for card in found] == ["H100", "T4", None, None]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert gpus.training_card() is None


@pytest.mark.parametrize(("name", "torch"), [("K80", "2.13.0"), ("H100", "2.13.0+cpu")])
def test_a_card_that_torch_cannot_use_will_not_train(cards, monkeypatch, name, torch):
    cards(name)
    monkeypatch.setattr(metadata, "version", lambda package: torch)
    assert gpus.training_card() is None


def test_the_estimate_is_for_the_device_that_will_train(cards):
    cards("H100", "T4")
    new, old, cpu = (
        estimate_seconds(build_config("translate", "large", {"device": device}))
        for device in ("auto", "cuda:1", "cpu")
    )
    assert 120 < new < 600 < old < cpu
