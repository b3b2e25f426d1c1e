"""The load of this machine: processor, memory, and NVIDIA GPUs."""

from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import psutil


class Load(NamedTuple):
    busy: float | None
    """A share of 1, since the last reading. A partitioned GPU doesn't tell."""
    used_bytes: int
    total_bytes: int


def machine_load() -> Load:
    memory = psutil.virtual_memory()
    return Load(psutil.cpu_percent() / 100, memory.total - memory.available, memory.total)


@cache
def _gpus() -> list[Any]:
    import pynvml  # slow to import, and never needed for the first paint

    with suppress(pynvml.NVMLError):  # no driver
        pynvml.nvmlInit()
        return [pynvml.nvmlDeviceGetHandleByIndex(i) for i in range(pynvml.nvmlDeviceGetCount())]
    return []


def has_gpu() -> bool:
    return bool(_gpus())


def gpu_loads() -> list[Load]:
    """Asks the driver, not CUDA, so it takes no GPU memory and can't disturb training."""
    import pynvml

    loads = []
    for gpu in _gpus():
        busy = None
        with suppress(pynvml.NVMLError):
            busy = pynvml.nvmlDeviceGetUtilizationRates(gpu).gpu / 100
        with suppress(pynvml.NVMLError):
            memory = pynvml.nvmlDeviceGetMemoryInfo(gpu)
            loads.append(Load(busy, memory.used, memory.total))
    return loads
