"""`train`, `resume` and `stop`, in this process and in real ones."""

import os
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pexpect
import psutil
import pytest

from tests.tui.cli.small_runs import TINY
from tests.waiting import PATIENCE_SECONDS, wait_until
from tx_tui.engine.hosting.launch import stop_run
from tx_tui.engine.runs import lease
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.store.collection import find_run, list_runs

SMALL = [f"--set={key}={value}" for key, value in (TINY | {"validation_size": 4}).items()]
ENDLESS = ["train", "copy", "--name", "long", "--steps", "1000000", *SMALL]


@pytest.fixture
def long(home):
    """The run that `ENDLESS` starts. No process of it outlives the test."""
    run = RunFolder(home / "runs/long")
    yield run
    if (owner := lease.holder(run.lock_dir)) and owner.pid != os.getpid():
        with suppress(psutil.Error):
            psutil.Process(owner.pid).kill()


def once_training(run, action):
    def act():
        wait_until(lambda: run.status().step > 0)
        action()

    threading.Thread(target=act, daemon=True).start()


def test_without_a_terminal_training_prints_plain_lines_and_a_result(tx):
    code, out, err = tx("train", "copy", "--steps", 6, *SMALL)
    assert code == 0
    assert out.startswith("copy-1 finished at step 6; best at step") and out.count("\n") == 1
    assert all(line.isprintable() for line in err.split("\n"))
    assert err.count("step 6: validation loss") == 1 and "parameters, 6 steps" in err

    assert "--steps" in tx("resume", "copy-1").refusal()
    assert "auto" in tx("resume", "copy-1", "--steps", 9, "--device", "cuda:99").refusal()
    assert find_run("copy-1").status().state == "finished"
    code, out, err = tx("resume", "copy-1", "--steps", 9, "--lr-factor", 0.5, "--device", "cpu")
    assert code == 0 and "finished at step 9" in out
    assert "step 9: validation" in err and "step 0: validation" not in err
    config = find_run("copy-1").config()
    assert (config.train.lr_scale, config.device) == (0.5, "cpu")
    assert "already a run" in tx("train", "copy", "--name", "copy-1").refusal()


def test_a_new_run_is_previewed_before_its_first_step(tx, tmp_path):
    rows = "".join(f"Haus {n};house {n}\n" for n in range(40))
    (tmp_path / "pairs.csv").write_text(f"Mine\nde;en\n{rows}Baum;\n;tree\n")
    code, _, err = tx("train", "translate", "--data", "pairs.csv", "--steps", 2, *SMALL)
    preview = tx("data", "preview", "pairs.csv", "--task", "translate").out
    assert "Dropped     2 pairs with one side blank" in preview
    assert "Dropped     1 line above a table" in preview
    assert code == 0 and err.count(preview) == 1
    assert err.index(preview) < err.index("parameters, 2 steps")
    assert "Dropped" not in tx("resume", "translate-1", "--steps", 3).err


def test_options_win_over_set_and_that_over_the_file(tx, opened, tmp_path):
    (tmp_path / "my.toml").write_bytes(
        b'\xef\xbb\xbfpreset = "best"\r\nseed = 1\r\n[train]\r\nlr = 0.1\r\nclip = 3\r\nminutes = 9'
    )
    sets = ["--set", "seed=2", "--set", "lr=0.2"]
    flags = ["--seed", 3, "--steps", 7, "--data", "numbers", "--pair", "en-de", "--ascii"]
    assert tx("train", "translate", "--config", "my.toml", *sets, *flags).code == 0
    (call,) = opened
    run, claimed = call["train"]
    claimed.release()
    config = run.config()
    assert (config.preset, config.seed, config.train.lr, config.train.clip) == ("best", 3, 0.2, 3)
    assert (config.train.steps, config.train.minutes) == (7, 0)
    assert (config.data.source, config.data.pair, call["ascii_only"]) == ("numbers", "en-de", True)


def test_data_that_is_refused_frees_the_name(tx, tmp_path):
    (tmp_path / "pairs.csv").write_text("one,two,three\n" + "a b,c d,e f\n" * 30)
    code, out, err = tx("train", "translate", "--data", "pairs.csv", "--name", "mine")
    assert (code, out) == (1, "") and "--columns" in err.splitlines()[-1]
    assert not list_runs()


def test_a_run_that_fails_stays_and_gives_its_cause(tx):
    wild = ["--set=lr=1e6", "--set=weight_decay=10", "--set=warmup=0"]
    code, out, err = tx("train", "copy", "--steps", 200, *SMALL, *wild)
    status = find_run("copy-1").status()
    assert (code, out, status.state) == (1, "", "failed")
    assert status.cause and err.splitlines()[-1].endswith(status.cause)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_stops(tx, long, number):
    before = signal.getsignal(number)
    once_training(long, lambda: os.kill(os.getpid(), number))
    code, out, err = tx(*ENDLESS)
    status = long.status()
    assert (code, status.state) == (128 + number, "stopped")
    assert long.checkpoints()[-1].step == status.step > 0
    assert f"stopped at step {status.step:,}" in out and err.endswith("tx-tui resume long\n")
    assert signal.getsignal(number) == before


def test_a_stop_from_elsewhere_is_no_error(tx, long):
    once_training(long, lambda: stop_run(long))
    assert tx(*ENDLESS).code == 0
    code, out, err = tx("stop", "long")
    assert code == 0 and "stopped at step" in out and "was not running" in err


@pytest.mark.slow
def test_detach_and_stop(tx, long):
    assert tx(*ENDLESS, "--detach")[:2] == (0, "long\n")
    assert os.getsid(lease.holder(long.lock_dir).pid) != os.getsid(0)
    assert "already running" in tx("resume", "long").refusal()
    wait_until(lambda: long.status().step > 0)
    assert psutil.Process(lease.holder(long.lock_dir).pid).net_connections("inet") == []
    assert tx("stop", "long").code == 0
    (listed,) = tx("runs", "--json").json()
    assert (listed["state"], listed["step"]) == ("stopped", long.checkpoints()[-1].step)


@pytest.mark.slow
def test_a_terminal_shows_a_bar_and_its_loss_hands_the_run_on(long):
    command = str(Path(sys.executable).with_name("tx-tui"))
    environment = os.environ | {"TERM": "xterm", "PYTHONUTF8": "1"}
    child = pexpect.spawn(
        command,
        [*ENDLESS, "--headless"],
        env=environment,
        encoding="utf-8",
        timeout=PATIENCE_SECONDS,
    )
    child.expect(r"\r[^\n]*step [1-9][\d,]*/1,000,000[^\n]*──[^\n]* 0%  loss")
    child.ptyproc.fileobj.close()  # as when a window closes
    wait_until(lambda: not child.isalive())
    assert child.exitstatus == 128 + signal.SIGHUP
    handed_at = long.checkpoints()[-1].step
    wait_until(lambda: long.status().step > handed_at > 0 or not long.is_live())
    assert long.status().state == "training"
