import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.fine_tuning import default_config, inherited
from tx_tui.engine.config.presets import PRESETS, TASKS, preset_config
from tx_tui.engine.config.settings import (
    build_config,
    flat_settings,
    known_settings,
    overlaid,
    parse_assignments,
    read_settings_file,
    task_settings,
    unused_settings,
)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_typed_out_in_full_is_that_preset(task, preset):
    config = default_config(task, preset)
    typed = {
        key: str(value)
        for key, value in flat_settings(config).items()
        if key in task_settings(task).keys() - inherited(config)
    }
    assert build_config(task, preset, typed) == config


@pytest.mark.parametrize("typed", ["lr=.5", "LR = 0.5", "train.lr=5e-1", "Train.LR=0.50"])
def test_a_setting_as_people_type_it(typed):
    assert build_config("copy", changes=parse_assignments([typed])).train.lr == 0.5


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("widht=8", r"Did you mean model\.width"),
        ("train.width=8", r"Did you mean model\.width"),
        ("architecture=x", "can't be set"),
        ("lr", "Write KEY=VALUE"),
        ("lr=nan", "Give a number, above 0"),
        ("steps=0", "at least 1"),
        ("steps=1.5", "a whole number"),
        ("heads=3", "multiple of 6"),
        ("device=gpu", "auto, cpu, cuda"),
        ("optimizer=sgd", "adamw or muon|muon or adamw"),
    ],
)
def test_a_wrong_setting_names_the_way_out(typed, message):
    with pytest.raises(UserError, match=message):
        build_config("copy", changes=parse_assignments([typed]))


def test_a_masking_rate_that_was_asked_for_holds_from_the_start():
    assert build_config("cicero", changes={"mask_rate": 0.15}).train.mask_start == 0
    both = {"mask_rate": 0.15, "mask_start": 0.3}
    assert build_config("cicero", changes=both).train.mask_start == 0.3


@pytest.mark.parametrize(("width", "heads"), [(64, 2), (96, 6), (128, 4), (256, 8)])
def test_a_width_alone_finds_heads_that_fit(width, heads):
    assert build_config("cicero", changes={"width": width}).model.heads == heads


def test_numpy_numbers_are_numbers():
    train = build_config("copy", changes={"steps": np.int64(7), "lr": np.float32(0.5)}).train
    assert (train.steps, train.lr) == (7, 0.5)


def test_the_length_that_was_given_last_holds():
    def length(*layers):
        train = build_config("copy", changes=overlaid(*layers)).train
        return train.minutes or train.steps

    assert length({"train.minutes": 9}, {"steps": 7}, {"seed": 1}) == 7
    assert length({"steps": 7}, {"minutes": 9}) == 9


NOT_DATA = [key for key in known_settings() if not key.startswith("data.")]


@given(
    st.sampled_from(NOT_DATA), st.text(max_size=8) | st.floats().map(str) | st.integers().map(str)
)
def test_any_value_is_taken_or_refused_in_one_line(key, value):
    try:
        config = build_config("copy", changes={key: value})
    except UserError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert key in flat_settings(config)


@pytest.mark.parametrize(
    "content",
    [
        b"[train]\nlr = 0.5\n[model]\nlayers = 1\n",
        b"\xef\xbb\xbf\r\n[Train]\r\nLR = 0.5\r\n\r\n[MODEL]\r\nLayers = '1'\r\n",
        b"# mine\nlr = 0.5\nlayers = 1",
    ],
)
def test_a_settings_file_as_people_save_it(tmp_path, content):
    (path := tmp_path / "my séttings.toml").write_bytes(content)
    config = build_config("copy", changes=read_settings_file(path))
    assert (config.train.lr, config.model.layers) == (0.5, 1)


@pytest.mark.parametrize(
    ("key", "other", "warning"),
    [
        ("vocab_size", {"tokenizer": "words"}, "data.tokenizer is subwords"),
        ("momentum", {"optimizer": "adamw"}, "train.optimizer is muon"),
        ("begun_rate", {"word_ends": False}, "subwords with data.word_ends"),
        ("begun_rate", {"tokenizer": "words"}, "subwords with data.word_ends"),
        ("rotary_base", {"positions": "learned"}, "the model has rotary positions"),
        ("locality", {"positions": "learned"}, "modern-bert with rotary positions"),
    ],
)
def test_a_setting_that_another_turns_off_gets_a_warning(key, other, warning):
    assert not unused_settings(build_config("cicero"), [key])
    [found] = unused_settings(build_config("cicero", changes=other), [key])
    assert f"{key} has no effect unless" in found and found.endswith(f"{warning}.")


def test_locality_gets_a_warning_with_the_notebooks_bert():
    [found] = unused_settings(build_config("cicero", "textbook"), ["locality"])
    assert "unless the model is a modern-bert" in found


def test_without_dropout_a_preset_does_not_read_each_batch_twice():
    assert build_config("translate", "best").train.consistency > 0
    assert build_config("translate", "best", {"dropout": 0}).train.consistency == 0


@pytest.mark.parametrize("task", TASKS)
def test_another_tasks_setting_is_refused_by_name(task):
    values = flat_settings(preset_config(task))
    foreign = known_settings().keys() - task_settings(task).keys()
    assert ("train.mask_rate" in foreign) == (task != "mlm") and foreign
    for key in foreign:
        with pytest.raises(UserError, match=f"{task} has no setting {key},"):
            build_config(task, changes={key.rpartition(".")[2]: values[key]})


def test_a_setting_called_by_its_meaning_is_refused_with_its_name():
    with pytest.raises(UserError, match=r"no setting 'learning_rate'. Did you mean train\.lr"):
        build_config("copy", changes={"learning_rate": 0.1})
