import json
import os

import pytest

from tests.engine.logs.formats.test_tables import written
from tests.engine.logs.formats.test_tensorboard import scalars, write
from tests.engine.logs.made_up import append, loaded
from tx_tui.corpora.errors import UserError
from tx_tui.engine.logs.finding.discover import open_histories
from tx_tui.engine.logs.health import warnings


def curve(history, name="loss"):
    series = history.series[name]
    return dict(zip(series.steps.tolist(), series.values.tolist(), strict=True))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "step,loss,lr\n10,3,1\nstep,acc,loss\n20,0.5,2\n"),
        ("a.csv", "time/iterations,time/total_timesteps,loss\n1,10,3\n2,20,2\n"),
        ("a.csv", "epoch,batch,loss\n1,10,3\n2,20,2\n"),
        ("training.log", "epoch,loss\n10,3\n20,2\n"),
        ("a.jsonl", '{"current_steps":10,"epoch":0.5,"loss":3}\n{"current_steps":20,"loss":2}'),
        ("metrics.json", '{"iteration":10,"loss":3}\n{"iteration":20,"loss":2}\n'),
        ("a.json", '[\n{"step":10,"loss":3},\n{"step":20,"loss":2}]'),
        ("a.json", '{"step":[10,20],"loss":[3,2]}'),
        ("slurm-1.out", "def f(a, step, b):\n  pass\niter 10: loss 3.0\niter 20: loss 2.0\n"),
        ("a.log", "Epoch(train) [1][10/10]  loss: 3.0\nEpoch(train) [2][10/10]  loss: 2.0\n"),
    ],
)
def test_a_search_finds_the_log_and_its_step(tmp_path, name, text):
    (folder := tmp_path / "work").mkdir()
    written(folder, '{"epoch": 3, "loss": "mse"}', "config.json")
    written(folder, "Step 1: install torch 2.1\n", "notes.txt")
    written(folder, text, name)
    history = loaded(folder)
    assert (curve(history), warnings(history)) == ({10: 3, 20: 2}, [])


def test_steps_within_epochs_are_counted_on_and_splits_kept_apart(tmp_path):
    rows = [("train", 1, 5, 4), ("train", 1, 10, 3), ("val", 1, 2, 9), ("train", 2, 5, 2)]
    lines = (json.dumps(dict(zip(("mode", "epoch", "iter", "loss"), r, strict=True))) for r in rows)
    history = loaded(written(tmp_path, "\n".join(lines)))
    assert (curve(history), curve(history, "val/loss")) == ({5: 4, 10: 3, 15: 2}, {10: 9})
    assert "counted on" in " ".join(history.notes)


@pytest.mark.parametrize(
    "text",
    [
        "epoch,loss\n1.000,3\n1.250,2\n",
        '{"epoch":1,"loss":3}\n{"epoch":1.25,"loss":2}\n',
        "{'loss': 3.0, 'epoch': 1.0}\n{'loss': 2.0, 'epoch': 1.25}\n",
    ],
)
def test_a_fraction_of_an_epoch_is_the_axis_where_there_is_no_other(tmp_path, text):
    first, second = text.splitlines(keepends=True)[:-1], text.splitlines(keepends=True)[-1]
    history = loaded(path := written(tmp_path, "".join(first)))
    append(path, second.encode())
    history.load()
    assert (curve(history), history.step_name) == ({1: 3, 1.25: 2}, "epoch")


def test_a_refusal_names_the_flag_that_settles_it(tmp_path):
    path = written(tmp_path, "Round No,loss\n1,3\n2,2\n")
    with pytest.raises(UserError, match="--step-column: 'Round No', 'loss'"):
        loaded(path)
    (history,) = open_histories([str(path)], "round_no")
    history.load()
    assert curve(history) == {1: 3, 2: 2}


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (("5", "6.5", "65"), [0, 1.5, 60]),
        (("23:59:59", "24:00:00", "24:01:00"), [0, 1, 61]),
        (("2031-01-02 10:00:00", "2031-01-02T10:00:02", "2031-01-02 11:00:00"), [0, 2, 3600]),
        (("0.5", "0.6", "0.4"), None),
    ],
)
def test_a_time_column_is_the_clock_unless_it_is_one_steps_time(tmp_path, cells, seconds):
    rows = "".join(f"{step},2,{cell}\n" for step, cell in enumerate(cells))
    history = loaded(written(tmp_path, f"step,loss,time\n{rows}"))
    times = history.series["loss"].times
    assert (None if times is None else times.tolist()) == seconds
    assert ("time" in history.series) == (seconds is None)


@pytest.mark.parametrize(
    ("tag", "folders"),
    [("epoch_loss", ("train", "validation")), ("Loss", ("Loss_train", "Loss_val"))],
)
def test_keras_and_add_scalars_make_one_run(tmp_path, tag, folders):
    run = tmp_path / "run"
    if tag == "Loss":
        write(run, [])
    write(run / folders[0], (scalars(n, {tag: 2 * 0.8**n}) for n in range(20)))
    write(run / folders[1], (scalars(n, {tag: 1 + (n - 4) ** 2 / 50}) for n in range(20)))
    assert [(one.kind, one.step) for one in warnings(loaded(run))] == [("overfitting", 4)]


@pytest.mark.parametrize("age", [86400, 0.5, -0.5])
def test_an_earlier_trainings_longer_state_is_not_taken(tmp_path, age):
    for folder, losses, time in (("", [9, 8, 7], 1e9 - age), ("checkpoint-2", [3, 2], 1e9)):
        (tmp_path / "out" / folder).mkdir()
        rows = [{"step": step, "loss": loss} for step, loss in enumerate(losses, 1)]
        text = json.dumps({"log_history": rows})
        os.utime(written(tmp_path / "out" / folder, text, "trainer_state.json"), (time, time))
    history = loaded(tmp_path / "out")
    assert curve(history) == {1: 3, 2: 2}
    assert "earlier training" in history.notes[0]
