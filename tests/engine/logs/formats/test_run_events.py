import math
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.engine.logs.made_up import append, history_of, loaded, log, points, run_with
from tx_tui.engine.logs import tail
from tx_tui.engine.logs.formats.run_events import RunEvents
from tx_tui.engine.logs.history import History
from tx_tui.engine.runs.events import Mark, Metrics, Reference, Rewind, encode


def step(number, loss=None):
    return Metrics(number, number / 2, number * 100, {"train/loss": loss or 1 / number})


def steps_of(history):
    return history.series["train/loss"].steps.tolist()


def test_points_marks_and_references_are_read():
    run = run_with(
        Reference(0, "val/loss", 7.0, "word frequencies"),
        step(1),
        step(2),
        Metrics(2, 1.0, 200, {"val/loss": math.inf}),
        Mark(2, "best", "best\x1b[2J so far"),
    )
    history = loaded(run.name)
    assert history.run == run
    assert list(history.rows()) == [
        (1, "train/loss", 1.0),
        (2, "train/loss", 0.5),
        (2, "val/loss", math.inf),
    ]
    assert history.series["train/loss"].tokens.tolist() == [100, 200]
    assert history.series["train/loss"].times.tolist() == [0.5, 1.0]
    assert history.marks == [Mark(2, "best", "best[2J so far")]
    assert history.references["val/loss"].value == 7.0
    assert (history.best_step, history.latest("train/loss"), history.latest("x")) == (2, 0.5, None)
    assert not history.poll()


def test_a_rewind_takes_back_points_marks_and_whole_series():
    run = run_with(step(1), step(2), step(3), Metrics(3, 0, 0, {"val/loss": 1}))
    log(run, Mark(3, "best", ""))
    history = loaded(run.path)
    log(run, Rewind(1), step(2, loss=9))
    assert history.poll()
    assert list(history.rows()) == [(1, "train/loss", 1), (2, "train/loss", 9)]
    assert history.best_step is None
    assert list(history.series) == ["train/loss"]


def test_an_unfinished_line_is_held_back_and_a_damaged_one_passed_over():
    run = run_with(step(1))
    append(run.events_path, b'{"event":"metr\x00\xff\n' + encode(step(2))[:-1])
    history = loaded(run.path)
    assert steps_of(history) == [1]
    append(run.events_path, b"\n")
    history.poll()
    assert steps_of(history) == [1, 2]


def test_a_file_that_is_replaced_gives_each_point_once():
    run = run_with(step(1), step(2))
    history = loaded(run.path)

    def replace_with(*events):
        copy = run.path / "copy"
        copy.write_bytes(b"".join(map(encode, events)))
        copy.replace(run.events_path)
        history.load()

    replace_with(step(1), step(2), step(3))
    assert steps_of(history) == [1, 2, 3]
    replace_with(step(4), step(5), step(6), step(7))
    assert steps_of(history) == [4, 5, 6, 7]
    replace_with(step(4))
    assert steps_of(history) == [4]
    run.events_path.unlink()
    assert not history.poll()
    assert steps_of(history) == [4]


def test_a_poll_reads_a_bounded_amount(monkeypatch):
    monkeypatch.setattr(tail, "CHUNK_BYTES", 1000)
    history = History.of_run(run_with(*map(step, range(1, 101))))
    history.poll()
    assert not history.caught_up
    assert 0 < len(steps_of(history)) < 20
    history.load()
    assert steps_of(history) == list(range(1, 101))


@given(st.lists(st.integers(-5, 3), max_size=40), st.integers(1, 300), st.integers(20, 500))
def test_however_the_bytes_arrive_the_curve_is_that_of_a_plain_list(moves, written, read):
    events, expected, at = [], [], 0
    for count, move in enumerate(moves, 1):
        at = max(at + move, 0)
        if move > 0:
            events.append(step(at, loss=count))
            expected.append((at, "train/loss", count))
        else:
            events.append(Rewind(at))
            expected = [row for row in expected if row[0] <= at]
    content = b"".join(map(encode, events))
    with tempfile.TemporaryDirectory() as folder, patch.object(tail, "CHUNK_BYTES", read):
        path = Path(folder, "events.jsonl")
        history = History("run", RunEvents(path))
        for start in range(0, len(content), written):
            append(path, content[start : start + written])
            history.poll()
        history.load()
    assert list(history.rows()) == expected


@given(st.lists(st.lists(st.integers(0, 20), min_size=1, max_size=8), min_size=1, max_size=6))
def test_points_in_any_order_end_up_sorted_and_single(batches):
    history = history_of(*(points("x", np.array(steps) * 2, steps) for steps in batches))
    steps = sorted({step for batch in batches for step in batch})
    assert list(history.rows()) == [(step, "x", step * 2) for step in steps]


def test_two_values_at_one_step_are_both_kept():
    history = history_of(points("x", [1, 2, 2, 3], [5, 5, 5, 4]))
    assert list(history.rows()) == [(4, "x", 3), (5, "x", 1), (5, "x", 2)]
