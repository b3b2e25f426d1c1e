import csv
import json
import math
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.engine.logs.made_up import append, loaded
from tx_tui.corpora.errors import UserError
from tx_tui.engine.logs import tail

ROWS = [(999, "loss", 1.25), (999, "acc", 0.5), (2000, "loss", 0.001)]

SAME_LOG = {
    "clean": "step,loss,acc\n999,1.25,0.5\n2000,0.001,\n",
    "no last line end": "step,loss,acc\n999,1.25,0.5\n2000,0.001,",
    "BOM and CRLF": "\ufeffstep,loss,acc\r\n999,1.25,0.5\r\n2000,1e-3,\r\n",
    "CR": "step,loss,acc\r999,1.25,0.5\r2000,0.001,\r",
    "tabs": "step\tloss\tacc\n999\t1.25\t0.5\n2000\t0.001\t\n",
    "decimal commas": "step;loss;acc\n999;1,25;0,5\n2000;1,0E-03;\n",
    "quoted decimal commas": 'step,loss,acc\n999,"1,25","0,5"\n2000,"0,001",\n',
    "both decimal marks": "step;loss;acc\n999;1.250;0,5\n2000;0.001;\n",
    "Excel's hint": "sep=;\nstep;loss;acc\n999;1.25;0.5\n2000;0.001;\n",
    "title and empty rows": "My run,,\n\nstep,loss,acc\n,,\n999,1.25,0.5\n\n2000,0.001,\n\n",
    "quotes and spaces": '"Global Step", "loss" ,acc\n 999 , "1.25",0.5\n2000.0,0.001, \n',
    "step last, short row": "loss,STEP,acc\n1.25,999,0.5\n0.001,2000\n",
    "newest first": "step,loss,acc\n2000,0.001,NA\n999,1.25,0.5\n",
    "index and text columns": ",step,loss,acc,note\n0,999,1.25,0.5,warm\n1,2000,0.001,,done\n",
    "header again": "step,loss,acc\n999,1.25,0.5\nstep,loss,acc\n2000,0.001,\n",
    "long form": "step,name,value\n999,loss,1.25\n999,acc,0.5\n2000,loss,0.001\n",
    "JSON Lines": '{"step":999,"loss":1.25,"acc":0.5}\n{"step":2000,"loss":0.001,"acc":null}\n',
    "JSON Lines, CR": '{"step":999,"loss":1.25,"acc":0.5}\r{"step":2000,"loss":0.001}\r',
    "untidy JSON Lines": '\ufeff{"config":true}\r\n\r\n{"_step":999,"loss":1.25,"acc":"0.5"}\r\n'
    '{"_step":2000,"loss":0.001,"tags":[1],"ok":true}',
}


def written(folder, text, name="my lóg.csv"):
    (folder / name).write_bytes(text.encode())
    return folder / name


@pytest.mark.parametrize("text", SAME_LOG.values(), ids=SAME_LOG)
def test_a_log_as_people_save_it_reads_like_the_clean_one(tmp_path, text):
    history = loaded(written(tmp_path, text))
    assert list(history.rows()) == ROWS
    assert history.damage == ""


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("step,loss\n1,2\n2,oops\n", "'oops' in column 'loss'"),
        ("step,loss\n1,2\n2,0,5\n", "more cells"),
        ("step,loss\n1,2\n1.5,3\n", "whole number"),
        ('step,loss\n1,2\n"2,000",3\n', "'2,000' are left out"),
        ("step;loss\n1;2\n2.000;3\n", "'2.000' are left out"),
        ("step;loss\n1;2\n2;1.234,5\n", "'1.234,5' in column 'loss'"),
        ("step,loss,loss\n1,2,3\n", "Two columns"),
        ('step,loss\n1,2\n2,"3\n', "quote"),
        ('{"step":1,"loss":2}\n{"step":2,\n', "no JSON object"),
    ],
)
def test_what_is_left_out_is_named(tmp_path, text, said):
    history = loaded(written(tmp_path, text))
    assert list(history.rows()) == [(1, "loss", 2)]
    assert said in history.damage


def test_nan_infinity_nesting_times_and_escapes(tmp_path):
    lines = [
        {"step": 1, "_timestamp": 100.0, "train": {"loss": math.nan}},
        {"step": 2, "_timestamp": 103.5, "train": {"loss": -math.inf}, "a\x1b[2J\nb": 1},
    ]
    history = loaded(written(tmp_path, "\n".join(map(json.dumps, lines))))
    assert list(history.series) == ["train/loss", "a[2J b"]
    assert str(history.series["train/loss"].values.tolist()) == "[nan, -inf]"
    assert history.series["train/loss"].times.tolist() == [0, 3.5]


