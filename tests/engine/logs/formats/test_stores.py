"""MLflow's and W&B's stores, as the libraries themselves write them, with no server."""

import math
import os
import subprocess
import sys

import pytest

from tests.engine.logs.made_up import loaded
from tx_tui.engine.logs import tail
from tx_tui.engine.logs.finding.discover import open_histories

# Both libraries start threads and change the process, so they write in a process of their own.
MLFLOW = """
from pathlib import Path
from mlflow import MlflowClient
from mlflow.entities import Metric, Param

for uri in (Path("mlruns").resolve().as_uri(), "sqlite:///ml.db"):
    client = MlflowClient(uri)
    experiment = client.create_experiment("e")
    run = client.create_run(experiment, run_name="first").info.run_id
    losses = enumerate([2.0, float("inf"), float("nan")])
    metrics = [Metric("train/loss", v, 1_700_000_000_000 + 1000 * n, n) for n, v in losses]
    client.log_batch(run, metrics, [Param("lr", "0.1")])
    for n, value in enumerate([5, 4, 4, 3]):
        client.log_metric(run, "stepless", value, timestamp=1_700_000_000_000 + n)
    gone = client.create_run(experiment).info.run_id
    client.log_metric(gone, "train/loss", 9)
    client.delete_run(gone)
"""
WANDB = """
import wandb

settings = wandb.Settings(x_disable_stats=True, x_disable_meta=True, console="off")
with wandb.init(name="first", dir="plain", config={"lr": 0.1}, settings=settings) as run:
    for loss in [2.0, float("inf"), float("nan")]:
        run.log({"train/loss": loss, "text": "x" * 40_000})
with wandb.init(dir="declared", settings=settings) as run:
    run.define_metric("train/global_step")
    run.define_metric("*", step_metric="train/global_step", step_sync=True)
    for step in range(1, 121):
        run.log({"train/loss": 1 / step, "train/global_step": 50 * step})
        if step % 60 == 0:
            run.log({"eval/loss": 2 / step})
    run.config.update({"late": 7})
"""


def written(tmp_path_factory, script):
    folder = tmp_path_factory.mktemp("store")
    quiet = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "HOME": str(folder)}
    quiet |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_ALLOW_FILE_STORE": "true"}
    subprocess.run([sys.executable, "-c", script], cwd=folder, env=os.environ | quiet, check=True)
    return folder


@pytest.fixture(scope="module")
def mlflow_stores(tmp_path_factory):
    return written(tmp_path_factory, MLFLOW)


@pytest.fixture(scope="module")
def wandb_runs(tmp_path_factory):
    return written(tmp_path_factory, WANDB)


def check(history):
    assert (history.name, history.settings) == ("first", {"lr": 0.1})
    loss = history.series["train/loss"]
    assert (loss.steps.tolist(), loss.values[:2].tolist()) == ([0, 1, 2], [2, math.inf])
    assert math.isnan(loss.values[2])


@pytest.mark.slow
@pytest.mark.parametrize("store", ["mlruns", "ml.db"])
def test_mlflow(mlflow_stores, store):
    check(history := loaded(mlflow_stores / store))
    assert history.series["train/loss"].times.tolist() == [0, 1, 2]
    stepless = history.series["stepless"]
    assert (stepless.steps.tolist(), stepless.values.tolist()) == ([0, 1, 2, 3], [5, 4, 4, 3])
    assert "numbered in order" in history.notes[0]


@pytest.mark.parametrize("chunk", [999, 1 << 20])
def test_wandb_records_across_blocks(wandb_runs, monkeypatch, chunk):
    (history,) = open_histories([str(wandb_runs / "plain")])
    monkeypatch.setattr(tail, "CHUNK_BYTES", chunk)
    history.load()
    check(history)


def test_a_damaged_wandb_record_is_left_out(wandb_runs, tmp_path):
    data = next((wandb_runs / "plain").glob("wandb/offline-*/*.wandb")).read_bytes()
    (path := tmp_path / "run.wandb").write_bytes(data.replace(b"NaN", b"N?N"))
    damaged = loaded(path)
    assert len(damaged.series["train/loss"]) == 2 and "Damaged" in damaged.damage


def test_wandb_steps_are_those_that_the_run_declared_and_late_settings_count(wandb_runs):
    history = loaded(wandb_runs / "declared")
    assert {name: one.steps.tolist() for name, one in history.series.items()} == {
        "train/loss": list(range(50, 6001, 50)),
        "eval/loss": [3000, 6000],
    }
    assert history.settings == {"late": 7}
