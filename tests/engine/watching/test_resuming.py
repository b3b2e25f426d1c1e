"""A script's run outlives its process."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import msgspec
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.engine.watching.loops import history_of, logged
from tests.waiting import wait_until
from tx_tui.engine import UserError, watch
from tx_tui.engine.hosting.launch import stop_run
from tx_tui.engine.runs import lease
from tx_tui.engine.runs.store.collection import delete_run, find_run, list_runs
from tx_tui.engine.watching.command import start_command
from tx_tui.tui.cli.main import run as cli

MANUAL = Path(__file__).resolve().parents[3] / "docs" / "watch.md"

# Its loss depends on all earlier steps. It saves every tenth step, and waits at the step in `wait`.
TRAINING = """
import json, pathlib, signal, sys, time
from tx_tui.engine import watch

saved, wait, warned = pathlib.Path("saved"), pathlib.Path("wait"), []
for number in signal.SIGUSR1, signal.SIGTERM:
    signal.signal(number, lambda number, _: warned.append(number))
done, loss = json.loads(saved.read_text()) if saved.exists() else (0, 0.3)
run = watch("inner", steps=60) if "--watch" in sys.argv else None
for step in range(done + 1, 61):
    loss = 3.9 * loss * (1 - loss)
    run.log(step, {"loss": loss}) if run else print(f"step {step}: loss {loss!r}")
    if wait.exists() and wait.read_text() == str(step):
        pathlib.Path("waiting").touch()
        while not warned:
            time.sleep(0.01)
    if step % 10 == 0 or warned:
        saved.write_text(json.dumps([step, loss]))
    if warned:
        print("saved after", signal.Signals(warned[0]).name)
        break
