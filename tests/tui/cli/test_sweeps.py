import inspect
import shutil
from pathlib import Path

import psutil
import pytest
import torch

from tests.engine import small
from tests.waiting import wait_until
from tx_tui.engine.experiments.sweeps import scheduler
from tx_tui.engine.hosting.launch import EngineThread
from tx_tui.engine.runs import lease
from tx_tui.engine.runs.store.collection import delete_run, find_run, list_runs, rename_run
from tx_tui.engine.runs.store.sweeps import find_sweep
from tx_tui.tui.cli.commands import training

FIXTURES = Path(__file__).parents[2] / "fixtures" / "format-1"
TINY = [f"--set={key}={value}" for key, value in small.TINY.items() if key != "steps"]
SWEEP = ["sweep", "copy", "--name", "grid", *TINY, "--set=validations=1"]


@pytest.fixture
def started(monkeypatch):
    """The names of the runs that were started. They train in this process, which has torch."""
    names = []

    class ThreadWorker:
        alive = True

        def __init__(self, card, log_path):
            pass

        def train(self, run, lease):
            names.append(run.name)
            EngineThread(run, lease).wait()

        def close(self):
            pass

    monkeypatch.setattr(scheduler, "Worker", ThreadWorker)
    monkeypatch.setattr(scheduler, "_POLL_SECONDS", 0.001)
    return names


@pytest.mark.slow
def test_a_sweep_trains_each_combination_as_train_would_and_outlasts_a_failure(tx, started):
    result = tx(*SWEEP, "--steps=20", "--set=clip=0", "--vary", "LR = 1e6, .01,", "--seeds=2")
    assert (result.code, result.out) == (0, "grid: 2 of 4 finished, 2 diverged\n"), result.err
    runs = sorted(tx("runs", "--json").json(), key=lambda run: run["name"])
    found = [(run["sweep"], run["settings"]["train.lr"], run["settings"]["seed"]) for run in runs]
    assert found == [("grid", lr, seed) for seed in (0, 1) for lr in (1e6, 0.01)]
    alone = small.train(small.new_run(steps=20, clip=0, lr=0.01, seed=1, validations=1))
    small.assert_same(find_run("grid-4"), alone)
    assert tx("runs", "--json").json()[0]["sweep"] is None

    rename_run(find_run("grid-2"), "kept")
    delete_run(find_run("grid-4"))
    assert tx("resume", "grid").code == 0
    assert started == ["grid-1", "grid-2", "grid-3", "grid-4", "grid-4"]
    assert "is a sweep" in tx("eval", "grid").refusal()
    assert "already a sweep" in tx("train", "copy", "--name", "grid").refusal()
    for run in find_sweep("grid").members().values():
        delete_run(run)
    assert find_sweep("grid") is None


@pytest.mark.parametrize("name", ["grid-1", "renamed"])
def test_a_copy_of_a_run_is_no_part_of_its_sweep(tx, started, name):
    assert tx(*SWEEP, "--steps=2", "--seeds=2").code == 0
    run = find_run("grid-1") if name == "grid-1" else rename_run(find_run("grid-1"), name)
    shutil.copytree(run.path, run.path.with_name("a-copy"))
    assert tx("resume", "a-copy", "--steps=4").code == 0

    def sweeps():
        return {run["name"]: run["sweep"] for run in tx("runs", "--json").json()}

    assert sweeps() == {name: "grid", "grid-2": "grid", "a-copy": None}
    assert [run.name for run in find_sweep("grid").members().values()] == [name, "grid-2"]
    delete_run(run)
    assert sweeps() == {"grid-2": "grid", "a-copy": None}


@pytest.mark.parametrize("kind", ["run", "folder"])
def test_every_run_starts_from_the_sweeps_own_copy(tx, started, home, tmp_path, kind):
    base = shutil.copytree(FIXTURES / "tuned-gpt2", home / "runs" / "base")
    if kind == "folder":
        base = tmp_path / "model"
        assert tx("export", "base", str(base)).code == 0
    data = f"--data={FIXTURES / 'sweep' / 'text.txt'}"
    few = "--steps=2", "--set=batch_size=2", "--set=validations=1", "--set=context=16"
    result = tx("sweep", "gpt", "--name=grid", f"--from={base}", data, *few, "--seeds=2")
    assert result.out == "grid: 2 of 2 finished\n", result.err
    before = small.last_weights(find_run("grid-2"))
    delete_run(find_run("grid-2"))
    shutil.rmtree(base)
    assert tx("resume", "grid").out == "grid: 2 of 2 finished\n"
    torch.testing.assert_close(small.last_weights(find_run("grid-2")), before, rtol=0, atol=0)


def test_a_run_that_blew_up_counts_as_diverged_though_it_got_to_its_end(tx, started):
    result = tx(*SWEEP, "--steps=10", "--vary=lr=0.01,30")
    assert find_run("grid-2").status().state == "finished"
    assert result.out == tx("stop", "grid").out == "grid: 1 of 2 finished, 1 diverged\n"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--vary lr=0.01,fast", "train.lr can't be 'fast'"),
        ("--vary lr=0.01,1e-2", "twice"),
        ("--vary lr=0.01 --vary train.lr=0.02", "varied twice"),
        ("--vary lr=", "no values"),
        ("--vary speed=1,2", "no setting"),
        ("--vary width=16,32", "both set and varied"),
        ("--vary mask_rate=0.1,0.2", "no setting train.mask_rate"),
        ("--seeds 2 --set mask_rate=0.1", "no setting train.mask_rate"),
        ("--vary momentum=0.1,0.2 --set optimizer=adamw", "no effect"),
        ("--vary seed=1,2 --seeds 2", "Give one of them"),
        ("--seeds 0", "1 or more"),
        ("--seeds 101", "at most 100"),
        ("--seeds 2 --name ../up", "can't name"),
        ("", "something to vary"),
    ],
)
def test_a_bad_value_is_refused_before_anything_starts(tx, home, options, cause):
    assert cause in tx(*SWEEP, *options.split()).refusal()
    assert not list(home.glob("runs/*"))


def test_a_sweep_takes_all_of_trains_options():
    assert {*inspect.signature(training.train).parameters} < {
        *inspect.signature(training.sweep).parameters
    }


@pytest.mark.slow
def test_a_killed_sweep_resumes_without_repeating_a_finished_run(tx, started):
    assert tx(*SWEEP, "--vary=steps=5,100000,6", "--detach").out == "grid\n"
    sweep = find_sweep("grid")
    first, endless, last = sweep.members().values()
    try:
        wait_until(lambda: endless.status().state == "training", sweep.log_path.read_text)
        assert "already running" in tx("resume", "grid").refusal()
    finally:
        keeper = psutil.Process(lease.holder(sweep.lock_dir).pid)
        for process in keeper, *keeper.children():
            process.kill()
    wait_until(lambda: not sweep.is_live() and not endless.is_live())
    assert [run.status().state for run in list_runs()].count("finished") == 1
    endless.write_config(small.config(steps=endless.status().step + 200, validations=1))
    before = first.events_path.read_bytes()
    assert tx("resume", "grid").out == "grid: 3 of 3 finished\n"
    assert started == [endless.name, last.name] and first.events_path.read_bytes() == before
