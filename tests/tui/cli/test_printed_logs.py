import sys
from pathlib import Path

import pytest

from tests.waiting import wait_until
from tx_tui.engine.runs.store.collection import find_run

TEXT = "".join(f"step {n} loss {n}.5\nwe got 0.{n} of them right\n" for n in (1, 2, 3))
PATTERN = "got {val/acc} of"


@pytest.fixture
def log(tx):
    Path("train.log").write_text(TEXT)
    return "train.log"


def test_unread_lines_are_named_and_explained(tx, log):
    assert "we got # of them right" in tx("metrics", log).err
    assert [line.strip() for line in tx("metrics", log, "--explain").out.splitlines()] == [
        "3×  step # loss #",
        "→ loss; at its step",
        "3×  we got # of them right",
        "!  → not read, though its numbers change",
    ]
    shapes = tx("metrics", log, "--explain", "--json").json()
    assert [(one["metrics"], one["missed"]) for one in shapes] == [(["loss"], False), ([], True)]


def test_patterns_can_be_repeated_and_one_that_never_matches_is_named(tx, log):
    result = tx("metrics", log, "--pattern", PATTERN, "--pattern", "absent {x}")
    assert {"3,loss,3.5", "3,val/acc,0.3"} <= set(result.out.splitlines())
    assert "absent {x}" in result.err and "Not read" not in result.err


def test_a_log_in_which_nothing_is_read_can_be_explained(tx):
    Path("bare.log").write_text("1 -> 2.5\n2 -> 2.4\n3 -> 2.3\n")
    assert "--pattern" in tx("metrics", "bare.log").refusal()
    assert "# -> #" in tx("metrics", "bare.log", "--explain").out
    assert "3,loss,2.3" in tx("metrics", "bare.log", "--pattern", "{step} -> {loss}").out


def test_open_takes_patterns(tx, log, opened):
    assert tx("open", log, "--pattern", PATTERN).code == 0
    (history,) = opened[0]["histories"]
    history.load()
    assert history.series["val/acc"].values.tolist() == [0.1, 0.2, 0.3]


def test_a_run_keeps_its_patterns_and_can_be_read_again_with_others(tx):
    command = ["--", sys.executable, "-c", f"print({TEXT!r})"]
    assert "can't be read" in tx("run", "--detach", "--pattern", "{x", *command).refusal()
    assert tx("run", "--detach", "--name", "mine", "--pattern", PATTERN, *command).code == 0
    wait_until(lambda: find_run("mine").status().state == "finished")
    assert "3,val/acc,0.3" in tx("metrics", "mine").out
    assert PATTERN in tx("metrics", "mine", "--explain").out
    assert "3,cost,3.5" in tx("metrics", "mine", "--pattern", "step {step} loss {cost}").out
