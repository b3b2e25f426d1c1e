import json
import os
import shutil
import sys
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.engine.watching.loops import logged
from tests.waiting import wait_until
from tx_tui.engine import UserError
from tx_tui.engine import list_runs as run_rows
from tx_tui.engine.hosting.launch import stop_run
from tx_tui.engine.privacy.stand_ins import stand_in
from tx_tui.engine.runs.inbox import commands
from tx_tui.engine.runs.lease import holder
from tx_tui.engine.runs.store.collection import delete_run, list_runs
from tx_tui.engine.watching.command import start_command
from tx_tui.engine.watching.outside import family
from tx_tui.engine.watching.outside.output import OutputReader, failure_cause
from tx_tui.engine.watching.script_runs import script_config
from tx_tui.tui.cli.main import run as cli


def test_a_command_is_charted_and_its_end_explained(capfd):
    arguments = ["$HOME; x", "--name", "*", ""]
    script = (
        "import json, sys; print(json.dumps(sys.argv[1:]))\n"
        "for n in (1, 2): print(f'iter {n}: loss {3 - n:.4f}, time 5.0ms')\n"
        "1 / 0"
    )
    assert cli(["run", "--name", "x", "--", sys.executable, "-c", script, *arguments]) == 1
    output = capfd.readouterr()
    assert json.loads(output.out.splitlines()[0]) == arguments
    assert "x failed at step 2. Exit code 1. ZeroDivisionError: division by zero" in output.err
    assert logged("x", "loss") == {1: 2, 2: 1}
    assert Path(run_rows()[0]["output"]).read_text() == output.out


def test_stop_interrupts_the_whole_group():
    child = "import os, time\ntry:\n print(os.getpid())\n time.sleep(99)\nfinally:\n print('saved')"
    parent = f"import subprocess, sys; subprocess.Popen([sys.executable, '-c', {child!r}]).wait()"
    run, _ = start_command([sys.executable, "-c", parent])
    pid = int(wait_until(lambda: "\n" in (text := run.output_path.read_text()) and text))
    assert os.getsid(pid) != os.getsid(0)  # so no terminal of ours can end it
    stop_run(run)
    assert (run.status().state, run.status().exit_code) == ("stopped", 130)
    assert "saved" in run.output_path.read_text()
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux's /dev/full")
def test_a_full_disk_does_not_end_the_command(tmp_path):
    script = 'until [ -e "$0" ]; do sleep 0.01; done; seq 20000; exit 7'
    run, supervisor = start_command(["sh", "-c", script, str(tmp_path / "full")])
    for path in (run.output_path, run.events_path):
        path.unlink()
        path.symlink_to("/dev/full")
    (tmp_path / "full").touch()
    wait_until(lambda: not run.is_live())
    assert run.status().cause == "Exit code 7. Last lines: 19998 | 19999 | 20000"
    wait_until(lambda: not psutil.pid_exists(supervisor))


def test_the_command_and_its_output_outlive_a_killed_supervisor(tmp_path):
    script = 'echo $$; until [ -e "$0" ]; do sleep 0.01; done; seq 50000'  # more than a pipe holds
    run, _ = start_command(["sh", "-c", script, str(tmp_path / "killed")])
    pid = int(wait_until(run.output_path.read_text))
    psutil.Process(holder(run.lock_dir).pid).kill()
    wait_until(lambda: f"Process {pid} goes on" in run.output_path.read_text())
    (tmp_path / "killed").touch()
    wait_until(lambda: run.output_path.read_text().endswith("\n49999\n50000\n"))
    wait_until(lambda: run.status().cause == "Watching was killed, or its machine went down.")


def test_stop_reaches_a_command_whose_supervisor_was_killed(capfd, tmp_path):
    script = "import time\ntry:\n print('up')\n time.sleep(99)\nfinally:\n print('saved')"
    run, _ = start_command([sys.executable, "-c", script], "orphan")
    wait_until(run.output_path.read_text)
    psutil.Process(holder(run.lock_dir).pid).kill()
    wait_until(lambda: run.status().state == "interrupted")
    with pytest.raises(UserError, match="Stop it before"):
        delete_run(run)
    copy = shutil.copytree(run.path, tmp_path / "copy")
    assert cli(["stop", str(copy)]) == 0 and "was not running" in capfd.readouterr().err
    assert cli(["stop", "orphan"]) == 0
    assert capfd.readouterr() == ("orphan stopped at step 0\n", "")
    wait_until(lambda: "saved" in run.output_path.read_text())


