import math

import pytest

from tests.engine import small
from tests.engine.training.acceleration.tape import TapeRecorder
from tests.engine.watching.loops import history_of
from tx_tui.engine import read_metrics
from tx_tui.engine.training.acceleration import graphs
from tx_tui.engine.training.profiling import profiler
from tx_tui.tui.cli.main import run as cli


@pytest.fixture
def every_step(monkeypatch):
    monkeypatch.setattr(profiler, "_SHARE_OF_TIME", math.inf)
    monkeypatch.setattr(profiler, "_LEAST_SECONDS", 0)
    monkeypatch.setattr(profiler, "_MOST_SECONDS", 0)


@pytest.mark.parametrize("graphed", [False, True])
@pytest.mark.parametrize("accumulate", [1, 2])
def test_layers_add_up_to_the_gradient_norm(every_step, monkeypatch, graphed, accumulate):
    monkeypatch.setattr(graphs, "recorder_for", lambda _: TapeRecorder() if graphed else None)
    run = small.train(small.new_run(steps=4, validations=1, accumulate=accumulate, graphs=True))
    series = history_of(run.name, profile=True).series
    squares = sum(each.values**2 for name, each in series.items() if name.startswith("gradient/"))
    assert squares**0.5 == pytest.approx(small.curve(run, "train/grad_norm")[1:], rel=1e-3)
    assert series["update/decoder.0"].values.min() > 0
    assert ("step_ms/backward" in series, "step_ms/other" in series) == (not graphed, graphed)


def test_sampling_changes_no_bit_and_is_printed(every_step, monkeypatch, capsys):
    settings = {"steps": 6, "validations": 1, "dropout": 0.1}
    sampled = small.train(small.new_run(**settings))
    assert cli(["metrics", sampled.name, "--profile"]) == 0
    assert "6,gradient/encoder.0," in capsys.readouterr().out
    rows = read_metrics(sampled.name, profile=True)
    assert (sampled.name, 6, "gradient/encoder.0") in [(*row.values(),)[:3] for row in rows]

    monkeypatch.setattr(profiler.Profiler, "begin_step", lambda _: False)
    plain = small.train(small.new_run(**settings))
    small.assert_same(sampled, plain)
    assert cli(["metrics", plain.name, "--profile"]) == 1
