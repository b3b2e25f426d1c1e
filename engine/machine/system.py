"""What this process may use of the machine, and the machine's load. Nothing here needs torch."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import psutil

_PROC = Path("/proc")
_CGROUPS = Path("/sys/fs/cgroup")
# The limit, the usage, and the prefix in memory.stat: twice for cgroup v2, then for v1.
_MEMORY_FILES = (
    ("memory.max", "memory.current", ""),
    ("memory.high", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)


class Memory(NamedTuple):
    free: int
    total: int


class Load(NamedTuple):
    busy: float | None
    """The share of the time that it was busy since the last reading.

    A partitioned GPU doesn't tell.
    """
    used_bytes: int
    total_bytes: int


def usable_cores() -> int:
    """Counts the cores that affinity, a container's quota and a Slurm job all allow."""
    has_affinity = hasattr(os, "sched_getaffinity")
    limits = [len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1]
    if granted := _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE"):
        limits.append(granted)
    for folder in _cgroups("cpu"):
        for files in ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]:
            with suppress(OSError, ValueError):  # no limit is "max" in v2, and -1 in v1
                quota, period = map(int, " ".join((folder / f).read_text() for f in files).split())
                if quota > 0:
                    limits.append(max(1, quota // period))
    return min(limits)


def usable_memory() -> Memory:
    """Returns the free and total bytes that this process may use.

    A container or a Slurm job may limit them, while psutil sees the whole host.
    """
    host = psutil.virtual_memory()
    limits = [Memory(host.available, host.total), *_cgroup_memory()]
    if megabytes := _slurm("MEM_PER_NODE") or _slurm("MEM_PER_CPU") * _slurm("CPUS_ON_NODE"):
        granted = megabytes * 2**20
        limits.append(Memory(granted - psutil.Process().memory_info().rss, granted))
    return Memory(max(0, min(free for free, _ in limits)), min(total for _, total in limits))


def _slurm(name: str) -> int:
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdecimal() else 0


def _cgroups(controller: str) -> Iterator[Path]:
    """Yields the process's cgroup and all those above it, as each of their limits holds."""
    with suppress(OSError):
        for line in (_PROC / "self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                top = _CGROUPS / controller if controllers else _CGROUPS
                # A container may be told the host's path, and have its own group at the top.
                group = Path(path.lstrip("/"))
                yield from (top / folder for folder in (group, *group.parents))


def _cgroup_memory() -> Iterator[Memory]:
    for folder in _cgroups("memory"):
        for limit_file, usage_file, prefix in _MEMORY_FILES:
            try:
                limit = int((folder / limit_file).read_text())
            except (OSError, ValueError):
                continue
            used = psutil.Process().memory_info().rss
            with suppress(OSError, ValueError, KeyError):  # some sandboxes tell only the limit
                stat = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                # The usage counts cached files, which the kernel drops when memory is needed.
                cached = int(stat[f"{prefix}active_file"]) + int(stat[f"{prefix}inactive_file"])
                used = int((folder / usage_file).read_text()) - cached
            yield Memory(limit - used, limit)


@cache
def has_native_bf16() -> bool:
    """Whether the CPU has bf16. One that only emulates it is far slower with it than with fp32."""
    with suppress(OSError):
        return "avx512_bf16" in (_PROC / "cpuinfo").read_text().split()
    return False


def machine_load() -> Load:
    memory = usable_memory()
    return Load(psutil.cpu_percent() / 100, memory.total - memory.free, memory.total)


@cache
def _gpus() -> dict[int, Any]:
    try:
        import pynvml  # slow to import, and never needed for the first paint
    except ImportError:  # the light client may be without it
        return {}
    handles = {}
    with suppress(pynvml.NVMLError):  # no driver
        pynvml.nvmlInit()
        for index in range(pynvml.nvmlDeviceGetCount()):
            with suppress(pynvml.NVMLError):  # another job's card, or one that has failed
                handles[index] = pynvml.nvmlDeviceGetHandleByIndex(index)
    return handles


def gpu_loads() -> dict[int, Load]:
    """Reads each GPU's load from the driver, not CUDA, so that it takes no GPU memory."""
    return {index: load for index, gpu in _gpus().items() if (load := _gpu_load(gpu))}


def _gpu_load(gpu: Any) -> Load | None:
    import pynvml

    busy = None
    with suppress(pynvml.NVMLError):
        busy = pynvml.nvmlDeviceGetUtilizationRates(gpu).gpu / 100
    with suppress(pynvml.NVMLError):
        memory = pynvml.nvmlDeviceGetMemoryInfo(gpu)
        return Load(busy, memory.used, memory.total)
    return None
