"""Histories with chosen points."""

import numpy as np

from tx_tui.engine.config.settings import build_config
from tx_tui.engine.logs.finding.discover import open_histories
from tx_tui.engine.logs.history import History
from tx_tui.engine.logs.source import Points
from tx_tui.engine.runs.events import encode
from tx_tui.engine.runs.store.collection import create_run


class GivenChanges:
    caught_up = True

    def __init__(self, changes):
        self.changes = list(changes)

    def poll(self):
        changes, self.changes = self.changes, []
        return changes


def points(name, values, steps=None):
    steps = np.arange(1, len(values) + 1) if steps is None else steps
    return Points(name, np.array(steps, np.int64), np.array(values, float))


def history_of(*changes, name="made-up"):
    history = History(name, GivenChanges(changes))
    history.load()
    return history


def append(path, content):
    with path.open("ab") as file:
        file.write(content)


def log(run, *events):
    append(run.events_path, b"".join(map(encode, events)))


def run_with(*events, name=None, **settings):
    run = create_run(build_config("copy", None, settings), name)
    log(run, *events)
    return run


def loaded(target):
    (history,) = open_histories([str(target)])
    history.load()
    return history
