from contextlib import suppress

import pytest

from tests.engine.logs.made_up import loaded, log
from tx_tui.engine import UserError, train
from tx_tui.engine.logs.health import warnings
from tx_tui.engine.runs.events import Rewind


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("copy", {"steps": 160, "batch_size": 32, "validation_size": 64}),
        pytest.param("translate", {"data": "numbers"}, marks=pytest.mark.quality),
    ],
)
@pytest.mark.quality
def test_a_healthy_run_raises_no_warning_at_any_step(task, settings):
    train(task, name="healthy", quiet=True, **settings)
    history = loaded("healthy")
    status = history.run.status()
    for step in range(status.step, -1, -1):
        log(history.run, Rewind(step))
        history.load()
        assert (history.last_step, warnings(history, status)) == (step, [])


def test_a_learning_rate_that_is_far_too_high_is_called_out():
    with suppress(UserError):  # raised if the loss gets as far as NaN
        train("copy", name="wild", quiet=True, steps=25, lr=30, batch_size=8, validation_size=8)
    history = loaded("wild")
    assert warnings(history)[0].is_divergence
