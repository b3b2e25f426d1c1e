"""The scores that the presets promise."""

import pytest

from tx_tui.engine import train

pytestmark = pytest.mark.quality


@pytest.mark.parametrize(("task", "data"), [("copy", "copy"), ("translate", "numbers")])
def test_the_generated_tasks_are_mastered(task, data):
    assert train(task, data=data, quiet=True).evaluate("test")["exact"] >= 0.99


@pytest.mark.parametrize(("preset", "bleu"), [("quick", 38), ("best", 41)])
def test_multi30k(mirror, preset, bleu):
    assert train("translate", preset=preset, quiet=True).evaluate("test")["bleu"] >= bleu


@pytest.mark.parametrize(("preset", "top1", "top5"), [("quick", 0.25, 0.42), ("best", 0.28, 0.45)])
def test_cicero(mirror, preset, top1, top5):
    scores = train("cicero", preset=preset, quiet=True).evaluate()
    assert scores["top1"] >= top1
    assert scores["top5"] >= top5


@pytest.mark.parametrize(("preset", "nats"), [("quick", 1.56), ("best", 1.47)])
def test_shakespeare(mirror, preset, nats):
    assert train("gpt", preset=preset, quiet=True).evaluate()["loss"] <= nats
