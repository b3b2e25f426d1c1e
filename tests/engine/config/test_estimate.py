import pytest

from tx_tui.engine.config import estimate
from tx_tui.engine.config.estimate import estimate_seconds
from tx_tui.engine.config.settings import build_config


@pytest.mark.parametrize(
    ("task", "data", "stopwatch"),
    [("copy", "copy", 30), ("translate", "numbers", 71), ("translate", "multi30k", 733)],
)
def test_the_estimate_is_near_the_times_in_the_manual(monkeypatch, task, data, stopwatch):
    monkeypatch.setattr(estimate, "_flops", lambda: 89e9)  # numpy on the Xeon of docs/figures.md
    config = build_config(task, changes={"data": data, "precision": "fp32"})
    assert estimate_seconds(config) == pytest.approx(stopwatch, rel=0.25)


def test_minutes_that_were_asked_for_are_the_estimate():
    assert estimate_seconds(build_config("cicero", changes={"minutes": 3})) == 180


def test_there_is_none_for_a_corpus_that_has_not_been_read(tmp_path):
    (tmp_path / "letters.txt").write_text("si vales, bene est")
    assert estimate_seconds(build_config("cicero", changes={"data": str(tmp_path)})) is None
