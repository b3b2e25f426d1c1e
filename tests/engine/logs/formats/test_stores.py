"""MLflow's and W&B's files, built here by their published layouts."""

import sqlite3
import struct
import sys
import zlib
from contextlib import closing

import pytest

from tests.engine.logs.made_up import loaded
from tests.engine.logs.test_discover import make
from tx_tui.engine.logs import tail


def check(history):
    assert (history.name, history.settings) == ("first", {"lr": 0.1})
    assert str(history.series["train/loss"].values.tolist()) == "[2.0, inf, nan]"
    assert history.series["train/loss"].times.tolist() == [0, 1, 2]


def test_mlflow_folders(tmp_path):
    lines = (f"{1_700_000_000_000 + 1000 * n} {v} {n}\n" for n, v in enumerate([2, "inf", "nan"]))
    files = {
        "1/a/meta.yaml": "lifecycle_stage: active\n",
        "1/a/metrics/train/loss": "".join(lines),
        "1/a/params/lr": "0.1",
        "1/a/tags/mlflow.runName": "first",
        "1/b/meta.yaml": "lifecycle_stage: deleted\n",
        "1/b/metrics/loss": "1 1 1\n",
    }
    check(loaded(make(tmp_path / "mlruns", files)))


def test_mlflow_database(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "ml #1?.db")) as store:
        store.executescript("""
            CREATE TABLE runs (run_uuid, name, lifecycle_stage, start_time);
            CREATE TABLE params (key, value, run_uuid);
            CREATE TABLE metrics (key, value, timestamp, run_uuid, step, is_nan);
            INSERT INTO runs VALUES ('a', 'first', 'active', 0), ('b', 'gone', 'deleted', 0);
            INSERT INTO params VALUES ('lr', '0.1', 'a');
            INSERT INTO metrics VALUES ('train/loss', 2, 1700000000000, 'a', 0, 0),
                ('train/loss', 9, 1700000000000, 'b', 0, 0),
                ('train/loss', 0, 1700000002000, 'a', 2, 1);""")
        history = loaded(path)
        row = ("train/loss", sys.float_info.max, 1700000001000, "a", 1, 0)
        store.execute("INSERT INTO metrics VALUES (?, ?, ?, ?, ?, ?)", row)
        store.commit()
    history.load()
    check(history)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def items(values):
    return b"".join(field(1, field(1, k.encode()) + field(16, v.encode())) for k, v in values)


def framed(records):
    data = b":W&B\xe1\xbe\x00"
    for record in records:
        is_first = True
        while record:
            if (room := -len(data) % 32768 or 32768) < 7:
                data += bytes(room)
                continue
            piece, record = record[: room - 7], record[room - 7 :]
            kind = (2 if is_first else 3) if record else (1 if is_first else 4)
            data += struct.pack("<IHB", zlib.crc32(bytes([kind]) + piece), len(piece), kind) + piece
            is_first = False
    return data


@pytest.mark.parametrize("chunk", [999, 1 << 20])
def test_wandb_records_across_blocks(tmp_path, monkeypatch, chunk):
    monkeypatch.setattr(tail, "CHUNK_BYTES", chunk)
    records = [field(17, field(8, b"first") + field(4, items([("lr", "0.1")])))]
    for step, loss in enumerate(["2", "Infinity", "NaN"]):
        row = {"_step": str(step), "_timestamp": str(50 + step), "train/loss": loss}
        records.append(field(2, items([*row.items(), ("text", f'"{"x" * 40_000}"')])))
    (path := tmp_path / "run-1.wandb").write_bytes(data := framed(records))
    check(loaded(path))
    path.write_bytes(data[:-9] + b"?" + data[-8:])
    damaged = loaded(path)
    assert len(damaged.series["train/loss"]) == 2 and "Damaged" in damaged.damage
