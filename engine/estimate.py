"""How long a run will take on this machine, told before torch is loaded."""

import shutil
import time
from functools import cache
from pathlib import Path

import psutil

from tx_tui.engine.config import RunConfig
from tx_tui.engine.sizing import layer_weights

_START_SECONDS = 6
_STEP_SECONDS = 0.002  # Python's share, for each layer
_EFFICIENCY = 0.5  # of large fp32 matrix products
_BF16_GAIN = 1.5


@cache
def _flops() -> float:
    """Of one core, times the cores; small models gain little from more than a few."""
    import numpy as np

    matrix = np.ones((384, 384), np.float32)
    times = []
    for _ in range(30):
        started = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - started)
    return 2 * len(matrix) ** 3 / min(times)


def estimate_seconds(config: RunConfig) -> float | None:
    return None
