import math

import pytest

from tests.engine.logs.made_up import loaded, log, run_with
from tx_tui.engine.logs import checkup, snapshots
from tx_tui.engine.logs.checkup import run_warnings
from tx_tui.engine.logs.formats import run_events
from tx_tui.engine.runs.events import Mark, Metrics, Reference, Rewind, decode_lines, encode
from tx_tui.engine.runs.status import Status
from tx_tui.engine.runs.store.collection import create_run
from tx_tui.engine.watching.script_runs import script_config

ENDED = Status(state="finished")


def steps(first, last, loss=1.0):
    return [Metrics(at, at / 2, 0, {"train/loss": loss / at}) for at in range(first, last + 1)]


def facts(history):
    times = history.series["train/loss"].times.tolist()
    return list(history.rows()), times, history.marks, history.references


@pytest.fixture
def run(monkeypatch):
    """A run whose snapshot was taken just after a restart, in the middle of a line."""
    monkeypatch.setattr(snapshots, "_WORTH_KEEPING_BYTES", 1000)
    run = run_with(Reference(0, "val/loss", 7.0, "guess"), *steps(1, 50), Mark(50, "restarted", ""))
    whole = run.events_path.read_bytes() + encode(*steps(50, 50, loss=3.0))
    run.events_path.write_bytes(whole[:-9])
    snapshots.load_history(run, is_live=True)
    run.events_path.write_bytes(whole)
    return run


@pytest.mark.parametrize("later", [steps(51, 53), [Rewind(40), *steps(40, 42, loss=2.0)]])
def test_only_new_lines_are_parsed_and_the_curves_are_the_same(run, monkeypatch, later):
    log(run, *later)
    expected, parsed = facts(loaded(run.path)), []
    monkeypatch.setattr(run_events, "decode_lines", lambda b: parsed.append(b) or decode_lines(b))
    assert facts(snapshots.load_history(run, is_live=True)) == expected
    assert b"".join(parsed).count(b"\n") == 1 + len(later)


@pytest.mark.parametrize("last", [20, 90])
def test_a_log_that_was_replaced_is_read_anew(run, last):
    run.events_path.write_bytes(b"".join(map(encode, steps(1, last, loss=5.0))))
    assert facts(snapshots.load_history(run, is_live=True)) == facts(loaded(run.path))


def test_the_snapshot_goes_when_the_run_has_ended(run):
    assert (snapshot := snapshots._path(run)).exists()
    log(run, *steps(51, 51, loss=math.nan))
    assert [(one.kind, one.step) for one in run_warnings(run, ENDED)] == [("diverged", 51)]
    assert not snapshot.exists()


def test_a_run_carries_its_warnings_to_a_machine_with_another_cache(run, monkeypatch, tmp_path):
    log(run, *steps(51, 51, loss=math.nan))
    checkup.keep_warnings(run, ENDED)
    monkeypatch.setattr(checkup, "cache_dir", lambda: tmp_path / "other")
    with monkeypatch.context() as patched:
        patched.delattr(snapshots, "load_history")
        assert [(one.kind, one.step) for one in run_warnings(run, ENDED)] == [("diverged", 51)]
    log(run, Rewind(50))
    assert "diverged" not in [one.kind for one in run_warnings(run, ENDED)]


def test_a_scripts_epochs_are_placed_by_time_also_after_a_snapshot(monkeypatch):
    monkeypatch.setattr(snapshots, "_WORTH_KEEPING_BYTES", 1000)
    run = create_run(script_config(["train.py"]))
    for epoch in range(4):
        last = 50 * (epoch + 1)
        log(run, *steps(last - 49, last), Metrics(epoch, last / 2, 0, {"val/loss": 1.0}))
        history = snapshots.load_history(run, is_live=True)
    for each in history, loaded(run.path):
        assert each.series["val/loss"].steps.tolist() == [50, 100, 150, 200]
        assert "placed by their time" in each.notes[0]
