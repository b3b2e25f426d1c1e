"""`show`, and what `runs` says of health, notes and tags."""

import math
import os
import socket
import subprocess
import sys
import time
import zipfile

import pytest

from tests.engine import small
from tests.engine.alerts.test_lookout import Script
from tx_tui.engine.logs import checkup
from tx_tui.engine.runs.attempts import attempts
from tx_tui.engine.runs.store.collection import create_run


def git(*arguments):
    who = [
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.org",
        "-c",
        "commit.gpgsign=false",
    ]
    return subprocess.check_output(["git", *who, *arguments], text=True).strip()


@pytest.fixture
def commit(tx, tmp_path):
    (tmp_path / "train.py").write_text("pass")
    git("init", "-q")
    git("add", "train.py")
    git("commit", "-qm", "first")
    return git("rev-parse", "HEAD")


def test_each_attempt_keeps_its_facts(tx, commit, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["/bin/tx-tui", "train", "copy", "--token", "abc"])
    monkeypatch.setenv("SLURM_JOB_ID", "41")
    run = small.train(small.new_run())
    (tmp_path / "train.py").write_text("changed")
    monkeypatch.setenv("SLURM_JOB_ID", "42")
    small.train(run, steps=50)
    page = tx("show", run.name, "--json").json()
    assert [(one["job"], one["dirty"], one["state"], one["step"]) for one in page["attempts"]] == [
        ("41", False, "finished", 40),
        ("42", True, "finished", 50),
    ]
    assert (page["commit"], page["folder"]) == (commit, str(tmp_path))
    assert (page["host"], page["settings"]["train.steps"]) == (socket.gethostname(), 50)
    assert page["command"][:3] == ["tx-tui", "train", "copy"] and "abc" not in page["command"]
    text = tx("show", run.name).out
    assert f"Commit    {commit} (dirty)\n" in text
    assert f"job 41, {commit[:8]} (clean), finished at step 40." in text


def test_a_run_without_these_facts_or_with_damaged_ones(tx):
    run = create_run(small.config(), "old")
    page = tx("show", "old", "--json").json()
    assert (page["commit"], page["attempts"], page["note"], page["tags"]) == (None, [], "", [])
    small.train(run)
    for path in run.path / "note.json", *attempts(run)[0].path.iterdir():
        path.write_text("{")
    assert "1. finished at step 40." in tx("show", "old").out
    assert "damaged" in tx("show", "old", "--tag", "x").refusal()


def test_notes_and_tags_are_edited_and_filtered_by(tx):
    for name in "ab":
        create_run(small.config(), name)
    tx("show", "a", "--note", "Wider [b]\nmodel", "--tag", "Paper, #base", "--tag", "x")
    page = tx("show", "a", "--untag", "X", "--json").json()
    assert (page["note"], page["tags"]) == ("Wider [b] model", ["paper", "base"])
    for asked, found in [("--tag PAPER", "a"), ("--note wider", "a"), ("--tag pap", "")]:
        assert [one["name"] for one in tx("runs", *asked.split(), "--json").json()] == list(found)
    assert "#paper #base  Wider [b] model" in tx("runs").out
    assert "2,000" in tx("show", "a", "--note", "x" * 2001).refusal()
    assert tx("show", "a", "--note", "", "--json").json()["note"] == ""


def test_the_list_follows_a_runs_health_and_reads_an_ended_log_once(tx, monkeypatch):
    script = Script()
    script.log(2, 1)
    assert tx("runs", "--json").json()[0]["warnings"] == []
    script.log(math.nan)
    text = "Diverged: the loss is NaN since step 3. Lower the learning rate."
    expected = [{"kind": "diverged", "step": 3, "text": text}]
    assert tx("runs", "--json").json()[0]["warnings"] == expected
    script.end("failed", "Exit code 1.")
    assert f"Exit code 1.  ! {text}" in tx("runs").out
    with monkeypatch.context() as patch:
        patch.setattr(checkup, "_read", pytest.fail)
        assert tx("runs", "--json").json()[0]["warnings"] == expected
    script = Script(script.run)
    script.log(1)
    script.end("finished")
    assert tx("runs", "--json").json()[0]["warnings"] == []


def test_none_of_it_is_in_a_report_or_a_pack(tx, commit, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "jobnumber")
    monkeypatch.setattr(socket, "gethostname", lambda: "nodename")
    script = Script()
    script.log(2, 1)
    script.last_progress(300)
    script.run.stack_path.write_text("hidden.py:3")
    os.utime(script.run.stack_path, (time.time() + 100,) * 2)  # fresh, however slow the test
    script.run.machine_path.write_text("gpu0/load")
    private = [commit, str(tmp_path), "jobnumber", "nodename", "hidden.py", "mynote", "mytag"]
    page = tx("show", "mine", "--note", "mynote", "--tag", "mytag").out
    assert all(word in page for word in private)
    assert tx("report", "mine", "--out", "r.html").code == tx("pack", "mine", "p.zip").code == 0
    with zipfile.ZipFile("p.zip") as pack:
        shared = b"".join(map(pack.read, pack.namelist())).decode()
    shared += (tmp_path / "r.html").read_text() + tx("show", "p.zip").out.split("Kept in")[0]
    assert "Stalled" in shared
    assert [word for word in [*private, "gpu0"] if word in shared] == []
