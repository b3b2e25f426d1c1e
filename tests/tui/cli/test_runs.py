"""`open`, `runs`, `metrics` and `data`."""

import contextlib
import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tx_tui.engine.config.settings import build_config
from tx_tui.engine.runs.store.collection import create_run
from tx_tui.tui.cli.output import say_json


def table(result):
    assert result.code == 0, result.err
    return list(csv.reader(io.StringIO(result.out)))


@pytest.fixture
def mine():
    return create_run(build_config("copy"), "mine")


@pytest.mark.parametrize(
    ("command", "names", "pretrained", "ascii_only"),
    [
        ("", [], None, False),
        ("--ascii", [], None, True),
        ("open mine", ["mine"], None, False),
        ("--ascii open mine", ["mine"], None, True),
        ("open mine log.csv --ascii", ["mine", "log.csv"], None, True),
        ("open hf:some/model", [], "hf:some/model", False),
        ("open hf:some/model mine", ["mine"], "hf:some/model", False),
        ("open ./mine", [], "./mine", False),
    ],
)
def test_what_the_app_opens(tx, opened, mine, tmp_path, command, names, pretrained, ascii_only):
    (tmp_path / "log.csv").write_text("step,loss\n1,2\n")
    (tmp_path / "mine").mkdir()  # an export under the run's own name
    (tmp_path / "mine/config.json").write_text('{"model_type": "pegasus"}')
    assert tx(*command.split()).code == 0
    (call,) = opened
    assert [history.name for history in call["histories"]] == names
    assert (call["pretrained"], call["ascii_only"]) == (pretrained, ascii_only)


def test_open_takes_the_metric_to_rank_by(tx, opened, mine):
    assert tx("open", "mine", "--rank", "min:wer").code == 0
    assert opened[0]["rank"] == "min:wer"


def test_no_runs(tx):
    assert tx("runs", "--json").json() == []
    assert tx("runs").out == "" and "tx-tui train" in tx("runs").err


def test_runs_lists_a_damaged_run_among_the_others(tx, trained, mine):
    trained("copier")
    (mine.path / "config.json").write_text("{")
    runs = {run["name"]: run for run in tx("runs", "--json").json()}
    assert [runs["copier"][key] for key in ("task", "state", "step")] == ["copy", "finished", 150]
    assert "damaged" in runs["mine"]["cause"]
    (row,) = (line.split() for line in tx("runs").out.splitlines() if line.startswith("copier"))
    assert row[2:] == ["finished", "150/150", "exact", f"{runs['copier']['best']['val/exact']:.1%}"]


def test_metrics_of_a_run_are_its_events(tx, trained, home):
    header, *rows = table(tx("metrics", trained("copier")))
    events = map(json.loads, (home / "runs/copier/events.jsonl").read_text().splitlines())
    logged = [(e["step"], *item) for e in events for item in e.get("values", {}).items()]
    assert header == ["step", "name", "value"]
    assert sorted((int(step), name, float(value)) for step, name, value in rows) == sorted(logged)
    assert table(tx("metrics", "copier", "--follow"))[1:] == rows  # it has ended, so this returns


def test_a_metrics_name_is_no_formula_and_no_escape(tx, tmp_path):
    record = {"step": 1, "=cmd()": -1.5, "@a": 2, 'a,"b"': 3, "\x1b[2Jloss": float("nan")}
    (tmp_path / "log.jsonl").write_text(json.dumps(record) + "\n")
    assert sorted(table(tx("metrics", "log.jsonl"))[1:]) == [
        ["1", "'=cmd()", "-1.5"],
        ["1", "'@a", "2.0"],
        ["1", "[2Jloss", "nan"],
        ["1", 'a,"b"', "3.0"],
    ]


def test_several_logs_are_told_apart(tx, tmp_path):
    (tmp_path / "logs").mkdir()
    for name, loss in ("=a", 1), ("b", 2):
        (tmp_path / f"logs/{name}.csv").write_text(f"step,loss\n5,{loss}\n")
    assert table(tx("metrics", "logs")) == [
        ["step", "name", "value", "log"],
        ["5", "loss", "1.0", "'=a.csv"],
        ["5", "loss", "2.0", "b.csv"],
    ]


def test_following_prints_each_point_once(tx, tmp_path, monkeypatch):
    log = tmp_path / "log.csv"
    versions = iter(
        ["step,loss\n1,9\n2,8\n", "step,loss\n1,9\n2,8\n", "step,loss\n1,9\n2,8\n3,7\n"]
    )

    def grow(_):
        if (version := next(versions, None)) is None:
            raise KeyboardInterrupt
        (tmp_path / "new").write_text(version)
        (tmp_path / "new").replace(log)

    log.write_text("step,loss\n1,9\n")
    monkeypatch.setattr("tx_tui.tui.cli.commands.logs.sleep", grow)
    code, out, _ = tx("metrics", log, "--follow")
    assert (code, out) == (130, "step,name,value\n1,loss,9.0\n2,loss,8.0\n3,loss,7.0\n")


def test_show_takes_columns_by_language_and_keeps_a_pair_on_its_line(tx, tmp_path):
    content = 'EN;DE\r\n"a\tb";"\x1b[1mÄ\r\nB"\r\nalone;\r\nNA;007\r\n'
    (tmp_path / "my pairs.csv").write_bytes(content.encode("cp1252"))
    command = ["data", "show", "my pairs.csv", "--task", "translate"]
    assert "--encoding" in tx(*command).refusal()
    _, out, err = tx(*command, "--encoding", "cp1252")
    assert out == "[1mÄ B\ta b\n007\tNA\n" and "Dropped 1" in err
    assert tx(*command, "--encoding", "cp1252", "--pair", "en-de").out.endswith("NA\t007\n")
    assert tx(*command, "--encoding", "cp1252", "--columns", "en,de").out.endswith("NA\t007\n")


def test_show_prints_each_letter_on_a_line(tx, samples):
    assert tx("data", "show", samples / "atticus-p4.xml", "--task", "mlm").out.count("\n") == 446


def test_fetch_fills_the_cache(tx, mirror, tmp_path, monkeypatch):
    def cached():
        return {entry["name"] for entry in tx("data", "list", "--json").json() if entry["cached"]}

    monkeypatch.setenv("TX_TUI_HOME", str(tmp_path / "empty"))
    assert cached() == {"copy", "dates", "numbers"}
    assert tx("data", "fetch", "atticus").out.startswith(str(tmp_path / "empty/cache"))
    assert cached() == {"copy", "dates", "numbers", "atticus"}
    assert "CC BY-SA" in tx("data", "list").out


def test_preview_sums_a_corpus_up(tx):
    out = tx("data", "preview", "copy", "--task", "copy").out
    assert "16 tokens" in out and "Train" in out


@given(st.text())
def test_json_keeps_any_text_but_prints_no_control_character(text):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        say_json([text, float("nan"), float("inf")])
    assert json.loads(out.getvalue()) == [text, None, None]
    assert out.getvalue()[:-1].isprintable()
