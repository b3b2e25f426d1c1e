import pytest
from torch.utils.flop_counter import FlopCounterMode

from tests.engine import small
from tx_tui.engine.config import estimate
from tx_tui.engine.config.estimate import estimate_seconds
from tx_tui.engine.config.settings import build_config


def on_a_machine(monkeypatch, flops, cores, bf16):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(estimate, "core_flops", lambda: flops)
    monkeypatch.setattr(estimate, "usable_cores", lambda: cores)
    monkeypatch.setattr(estimate, "has_native_bf16", lambda: bf16)
    monkeypatch.setattr(estimate.gpus, "training_card", lambda device: None)


@pytest.mark.parametrize(
    ("task", "preset", "cores", "bf16", "measured"),
    [
        ("copy", "quick", 2, False, 6),
        ("translate", "quick", 2, False, 4.0 * 60),
        ("cicero", "quick", 2, False, 8.2 * 60),
        ("gpt", "quick", 2, True, 45),
        ("translate", "best", 1, True, 54 * 60),
    ],
)
def test_the_times_that_were_measured_on_zen_3_and_4_are_met_within_a_third(
    monkeypatch, task, preset, cores, bf16, measured
):
    on_a_machine(monkeypatch, 70e9, cores, bf16)  # a quiet Zen 3; a Zen 4 has its fp32 units
    assert estimate_seconds(build_config(task, preset)) == pytest.approx(measured, rel=1 / 3)


@pytest.mark.parametrize(("task", "measured"), [("translate", 555), ("cicero", 1276), ("gpt", 140)])
def test_so_are_those_of_an_old_processor(monkeypatch, task, measured):
    on_a_machine(monkeypatch, 20e9, cores=2, bf16=False)  # a Zen 1, by benchmarks/estimates.py
    assert estimate_seconds(build_config(task)) == pytest.approx(measured, rel=1 / 3)


@pytest.mark.parametrize("task", ["translate", "cicero"])
def test_for_a_wide_model_it_is_the_time_of_the_operations_that_torch_counts(
    monkeypatch, tmp_path, task
):
    flops, steps = 1e6, 10  # so slow that only arithmetic matters
    on_a_machine(monkeypatch, flops, cores=1, bf16=False)
    monkeypatch.setattr(estimate, "_FITTED_FLOPS", flops)
    shape = {"layers": 3, "width": 256, "feed_forward": 2048, "batch_size": 16, "max_epochs": 0}
    data = {"data": "numbers"}
    if task == "cicero":
        data = {"data": small.write_text(tmp_path / "text.txt"), "vocab_size": 60, "context": 32}
    work = small.task_for(task, steps=steps, **shape, **data)

    with FlopCounterMode(display=False) as counter:
        work.batch_loss(work.new_model(), work.batch(1)).backward()
    counted = steps * counter.get_total_flops() / flops
    assert counted / 1.5 < estimate_seconds(work.config) < counted * 2


def test_minutes_that_were_asked_for_are_the_estimate():
    assert estimate_seconds(build_config("cicero", changes={"minutes": 3})) == 180


def test_there_is_none_for_a_corpus_that_has_not_been_read(tmp_path):
    (tmp_path / "letters.txt").write_text("si vales, bene est")
    assert estimate_seconds(build_config("cicero", changes={"data": str(tmp_path)})) is None
