import math
import random

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary import Writer
from tensorboard.summary.writer.event_file_writer import EventFileWriter
from tensorboard.util.tensor_util import make_tensor_proto

from tests.engine.logs.made_up import append, loaded
from tx_tui.engine.logs import tail
from tx_tui.engine.logs.finding.discover import open_histories


def scalars(step, values):
    summary = Summary(value=[Summary.Value(tag=tag, simple_value=v) for tag, v in values.items()])
    return Event(step=step, wall_time=1000.0 + step, summary=summary)


def write(folder, events, suffix=""):
    before = set(folder.glob("*tfevents*"))
    writer = EventFileWriter(str(folder), max_queue_size=10_000, filename_suffix=suffix)
    for event in events:
        writer.add_event(event)
    writer.close()
    (path,) = set(folder.glob("*tfevents*")) - before
    return path


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "tb"


@pytest.mark.parametrize("chunk", [777, 1 << 20])
def test_scalars_agree_with_tensorboards_own_reader(folder, monkeypatch, chunk):
    monkeypatch.setattr(tail, "CHUNK_BYTES", chunk)
    rng = random.Random(0)
    tags = ["a", "bb", "cc", "ddd", "Loss/träin", "x" * 200]
    steps = sorted({0, 127, 128, 2**40, *(int(2 ** rng.uniform(0, 24)) for _ in range(300))})
    path = write(
        folder,
        (
            scalars(step, {tag: rng.gauss(0, 9) for tag in rng.sample(tags, rng.randint(1, 2))})
            for step in steps
        ),
    )
    expected = [
        (event.step, value.tag, value.simple_value)
        for event in LegacyEventFileLoader(str(path)).Load()
        for value in event.summary.value
    ]
    assert len(expected) > 200
    assert sorted(loaded(path).rows()) == sorted(expected)


def test_tensor_scalars_are_read_and_other_summaries_passed_over(folder, monkeypatch):
    monkeypatch.setattr(tail, "CHUNK_BYTES", 100_000)
    writer = Writer(str(folder))
    writer.add_scalar("keras", 0.5, step=1)
    writer.close()
    others = [
        Summary.Value(tag="picture", image=Summary.Image(encoded_image_string=b"x" * 400_000)),
        Summary.Value(tag="vector", tensor=make_tensor_proto(np.ones(1, np.float32))),
        Summary.Value(tag="text", tensor=make_tensor_proto("four")),
        Summary.Value(tag="double", tensor=make_tensor_proto(np.float64(0.1))),
    ]
    write(folder, (Event(step=2, summary=Summary(value=[value])) for value in others), ".2")
    history = loaded(folder)
    assert list(history.rows()) == [(1, "keras", 0.5), (2, "double", 0.1)]
    assert history.damage == ""


def test_zero_nan_and_times(folder):
    write(folder, [scalars(0, {"a": 0.0}), scalars(5, {"a": math.nan})])
    series = loaded(folder).series["a"]
    assert str(series.values.tolist()) == "[0.0, nan]"
    assert series.times.tolist() == [0, 5]


def test_a_growing_file_is_followed_byte_by_byte(folder, tmp_path):
    content = write(tmp_path / "whole", (scalars(n, {"a": n}) for n in range(5))).read_bytes()
    folder.mkdir()
    path = folder / "events.out.tfevents.1"
    path.touch()
    history = loaded(folder)
    for byte in content:
        append(path, bytes([byte]))
        history.poll()
    assert list(history.rows()) == [(n, "a", n) for n in range(5)]
    assert history.damage == ""


def test_a_resumed_writer_purges_what_it_logs_again(folder):
    write(folder, (scalars(n, {"a": 1}) for n in range(1, 6)))
    history = loaded(folder)
    purge = Event(step=3, session_log=SessionLog(status=SessionLog.START))
    write(folder, [scalars(6, {"a": 1}), purge, scalars(3, {"a": 2})], ".2")
    history.load()
    assert list(history.rows()) == [(1, "a", 1), (2, "a", 1), (3, "a", 2)]


def test_a_second_training_in_one_folder_is_another_run_and_a_resumed_one_is_not(folder):
    for number, (steps, loss) in enumerate([((0, 1, 2), 1), ((2, 3), 1), ((0, 1), 2)]):
        write(folder, [scalars(step, {"loss": loss}) for step in steps], f".{number}")
    first, second = open_histories([str(folder)])
    first.load(), second.load()
    assert (first.name, list(first.rows())) == ("tb", [(n, "loss", 1) for n in range(4)])
    assert (second.name, list(second.rows())) == ("tb (2)", [(0, "loss", 2), (1, "loss", 2)])


def test_points_without_a_step_are_numbered_until_a_step_comes(folder):
    write(folder, [scalars(0, {"loss": loss}) for loss in (3, 2, 2)])
    history = loaded(folder)
    assert list(history.rows()) == [(0, "loss", 3), (1, "loss", 2), (2, "loss", 2)]
    write(folder, [scalars(9, {"loss": 1})], ".2")
    history.load()
    assert history.series["loss"].steps.tolist() == [0, 0, 9]


def test_a_validation_by_epoch_is_placed_by_its_time(folder):
    def epoch(number):
        events = [scalars(20 * number + n, {"loss": 1}) for n in range(20)]
        events.append(scalars(number, {"val_loss": number}))
        events[-1].wall_time = events[-2].wall_time + 0.5
        return events

    write(folder, [*epoch(0), *epoch(1), scalars(2, {"early": 1}), scalars(4, {"early": 1})])
    history = loaded(folder)
    write(folder, epoch(2), ".2")
    history.load()
    assert history.series["val_loss"].steps.tolist() == [19, 39, 59]
    assert history.series["early"].steps.tolist() == [2, 4]
    assert "by their time" in history.notes[0]


def test_a_flipped_bit_costs_one_point_and_is_reported(folder):
    path = write(folder, (scalars(n, {"a": n}) for n in range(1, 7)))
    content = path.read_bytes()
    size = len(scalars(1, {"a": 1}).SerializeToString()) + 16
    for place in range(len(content) - 3 * size, len(content) - 2 * size):
        path.write_bytes(content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :])
        history = loaded(path)
        assert list(history.rows()) == [(n, "a", n) for n in (1, 2, 3, 5, 6)]
        assert "Damaged" in history.damage
