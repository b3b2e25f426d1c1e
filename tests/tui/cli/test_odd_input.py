"""What once ended in a raw exception, or was accepted in silence."""

import signal
import subprocess
import sys

import pytest

from tests.engine import small
from tests.waiting import wait_until
from tx_tui.corpora.errors import UserError
from tx_tui.engine import load
from tx_tui.engine.config.settings import unused_settings
from tx_tui.engine.runs.store.collection import find_run

TINY = [f"--set={key}={value}" for key, value in (small.TINY | {"steps": 2}).items()]
PROGRAM = [sys.executable, "-m", "tx_tui.tui"]


@pytest.mark.parametrize(
    "text",
    ["lr = " + "[" * 5000 + "]" * 5000, "a." * 2000 + "b = 1", "lr = " + "9" * 5000],
    ids=["lists", "tables", "digits"],
)
def test_an_absurd_config_gets_one_short_line(tx, tmp_path, text):
    (tmp_path / "odd.toml").write_text(text)
    assert len(tx("train", "copy", "--config", "odd.toml").refusal()) < 400


def test_another_tasks_setting_is_refused_and_one_that_is_turned_off_gets_a_warning(tx):
    assert (
        "copy has no setting train.mask_rate" in tx("train", "copy", "--set=mask_rate=.3").refusal()
    )
    result = tx("train", "copy", *TINY, "--set=optimizer=adamw", "--set=momentum=0.3")
    assert (result.code, result.err.count("train.momentum has no effect")) == (0, 1)


@pytest.mark.parametrize(
    ("task", "changes", "unused"),
    [
        ("copy", {"rotary_base": 100}, ["model.rotary_base"]),
        ("copy", {"rotary_base": 100, "positions": "rotary"}, []),
        ("copy", {"batch_tokens": 100, "preset": "quick"}, []),
        ("copy", {"tokenizer": "words", "vocab_size": 99, "min_count": 2}, ["data.vocab_size"]),
    ],
)
def test_only_settings_that_nothing_reads_are_warned_of(task, changes, unused):
    warnings = unused_settings(small.config(task, **changes), changes)
    assert [text.split()[0] for text in warnings] == unused


def test_a_closed_stdout_is_like_one_that_nobody_reads():
    closed = ["sh", "-c", '"$@" >&- <&-', "sh", *PROGRAM, "runs", "--json"]
    result = subprocess.run(closed, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.slow
def test_a_hang_up_just_after_the_claim_does_not_end_the_run():
    at_once = (
        "import os, signal; from tx_tui.engine.hosting import foreground as f;"
        "from tx_tui.tui.cli.main import main; claim = f.claim;"
        "signal.signal(signal.SIGHUP, signal.SIG_DFL);"  # the tests may run under nohup
        "f.claim = lambda run: (claim(run), os.kill(os.getpid(), signal.SIGHUP))[0]; main()"
    )
    result = subprocess.run([sys.executable, "-c", at_once, "train", "copy", *TINY])
    assert result.returncode == 128 + signal.SIGHUP
    run = find_run("copy-1")
    wait_until(lambda: not run.is_live())
    assert run.status().state == "finished"


def test_a_min_count_that_leaves_no_word_is_refused(tx):
    result = tx("train", "copy", *TINY, "--set=tokenizer=words", "--set=min_count=1000000")
    assert result.code == 1
    assert "min_count leaves none" in result.err.splitlines()[-1]


@pytest.mark.parametrize("field", ["step", "steps", "eta_seconds", "parameters"])
@pytest.mark.parametrize("value", [-1, 10**20, 10**400], ids=["negative", "large", "vast"])
def test_a_status_with_an_absurd_number_is_only_damaged(tx, field, value):
    run = small.new_run()
    (run.path / "status.json").write_text(f'{{"state": "stopped", "{field}": {value}}}')
    (record,) = tx("runs", "--json").json()
    assert (record["state"], record["step"]) == ("interrupted", 0)


def test_fill_mask_takes_many_texts_and_nothing_else(trained):
    model = load(trained("fable"))
    texts = ["[MASK] [MASK]", "[MASK]"]
    assert model.fill_mask(texts) == [model.fill_mask(text) for text in texts]
    for ask in model.fill_mask, model.translate, model.neighbors, model.attention, model.pca:
        with pytest.raises(UserError, match="Text is needed"):
            ask([1])