def test_a_command_that_ignores_signals_is_killed(monkeypatch):
    monkeypatch.setattr(family, "ECHO_SECONDS", 0)
    stubborn = ["sh", "-c", "trap '' INT TERM; echo; sleep 99"]
    with psutil.Popen(stubborn, start_new_session=True, stdout=-1) as process:
        process.stdout.readline()
        interruption = family.Interruption(family.Family(process.pid))
        for _ in range(2):
            interruption.escalate()
        assert not interruption.over
        interruption.escalate()
        assert process.wait() == -9


def test_a_watch_inside_run_is_the_same_run(tmp_path):
    script = tmp_path / "train.py"
    script.write_text(
        "import itertools, time\n"
        "from tx_tui.engine import watch\n"
        "print('step 1: printed_loss 9.0')\n"
        "run = watch('inner', settings={'width': 8})\n"
        "for step in itertools.count(1):\n"
        "    run.log(step, {'train/loss': 1 / step})\n"
        "    time.sleep(0.01)\n"
    )
    run, _ = start_command([sys.executable, str(script), "--lr=0.5"])
    try:
        wait_until(lambda: "pause" in run.status().abilities, run.output_path.read_text)
        run.mailbox.send(commands.Pause())
        wait_until(lambda: run.status().state == "paused")
    finally:
        stop_run(run)
    assert [each.name for each in list_runs()] == ["train-1"]
    assert run.settings() == {"lr": 0.5, "width": 8}
    assert run.status().state == "stopped"
    assert logged("train-1", "train/loss")[1] == 1
    assert "printed_loss" not in run.events_path.read_text()


@pytest.mark.parametrize(
    ("words", "hint"),
    [([], "no command"), (["python train.py"], "No shell"), ([__file__], "interpreter")],
)
def test_what_cannot_run_is_refused_before_there_is_a_run(words, hint):
    with pytest.raises(UserError, match=hint):
        start_command(words)
    assert not list_runs()


def test_options_are_settings_and_secrets_are_not_kept():
    words = "python -m x --lr 3e-4 --fast --n=2 a.b=no --hub_token abc --max_new_token -1"
    config = script_config(words.split())
    assert config.settings == {
        **{"lr": 3e-4, "fast": True, "n": 2, "a.b": "no"},
        **{"hub_token": stand_in("abc"), "max_new_token": -1},
    }
    assert "abc" not in config.command
    others = script_config(["env", "WANDB_KEY=abc", "x", "--token=abc", "--s3-secret-key", "abc"])
    assert "abc" not in repr(others)


@pytest.mark.parametrize(
    ("code", "output", "cause"),
    [
        (3, b"", "Exit code 3. It printed nothing."),
        (2, b"a\nb\n====\nc\r\nd\n", "Exit code 2. Last lines: b | c | d"),
        (1, b"Traceback\nKeyError: 1\nx.ChildFailedError: \n===\n", "Exit code 1. KeyError: 1"),
        (-9, b"\x1b[1mx", "Ended by SIGKILL, perhaps for lack of memory (exit code 137). Last"),
    ],
)
def test_the_cause_of_a_failure(code, output, cause):
    assert failure_cause(code, output).startswith(cause)


@given(st.lists(st.integers(0, 40), max_size=6))
def test_output_reads_the_same_however_it_arrives(tmp_path_factory, cuts):
    data = "ἀ\x1b[31m[/b]\x1b[0m\r\n 1%\r 2%\r\na\tb\nend".encode()
    path = tmp_path_factory.mktemp("output") / "output.log"
    reader, lines = OutputReader(path, 1000), []
    for end in [*sorted(cuts), len(data)]:
        path.write_bytes(data[:end])
        lines += reader.read()
    assert [*lines, reader.last_line] == ["ἀ[/b]", " 2%", "a       b", "end"]


def test_others_on_the_machine_see_no_token_in_the_output_or_in_ps():
    script = 'echo "$HUB_TOKEN"; exec sleep 99'
    run, supervisor = start_command(["env", "HUB_TOKEN=sesame", "sh", "-c", script])
    try:
        assert wait_until(run.output_path.read_text) == "sesame\n"
        assert "sesame" not in " ".join(psutil.Process(supervisor).cmdline())
    finally:
        stop_run(run)
    files = [path for path in run.path.rglob("*") if path.is_file()]
    assert not any(b"sesame" in path.read_bytes() for path in files if path.stat().st_mode & 0o044)