run and run.close()
"""


def unbroken_losses():
    losses = [0.3]
    for _ in range(60):
        losses.append(3.9 * losses[-1] * (1 - losses[-1]))
    return list(enumerate(losses))[1:]


def points(name, metric="loss"):
    series = history_of(name).series[metric]
    return list(zip(series.steps.tolist(), series.values.tolist(), strict=True))


def restarts(name):
    return [mark.step for mark in history_of(name).marks if mark.kind == "restarted"]


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    Path("train.py").write_text(TRAINING)
    yield
    for run in list_runs():
        stop_run(run)


def await_waiting():
    wait_until(Path("waiting").exists)
    Path("waiting").unlink()


@pytest.mark.slow
def test_a_script_that_is_killed_five_times_equals_an_unbroken_one(job):
    command = ["python", "train.py", "--watch"]
    for step in 7, 25, 23, 40, 58:
        Path("wait").write_text(str(step))
        run, pid = start_command(command, "job", resume=True)
        await_waiting()
        for process in [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]:
            process.kill()
    Path("wait").unlink()
    assert cli(["run", "--name", "job", "--resume", "--", *command]) == 0
    assert [each.name for each in list_runs()] == ["job"]
    assert points("job") == unbroken_losses()
    assert restarts("job") == [1, 21, 21, 31, 51]
    assert (run.status().state, run.status().step) == ("finished", 60)
    assert run.events_path.read_text().count('"step":22,') == 3  # what was superseded is kept
    assert run.output_path.read_text().count("Watch this run") == 6


@pytest.mark.slow
def test_the_manuals_slurm_script_saves_requeues_and_goes_on(job, monkeypatch):
    (script,) = re.findall(r"```bash\n(#!/bin/bash\n#SBATCH.*?)```", MANUAL.read_text(), re.S)
    assert len(script.splitlines()) <= 10
    scontrol = 'scontrol() { echo "$@" >> asked; }\n'
    monkeypatch.setenv("SLURM_JOB_ID", "77")
    for number, step in (signal.SIGUSR1, 13), (signal.SIGTERM, 37):
        Path("wait").write_text(str(step))
        with subprocess.Popen(["bash", "-c", scontrol + script]) as batch:
            await_waiting()
            batch.send_signal(number)
        (run,) = list_runs()
        status = run.status()
        assert (status.state, status.step) == ("stopped", step)
        assert status.cause == f"Stopped by {number.name}."
        assert f"saved after {number.name}" in run.output_path.read_text()
    assert subprocess.run(["bash", "-c", scontrol + script]).returncode == 0
    assert Path("asked").read_text() == "requeue 77\n"
    assert (points(run.name), restarts(run.name)) == (unbroken_losses(), [13, 37])
    assert run.status().state == "finished"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who handles a signal")
@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGTERM])
def test_a_warning_passes_a_launcher_and_spares_its_other_processes(job, number):
    Path("wait").write_text("3")
    run, supervisor = start_command(["sh", "-c", "python train.py | cat; true"])
    await_waiting()
    os.kill(supervisor, number)
    wait_until(lambda: not run.is_live())
    assert f"saved after {number.name}" in run.output_path.read_text()


def test_a_live_run_is_never_taken_over(job, monkeypatch, capfd):
    monkeypatch.setattr(lease, "_DYING_SECONDS", 0)
    Path("wait").write_text("3")
    run, supervisor = start_command(["python", "train.py"], "job")
    await_waiting()
    with watch("job", resume=True) as other:
        assert other.name == "job-1"
    assert "'job' is still running" in capfd.readouterr().err
    os.kill(supervisor, signal.SIGKILL)  # the script itself goes on
    pid = wait_until(run.orphan)
    with pytest.raises(UserError, match=rf"still running .*process {pid}"):
        start_command(["true"], "job", resume=True)
    os.kill(pid, signal.SIGKILL)
    assert restarts("job") == []


@pytest.mark.parametrize("is_beating", [False, True])
def test_a_holder_on_another_host_is_awaited(tmp_path, monkeypatch, is_beating):
    lease.Lease.claim(tmp_path / "lock")
    path, owner = tmp_path / "lock/1/owner.json", lease.holder(tmp_path / "lock")
    path.write_bytes(msgspec.json.encode(msgspec.structs.replace(owner, host="elsewhere")))
    monkeypatch.setattr(lease, "_DYING_SECONDS", 0)
    os.utime(path, (0, time.time() - lease.SILENT_SECONDS + 30))
    later = time.time() - (0 if is_beating else lease.SILENT_SECONDS)
    monkeypatch.setattr(lease.time, "sleep", lambda _: os.utime(path, (0, later)))
    assert bool(lease.await_silence(tmp_path / "lock")) == is_beating


def test_resume_needs_a_name(capfd):
    assert cli(["run", "--resume", "--", "true"]) != 0
    assert "--resume needs --name" in capfd.readouterr().err


def test_the_best_step_is_one_that_still_holds():
    with watch("mine", resume=True) as run:
        for step, score in enumerate([5, 3, 4, 1], 1):
            run.log(step, {"loss": 1, "val/loss": score})
    with watch("mine", resume=True) as run:
        assert find_run("mine").status().best_step == 4
        run.log(3, {"loss": 2})
    status = find_run("mine").status()
    assert (status.step, status.best_step, status.best_scores) == (3, 2, {"val/loss": 3})
    assert logged("mine", "loss") == {1: 1, 2: 1, 3: 2}


ATTEMPT = st.tuples(st.integers(0, 9), st.integers(2, 9), st.integers(0, 2))


@given(st.lists(ATTEMPT, min_size=1, max_size=3))
def test_the_last_attempt_to_log_a_step_wins(attempts):
    """Each goes on from some step so far, and may first validate there or at step 0."""
    expected = {"loss": {}, "val/loss": {}}
    for number, (back, steps, opening) in enumerate(attempts):
        start = max(len(expected["loss"]) - back, 0)
        with watch("mine", resume=True) as run:
            for step in ([], [0], [start])[opening]:
                run.log(step, {"val/loss": number})
                expected["val/loss"][step] = number
            for name, own in expected.items():
                expected[name] = {step: own[step] for step in own if step <= start}
            for step in range(start + 1, start + steps + 1):
                run.log(step, {"loss": number, "val/loss": number})
                expected["loss"][step] = expected["val/loss"][step] = number
    try:
        for name, own in expected.items():
            assert points("mine", name) == sorted(own.items())
        assert len(restarts("mine")) == len(attempts) - 1
    finally:
        delete_run(find_run("mine"))


@pytest.mark.quality
def test_a_trainer_without_a_handler_saves_at_a_warning(job):
    Path("train.py").write_text(
        "import os, transformers\n"
        "from tx_tui.engine import TrainerCallback\n"
        "config = transformers.GPT2Config(vocab_size=4, n_embd=8, n_layer=1, n_head=1)\n"
        "transformers.Trainer(\n"
        "    transformers.GPT2LMHeadModel(config),\n"
        "    transformers.TrainingArguments('out', max_steps=10**6, logging_steps=1),\n"
        "    train_dataset=[{'input_ids': [1, 2], 'labels': [1, 2]}],\n"
        "    callbacks=[TrainerCallback('inner')],\n"
        ").train(resume_from_checkpoint=any(os.scandir('out')))\n"
    )
    step = 0
    for number in signal.SIGUSR1, signal.SIGTERM:
        run, supervisor = start_command(["python", "train.py"], "job", resume=True)
        wait_until(lambda: run.status().step > step + 3, run.output_path.read_text)  # noqa: B023
        os.kill(supervisor, number)
        wait_until(lambda: not run.is_live())  # noqa: B023
        step = run.status().step
        assert (run.status().state, run.status().exit_code) == ("stopped", 0)
        assert Path(f"out/checkpoint-{step}").is_dir()
    assert [at for at, _ in points("job", "train/loss")] == list(range(1, step + 1))
