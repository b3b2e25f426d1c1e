import os
import sys

import pytest

from tests.engine.logs.made_up import loaded, run_with
from tx_tui.corpora.errors import UserError
from tx_tui.engine.logs.finding import discover, search
from tx_tui.engine.logs.finding.discover import open_histories
from tx_tui.engine.runs.events import Metrics

LOG = "step,loss\n1,2\n"


def make(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def names(*targets):
    return [history.name for history in open_histories(list(map(str, targets)))]


def test_a_folder_is_searched_and_reading_changes_nothing(tmp_path):
    root = make(
        tmp_path / "work",
        {
            "a/version_0/metrics.csv": LOG,
            "b/version_0/metrics.csv": LOG,
            "c/train.JSONL": '{"step": 1, "loss": 2}\n',
            "d/checkpoint-1/trainer_state.json": '{"log_history": []}',
            "d/checkpoint-2/trainer_state.json": '{"log_history": []}',
            "e/events.out.tfevents.1": "",
            "e/events.out.tfevents.2": "",
            "data/pairs.csv": "de,en\nja,yes\n",
            ".venv/sample.csv": LOG,
        },
    )
    (root / "loop").symlink_to(root)
    os.mkfifo(root / "pipe.csv")

    def state():
        return {path: (path.lstat().st_mtime_ns, path.lstat().st_size) for path in root.rglob("*")}

    before = state()
    histories = open_histories([str(root)])
    for history in histories:
        history.load()
    assert [h.name for h in histories] == ["a/version_0", "b/version_0", "train.JSONL", "d", "e"]
    assert state() == before


def test_a_run_is_one_history_however_it_is_named(home):
    run = run_with(name="one")
    run_with(name="two")
    assert names("one", run.path, run.events_path) == ["one"]
    assert names(home / "runs") == ["one", "two"]


def test_our_events_are_read_without_their_run(tmp_path):
    run = run_with(Metrics(1, 0, 0, {"train/loss": 2}))
    history = loaded(run.events_path.rename(tmp_path / "copied.jsonl"))
    assert (history.run, list(history.rows())) == (None, [(1, "train/loss", 2)])


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ("cicer0", "There is no run 'cicer0'"),
        ("", "There is no run"),
        ("logs/missing.csv", "There is no file or folder"),
        ("data", "no run or log in"),
        ("data/pairs.csv", "no column named step"),
        ("data/empty.csv", "is empty"),
        ("data/weights.bin", "not UTF-8"),
        ("dangling", "Can't read"),
    ],
)
def test_a_wrong_target_gets_its_cause(tmp_path, monkeypatch, target, said):
    make(tmp_path / "data", {"pairs.csv": "de,en\nja,yes\n", "empty.csv": "", "weights.bin": "\0"})
    (tmp_path / "dangling").symlink_to("nowhere")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=said):
        open_histories([target])


@pytest.mark.parametrize("limit", ["MAX_HISTORIES", "MAX_SEARCHED_FILES"])
def test_a_folder_with_too_much_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(discover if limit == "MAX_HISTORIES" else search, limit, 2)
    with pytest.raises(UserError, match="more than 2"):
        names(make(tmp_path / "many", {f"{n}.csv": LOG for n in range(3)}))


def test_logs_join_a_folder_that_was_empty(tmp_path):
    (root := tmp_path / "work").mkdir()
    finder = discover.LogFinder([str(root)], wait=True)
    assert (finder.histories, finder.look()) == ([], False)
    make(root, {"a/version_0/metrics.csv": LOG, "b/version_0/metrics.csv": ""})
    assert finder.look()
    (first,) = finder.histories
    make(root, {"b/version_0/metrics.csv": LOG})
    os.utime(root / "b/version_0/metrics.csv", (1, 1))
    assert finder.look() and finder.histories[0] is first
    assert [history.name for history in finder.histories] == ["a/version_0", "b/version_0"]


def test_a_dash_reads_stdin(tmp_path, monkeypatch):
    with make(tmp_path, {"out": "step 1 loss 2.5\n"}).joinpath("out").open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert list(loaded("-").rows()) == [(1, "loss", 2.5)]
