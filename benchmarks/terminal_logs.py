"""The same three series in each format that the monitors read."""

import struct
from collections.abc import Iterator
from pathlib import Path

import google_crc32c
import numpy as np
from tensorboard.compat.proto.event_pb2 import Event

from tx_tui.engine.runs import events
from tx_tui.engine.runs.folder import RunFolder

NAMES = ("train/loss", "val/loss", "train/lr")
LAST_LOSS = 1.37
"""No other point is near it, so a screen that shows it has read them all."""


def _rows(points: int) -> Iterator[tuple[int, list[float]]]:
    share = np.linspace(0, 1, points)
    noise = np.random.default_rng(0).normal(0, 0.1, (2, points))
    loss = 4 + 4 * np.exp(-5 * share)
    table = np.stack([loss + noise[0], loss + 0.5 + noise[1], 1e-3 * (1 - share)], axis=1)
    table[-1, 0] = LAST_LOSS
    return enumerate(table.astype(np.float32).tolist(), 1)


def _checked(data: bytes) -> bytes:
    crc = google_crc32c.value(data)
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def write_tensorboard(folder: Path, points: int) -> Path:
    """One scalar a record, as `add_scalar` writes them; TensorBoard's writer would take minutes."""
    (folder / "run").mkdir(parents=True)
    event = Event()
    scalar = event.summary.value.add()
    with (folder / "run" / "events.out.tfevents.1700000000.benchmark").open("wb") as file:
        for step, values in _rows(points):
            event.step, event.wall_time = step, 1.7e9 + step / 10
            for scalar.tag, scalar.simple_value in zip(NAMES, values, strict=True):
                data = event.SerializeToString()
                file.write(_checked(struct.pack("<Q", len(data))) + _checked(data))
    return folder


def write_lightning(folder: Path, points: int) -> Path:
    version = folder / "lightning_logs" / "version_0"
    version.mkdir(parents=True)
    with (version / "metrics.csv").open("w") as file:
        file.write("step,train_loss,val_loss,lr\n")
        file.writelines(f"{step},{a},{b},{c}\n" for step, (a, b, c) in _rows(points))
    return folder


def write_events(run: RunFolder, points: int) -> Path:
    with run.events_path.open("wb") as file:
        for step, values in _rows(points):
            named = dict(zip(NAMES, values, strict=True))
            file.write(events.encode(events.Metrics(step, step / 10, step * 2048, named)))
    return run.events_path
