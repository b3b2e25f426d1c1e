"""The logs that a command writes under `tx-tui run`."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.engine.watching.loops import history_of, logged
from tests.waiting import wait_until
from tx_tui.engine.runs.store.collection import find_run
from tx_tui.engine.watching.command import start_command
from tx_tui.engine.watching.outside.log_search import LogSearch
from tx_tui.engine.watching.script_runs import claim_script, script_config

TABLE = "step,loss\n1,3.5\n2,2.5\n"
LIGHTNING = """
import sys, lightning, torch
from lightning.pytorch.loggers import CSVLogger

class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)
    def training_step(self, batch, _):
        self.log("train_loss", 1 / (self.global_step + 1), prog_bar=True)
        return self.layer(batch).sum()
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())

options = {"logger": CSVLogger(".")} if "csv" in sys.argv else {}
lightning.Trainer(max_epochs=2, **options).fit(Model(), torch.ones(50, 1, 1))
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


def run_to_end(*command, **options):
    run, _ = start_command(command, "job", **options)
    wait_until(lambda: not run.is_live())
    assert run.status().state == "finished", run.output_path.read_text()


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def search(name, *arguments):
    run, _ = claim_script(script_config(["python", *arguments]), name, name)
    found = LogSearch(run, ["python", *arguments])

    def look():
        logs, contested = found.look(2**22 + 1)  # no process has this session
        paths = [log.path for log in logs], contested
        return [[os.path.relpath(path) for path in each] for each in paths]

    return look


def test_a_table_replaces_the_output_and_goes_on_after_a_restart():
    script = 'echo "step 1: printed_loss 9.0"; echo "step 2: printed_loss 8.0"; printf "$0" >>m.csv'
    run_to_end("sh", "-c", script, f"{TABLE}3,2.0\n4,1.5\n")
    assert list(history_of("job").series) == ["loss"]
    run_to_end("sh", "-c", script, "3,2.25\n4,1.75\n5,1.0\n", resume=True)
    history = history_of("job")
    assert history.series["loss"].values.tolist() == [3.5, 2.5, 2.25, 1.75, 1.0]
    assert [mark.step for mark in history.marks if mark.kind == "restarted"] == [3]
    assert any(mark.text.startswith("Charting m.csv") for mark in history.marks)


def write_epochs(epochs, batches, is_counted_on):
    rows = (
        f"{epoch},{batch + 3 * epoch * is_counted_on},{10 * epoch + batch}.5\n"
        for epoch in epochs
        for batch in batches
    )
    return "sh", "-c", 'printf "$0" >$1.csv', f"epoch,step,loss\n{''.join(rows)}", f"m{epochs[0]}"


@pytest.mark.parametrize("is_counted_on", [False, True])
@pytest.mark.parametrize("batches", [(0, 1, 2), (1, 2, 3)])
@pytest.mark.parametrize("resumed_epoch", [1, 2])
def test_a_new_table_of_later_epochs_goes_on_from_the_earlier_ones(
    resumed_epoch, batches, is_counted_on
):
    run_to_end(*write_epochs(range(2), batches, is_counted_on))
    run_to_end(*write_epochs(range(resumed_epoch, 4), batches, is_counted_on), resume=True)
    loss = history_of("job").series["loss"]
    assert loss.values.tolist() == [10 * epoch + at + 0.5 for epoch in range(4) for at in batches]
    assert loss.steps.tolist() == list(range(batches[0], batches[0] + 12))


def test_steps_of_the_whole_run_stay_where_they_are_if_a_restart_skips_to_the_next_epoch():
    run_to_end(*write_epochs(range(2), (1, 2, 3), is_counted_on=True))
    run_to_end("sh", "-c", 'printf "epoch,step,loss\\n2,5,7.5\\n2,6,6.5\\n" >n.csv', resume=True)
    assert history_of("job").series["loss"].values.tolist() == [1.5, 2.5, 3.5, 11.5, 7.5, 6.5]


def test_event_files_of_two_splits_and_a_trainers_state_beside_them(tmp_path):
    from torch.utils.tensorboard import SummaryWriter

    for split, value in ("train", 2), ("eval", 3):
        with SummaryWriter(tmp_path / "made" / split) as writer:
            writer.add_scalar("loss", value, 10)
    for path in (tmp_path / "made").glob("*/*"):
        path.rename(path.with_name("events.out.tfevents.1.elsewhere"))
    state = {"log_history": [{"step": 10, "loss": 7}]}
    write(tmp_path / "made/checkpoint-10/trainer_state.json", json.dumps(state))
    run_to_end("cp", "-R", str(tmp_path / "made"), "out")
    found = {name: logged("job", name) for name in history_of("job").series}
    assert found == {"train/loss": {10: 2}, "eval/loss": {10: 3}}
    assert find_run("job").status().best_step == 10


def test_a_trainers_state_in_a_folder_that_the_command_names(tmp_path):
    state = json.dumps({"log_history": [{"step": n, "loss": 1 / n} for n in (1, 2)]})
    script = 'mkdir -p "$0/checkpoint-2"; echo "$1" > "$0/checkpoint-2/trainer_state.json"'
    run_to_end("sh", "-c", script, str(tmp_path / "far"), state)
    assert logged("job", "loss") == {1: 1, 2: 0.5}


def test_old_logs_and_those_that_were_growing_already_are_not_the_commands():
    for name in "old.csv", "growing.csv", "rewritten.csv":
        write(name, TABLE)
        os.utime(name, (0, Path(name).stat().st_mtime - 5))
    look = search("job")
    assert look() == [[], []]
    write("growing.csv", f"{TABLE}3,1.5\n")
    write("rewritten.csv", "step,loss\n1,4.5\n2,3.5\n3,1.5\n")
    write("data.csv", "name,age\nAnna,3\n")
    assert look() == [["rewritten.csv"], []]


def test_two_runs_in_one_folder_keep_their_logs_apart():
    looks = [search(name, f"--out={name}") for name in "ab"]
    for name in "a/m.csv", "b/m.csv":
        write(name, TABLE)
    assert [look() for look in looks] == [[["a/m.csv"], []], [["b/m.csv"], []]]


def test_a_log_that_either_of_two_runs_may_have_written_is_nobodys():
    looks = [search(name) for name in "ab"]
    write("version_0/metrics.csv", TABLE)
    assert [look() for look in looks] == 2 * [[[], ["version_0/metrics.csv"]]]


@pytest.mark.quality
@pytest.mark.parametrize("logger", ["stock", "csv"])
def test_lightning_gives_a_chart(logger):
    run_to_end(sys.executable, "-c", LIGHTNING, logger)
    assert logged("job", "train_loss") == pytest.approx({49: 1 / 50, 99: 1 / 100})
