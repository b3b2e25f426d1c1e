"""How long runs and the gaps between their saves are, on a clock that the test moves."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch

from tests.engine import small
from tx_tui.engine.config.fine_tuning import continuing
from tx_tui.engine.config.presets import preset_config
from tx_tui.engine.training import length
from tx_tui.engine.training.device import Hardware
from tx_tui.engine.training.saving import checkpointer

START, CAPTURE, REPLAY, EAGER, VALIDATION, SHAPES = 4, 0.4, 0.002, 0.02, 0.2, 12


class Card:
    """Stands in for a trainer on a GPU, with its graphs and its task."""

    def __init__(self):
        self.now, self.count, self.replays = 0.0, 0, True
        self.task = self.graphs = self.model = self
        self.config, self.reading = small.config(minutes=1), nullcontext

    def turn_off(self):
        self.replays = False

    def evaluate(self, *_):
        self.now += VALIDATION

    def step(self, step, lr):
        is_new_shape = self.replays and self.count < min(SHAPES, 1 + step // 2)
        self.count += is_new_shape
        usual = REPLAY if self.replays else EAGER * self.micro_batches
        self.now += START * (step == 1) + (CAPTURE if is_new_shape else usual)
        return SimpleNamespace(loss=torch.zeros(()))


@pytest.mark.parametrize("ranks", [1, 4])
def test_minutes_are_kept_on_a_card(monkeypatch, ranks):
    card = Card()
    monkeypatch.setattr(length, "Trainer", lambda *_: card)
    monkeypatch.setattr(length, "time", SimpleNamespace(perf_counter=lambda: card.now))
    cpu = Hardware(torch.device("cpu"), "fp32")
    train = length.settle_length(card, cpu, 1, ranks, lambda *_: None)
    stepping = train.steps * EAGER if ranks > 1 else train.steps * REPLAY + SHAPES * CAPTURE
    assert card.now + stepping + (train.validations + 1) * VALIDATION == pytest.approx(60, rel=0.05)


@pytest.mark.parametrize(("save", "interval"), [(2, 60), (12, 60), (30, 150), (500, 600)])
def test_a_fine_tuned_model_is_saved_each_minute_unless_that_is_slow(monkeypatch, save, interval):
    config = continuing(preset_config("gpt"), "hf:some/gpt", None)
    monkeypatch.setattr(checkpointer, "time", SimpleNamespace(monotonic=iter([0, save]).__next__))
    monkeypatch.setattr(checkpointer.checkpoints, "allowance", lambda _: None)
    trainer = SimpleNamespace(task=SimpleNamespace(config=config), hardware=None, model=None)
    saver = checkpointer.Checkpointer(trainer, SimpleNamespace(sync=list, write=lambda _: []))
    saver.run(None, None, False, None)
    assert saver.interval == pytest.approx(interval)
