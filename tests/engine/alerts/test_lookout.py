"""Which news is told, and how often."""

import math
import threading
import time

import pytest

from tests.waiting import wait_until
from tx_tui.engine.alerts import lookout
from tx_tui.engine.alerts.launch import begin_attempt
from tx_tui.engine.alerts.lookout import Lookout, Patrol
from tx_tui.engine.logs.checkup import run_warnings
from tx_tui.engine.runs import trouble
from tx_tui.engine.runs.attempts import attempts
from tx_tui.engine.runs.events import Metrics
from tx_tui.engine.runs.journal import Journal
from tx_tui.engine.runs.lease import Lease
from tx_tui.engine.runs.status import Status
from tx_tui.engine.runs.store.collection import create_run, rename_run
from tx_tui.engine.watching.inside.stack import report_stack
from tx_tui.engine.watching.script_runs import script_config


class Script:
    """One attempt, which the test plays by hand."""

    def __init__(self, run=None):
        self.run = run or create_run(script_config(["train.py"]), "mine")
        self.lease = Lease.claim(self.run.lock_dir)
        begin_attempt(self.run, self.lease, ["train.py"])
        self.run.write_status(Status(state="training"))
        self.journal = Journal(self.run, self.lease)
        self.lookout = Lookout(attempts(self.run)[-1])

    def log(self, *losses):
        for loss in losses:
            step = self.journal.status.step = self.run.last_logged_step() + 1
            self.journal.log(Metrics(step, step / 10, 0, {"loss": loss}))
        self.journal.publish()

    def last_progress(self, seconds_ago):
        self.journal.status.progressed_at = time.time() - seconds_ago
        self.run.write_status(self.journal.status)

    def end(self, state, cause=""):
        self.journal.end(state, cause)
        self.lease.release()

    def told(self, looks=3):
        return [(one.event, one.step) for _ in range(looks) for one in self.lookout.news()]


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    monkeypatch.setattr(lookout, "_CHECKUP_SECONDS", 0)


@pytest.fixture(params=["with NumPy", "without"])
def script(request, monkeypatch):
    if request.param == "without":
        monkeypatch.setattr(lookout, "find_spec", lambda _: None)
    return Script()


def test_each_is_told_once(script):
    script.log(2, 1)
    assert script.told() == []
    script.last_progress(59)
    assert script.told() == []
    script.last_progress(61)
    assert script.told() == [("stalled", 2)]
    script.log(math.nan, math.nan)
    assert script.told() == [("diverged", 3)]
    script.log(math.nan)
    script.end("finished")
    assert script.told() == [("finished", 5)]


def test_one_overflow_is_no_divergence_unless_the_run_ends_on_it(script):
    script.log(2, math.inf)
    assert script.told(looks=1) == []
    script.log(1)
    assert script.told() == []
    script.log(math.nan)
    script.end("failed", "Exit code 1.")
    assert script.told() == [("diverged", 4), ("failed", 4)]


def test_a_later_stall_is_told_if_it_is_far_longer(script):
    script.log(2, 1)
    script.last_progress(1000)
    assert script.told() == [("stalled", 2)]
    script.last_progress(900)  # so the first took 100 s
    assert script.told() == [("stalled", 2)]
    script.last_progress(400)  # and the second 500 s
    assert script.told() == []


def test_a_restart_tells_the_kill_but_not_the_old_divergence(script):
    script.log(2, 1, math.nan)
    assert script.told() == [("diverged", 3)]
    script.lease.release()  # with no last status, as after a kill
    again = Script(script.run)
    assert script.told() == [("failed", 3)]
    assert again.told() == []
    again.end("stopped")
    assert again.told() == []


def test_a_patrol_tells_no_old_news():
    old = Script()
    old.log(2, math.nan)
    runs = [old.run]
    patrol = Patrol(lambda: runs, time.time(), skip_end=lambda _: False)
    assert patrol.news() + patrol.news() == []
    old.end("finished")
    assert [alert.event for alert in patrol.news()] == ["finished"]
    runs[0] = rename_run(old.run, "other")
    assert patrol.news() == []


def test_a_stall_names_the_users_line(monkeypatch):
    monkeypatch.setattr(trouble, "STACK_SECONDS", 0.25)
    script, over = Script(), threading.Event()
    script.log(2, 1)
    script.last_progress(120)

    def load_batch():
        report_stack(script.journal, over)
        over.wait()

    threading.Thread(target=load_batch, daemon=True).start()
    try:
        text = wait_until(
            lambda: (
                "stands" in (text := run_warnings(script.run, script.run.status())[0].text) and text
            )
        )
    finally:
        over.set()
    line = load_batch.__code__.co_firstlineno + 2
    assert text.startswith(
        "Stalled: no progress for 2 min. "
        f"The script stands at test_lookout.py:{line} in load_batch, inside threading.py:"
    )
