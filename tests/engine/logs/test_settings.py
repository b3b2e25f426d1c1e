import pytest

from tests.engine.logs.made_up import loaded, run_with


def beside_a_log(folder, name, text):
    (folder / "metrics.csv").write_text("step,loss\n1,2\n")
    (folder / name).write_text(text)
    return loaded(folder / "metrics.csv")


def test_our_own_runs_have_settings():
    assert loaded(run_with(lr=0.25).path).settings["train.lr"] == 0.25


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("config.json", '\ufeff{"lr": 0.001, "model": {"sizes": [2, 3], "act": "gelu\\u001b"}}'),
        ("hparams.yaml", "lr: 0.001\nmodel:\n  sizes: [2, 3]\n  act: gelu\n"),
        (
            "hparams.yaml",
            "lr: 0.001\nmodel: !!python/object:argparse.Namespace\n"
            "  sizes: !!python/tuple [2, 3]\n  act: !!python/name:gelu ''\n",
        ),
    ],
)
def test_files_beside_a_log_give_its_settings(tmp_path, name, text):
    settings = beside_a_log(tmp_path, name, text).settings
    assert settings == {"lr": 0.001, "model.sizes": [2, 3], "model.act": "gelu"}


def test_yaml_runs_no_code_and_ends(tmp_path):
    made = tmp_path / "made"
    text = f"a: !!python/object/apply:os.mkdir ['{made}']\nb: &b {{c: *b, d: *b, e: 1}}\n"
    assert beside_a_log(tmp_path, "hparams.yaml", text).settings["b.c.e"] == 1
    assert not made.exists()


@pytest.mark.parametrize("name", ["config.json", "hparams.yaml"])
def test_damaged_settings_are_named_and_leave_the_curves(tmp_path, name):
    history = beside_a_log(tmp_path, name, "{[")
    assert (history.settings, history.latest("loss")) == ({}, 2)
    assert name in history.damage
