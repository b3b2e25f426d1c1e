import pytest

from tx_tui.engine.training.running import supervisor
from tx_tui.engine.training.trainer import Trainer


@pytest.fixture
def after_step(monkeypatch):
    """Maps a step to a function of the trainer, which is called once, right after that step."""
    actions = {}
    real_step = Trainer.step

    def step(trainer, number, *arguments, **options):
        result = real_step(trainer, number, *arguments, **options)
        actions.pop(number, lambda _: None)(trainer)
        return result

    monkeypatch.setattr(Trainer, "step", step)
    monkeypatch.setattr(supervisor, "_LISTEN_SECONDS", -1)
    return actions