def test_a_line_that_was_half_written_is_mended_when_the_file_grows(tmp_path):
    path = written(tmp_path, "step,loss\n1,2\n2,1.5")
    history = loaded(path)
    append(path, b"e-3\n3,7")
    history.load()
    assert list(history.rows()) == [(1, "loss", 2), (2, "loss", 1.5e-3)]
    append(path, b"7\n")
    history.load()
    assert history.series["loss"].values.tolist() == [2, 1.5e-3, 77]


def test_lightning_rewrites_its_file_to_add_a_column(tmp_path):
    history = loaded(written(tmp_path, "loss,step\n2,1\n"))
    written(tmp_path, "acc,loss,step\n,2,1\n0.5,,2\n")
    history.load()
    assert list(history.rows()) == [(1, "loss", 2), (2, "acc", 0.5)]


@pytest.mark.parametrize("sample", ["lightning-mnist", "lightning-slm"])
def test_real_lightning_logs_agree_with_the_csv_module(samples, sample, monkeypatch):
    monkeypatch.setattr(tail, "CHUNK_BYTES", 5000)
    with (samples / sample / "metrics.csv").open(newline="") as file:
        expected = {
            (int(row["step"]), name, float(cell))
            for row in csv.DictReader(file)
            for name, cell in row.items()
            if cell and name != "step"
        }
    assert sorted(loaded(samples / sample).rows()) == sorted(expected)


@pytest.mark.parametrize("sample", ["hf-mt5", "hf-viz"])
def test_real_trainer_states_agree_with_the_json_module(samples, sample):
    path = samples / sample / "trainer_state.json"
    expected = {
        (row["step"], name, value)
        for row in json.loads(path.read_text())["log_history"]
        for name, value in row.items()
        if name != "step"
    }
    assert sorted(loaded(path).rows()) == sorted(expected)


def test_a_trainer_is_followed_from_checkpoint_to_checkpoint(tmp_path):
    def save(folder, steps, *more, cut=None):
        rows = [*({"step": step, "loss": 1 / step} for step in steps), *more]
        text = json.dumps({"best_model_checkpoint": "out/checkpoint-2", "log_history": rows})
        (tmp_path / "out" / folder).mkdir(parents=True, exist_ok=True)
        written(tmp_path / "out" / folder, text[:cut], "trainer_state.json")

    save("checkpoint-2", [1, 2])
    history = loaded(tmp_path / "out")
    save("checkpoint-10", [1, 2, 10], cut=40)
    assert not history.poll()
    save("checkpoint-10", [1, 2, 10])
    history.load()
    assert history.series["loss"].steps.tolist() == [1, 2, 10]
    save("", [1, 2, 10, 20], {"step": 20, "train_loss": 0.4, "total_flos": 1, "train_runtime": 9})
    history.load()
    assert list(history.rows()) == [(step, "loss", 1 / step) for step in (1, 2, 10, 20)]
    assert history.best_step == 2


@given(
    st.lists(st.lists(st.none() | st.floats(allow_nan=False), min_size=2, max_size=2), max_size=9),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_comes_back(rows, delimiter, quoting):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        with path.open("w", newline="") as file:
            writer = csv.writer(file, delimiter=delimiter, quoting=quoting)
            writer.writerows([["a", "b", "step"], *([*row, n] for n, row in enumerate(rows))])
        found = sorted(loaded(path).rows())
    cells = [(n, *cell) for n, row in enumerate(rows) for cell in zip("ab", row, strict=True)]
    assert found == [cell for cell in cells if cell[2] is not None]


@given(
    st.sampled_from(["step,a\n1,2\n", '{"step":1,"a":2}\n', ""]),
    st.lists(st.sampled_from([*',;"\n\r\x00{}:9.-é', "step", "nan", "inf", "1e999", '"a"'])),
)
def test_any_text_is_read_or_refused(start, pieces):
    with tempfile.TemporaryDirectory() as folder:
        try:
            history = loaded(written(Path(folder), start + "".join(pieces)))
        except UserError as error:
            assert "\n" not in str(error)
        else:
            assert not start or (1, "a", 2) in history.rows()
