import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tx_tui.engine.config.presets import preset_config
from tx_tui.engine.config.schedule import is_validation_step, learning_rate, mask_rate
from tx_tui.engine.config.schema import Extension, TrainConfig


def plan(**settings):
    return TrainConfig(**{"steps": 100, "batch_size": 1, "lr": 1.0, "warmup": 0.1} | settings)


@pytest.mark.parametrize(
    ("task", "base", "warmup", "batches_a_step"),
    [("copy", 0.5, 400, 1), ("translate", 1, 3000, 10)],
)
@pytest.mark.parametrize("step", [1, 7, 299, 300, 301, 400, 725])
def test_the_textbook_schedule_is_the_papers(task, base, warmup, batches_a_step, step):
    batches = step * batches_a_step
    expected = base * 512**-0.5 * min(batches**-0.5, batches * warmup**-1.5)
    assert learning_rate(preset_config(task, "textbook").train, step) == pytest.approx(expected)


def test_the_notebooks_rate_is_constant():
    train = preset_config("cicero", "textbook").train
    assert {learning_rate(train, step) for step in range(1, 5001)} == {1e-5}


def test_the_linear_schedule_rises_then_falls_to_nothing():
    rates = [learning_rate(plan(), step) for step in (1, 5, 10, 55, 100)]
    assert rates == pytest.approx([0.1, 0.5, 1, 46 / 91, 1 / 91])


@pytest.mark.parametrize(("start", "peak"), [(100, 0.5), (20, 0.8)])
def test_an_extension_is_a_schedule_of_its_own_and_leaves_the_past_alone(start, peak):
    extended = plan(steps=start + 200, extensions=(Extension(start, 100),))
    for step in range(1, start + 1):
        assert learning_rate(extended, step) == learning_rate(plan(), step)
    for step in range(1, 201):
        expected = learning_rate(plan(steps=200, lr=peak), step)
        assert learning_rate(extended, start + step) == pytest.approx(expected)


@given(st.integers(1, 500), st.floats(0, 1), st.sampled_from(["linear", "constant", "noam"]))
def test_every_step_has_a_rate_up_to_the_peak(steps, warmup, schedule):
    train = plan(steps=steps, warmup=warmup, schedule=schedule)
    rates = [learning_rate(train, step) for step in range(1, steps + 1)]
    assert min(rates) > 0
    assert max(rates) == 1
    assert learning_rate(replace(train, lr_scale=0.25), 1) == pytest.approx(rates[0] / 4)


def test_the_masking_rate_falls_over_the_first_plan_and_then_stays():
    train = plan(mask_start=0.5, mask_rate=0.1)
    extended = replace(train, steps=300, extensions=(Extension(100, 100),))
    for each in train, extended:
        assert [mask_rate(each, step) for step in (0, 25, 100)] == pytest.approx([0.5, 0.4, 0.1])
    assert mask_rate(extended, 250) == pytest.approx(0.1)
    assert mask_rate(plan(mask_rate=0.15), 25) == 0.15


@pytest.mark.parametrize("end", [70, 400])
def test_the_masking_rate_reaches_its_goal_at_a_new_end(end):
    train = plan(steps=end, mask_start=0.5, mask_rate=0.1, extensions=(Extension(50, 100),))
    rates = [mask_rate(train, step) for step in (25, 50, (50 + end) // 2, end)]
    assert rates == pytest.approx([0.4, 0.3, 0.2, 0.1])


@given(st.integers(1, 2000), st.integers(1, 50))
def test_validations_span_the_run(steps, validations):
    train = plan(steps=steps, validations=validations)
    chosen = [step for step in range(steps + 1) if is_validation_step(train, step)]
    assert (chosen[0], chosen[-1]) == (0, steps)
    assert len(chosen) - 1 == max(1, min(validations, steps // 20))
