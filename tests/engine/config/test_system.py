import os
from types import SimpleNamespace

import psutil
import pytest

from tx_tui.engine.machine import system

GIB = 2**30
V1 = "4:memory:/{0}\n2:cpu,cpuacct:/{0}\n1:name=systemd:/\n0::/\n"


@pytest.fixture
def host(tmp_path, monkeypatch):
    """64 cores and 256 GiB, of which 200 are free and this process holds 1."""
    monkeypatch.setattr(system, "_PROC", tmp_path / "proc")
    monkeypatch.setattr(system, "_CGROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    memory = SimpleNamespace(available=200 * GIB, total=256 * GIB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: SimpleNamespace(rss=GIB))
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}".rstrip() + "\n")

    return write


LAYOUTS = {
    "no cgroups": ({}, 64, 200, 256),
    "v2 without limits": (
        {"proc/self/cgroup": "0::/", "cpu.max": "max 100000", "memory.max": "max"},
        *(64, 200, 256),
    ),
    "v2 container, with cached files": (
        {
            "proc/self/cgroup": "0::/",
            "cpu.max": "250000 100000",
            "memory.max": 8 * GIB,
            "memory.current": 7 * GIB,
            "memory.stat": f"anon {2 * GIB}\nactive_file {GIB}\ninactive_file {4 * GIB}",
        },
        *(2, 6, 8),
    ),
    "v2 job, limited above its task": (
        {
            "proc/self/cgroup": "0::/slurm/job_7/task_0",
            "slurm/job_7/task_0/memory.max": "max",
            "slurm/job_7/task_0/cpu.max": "800000 100000",
            "slurm/job_7/memory.high": 4 * GIB,
            "slurm/job_7/cpu.max": "50000 100000",
            "slurm/job_8/memory.max": GIB,
        },
        *(1, 3, 4),
    ),
    "v1 without limits": (
        {
            "proc/self/cgroup": V1.format("user"),
            "cpu/user/cpu.cfs_quota_us": -1,
            "cpu/user/cpu.cfs_period_us": 100000,
            "memory/user/memory.limit_in_bytes": 9223372036854771712,
        },
        *(64, 200, 256),
    ),
    "v1 container, told the host's path": (
        {
            "proc/self/cgroup": V1.format("docker/3f9a"),
            "cpu/cpu.cfs_quota_us": 400000,
            "cpu/cpu.cfs_period_us": 100000,
            "memory/memory.limit_in_bytes": 16 * GIB,
            "memory/memory.usage_in_bytes": 9 * GIB,
            "memory/memory.stat": f"total_active_file {GIB}\ntotal_inactive_file {2 * GIB}",
        },
        *(4, 10, 16),
    ),
}


@pytest.mark.parametrize(("files", "cores", "free", "total"), LAYOUTS.values(), ids=LAYOUTS)
def test_the_limits_of_the_process_own_cgroup_hold(host, files, cores, free, total):
    host(files)
    assert system.usable_cores() == cores
    assert system.usable_memory() == (free * GIB, total * GIB)
    assert system.machine_load()[1:] == ((total - free) * GIB, total * GIB)


@pytest.mark.parametrize(
    ("job", "cores", "total"),
    [
        ({"CPUS_PER_TASK": "4", "CPUS_ON_NODE": "8", "MEM_PER_NODE": "6144"}, 4, 6),
        ({"CPUS_ON_NODE": "8", "MEM_PER_CPU": "2048"}, 8, 16),
        ({"CPUS_PER_TASK": "", "MEM_PER_NODE": "0"}, 64, 256),  # --mem=0 asks for all
    ],
)
def test_a_slurm_job_keeps_to_its_grant(host, monkeypatch, job, cores, total):
    for name, value in job.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert system.usable_cores() == cores
    assert system.usable_memory() == (min(200, total - 1) * GIB, total * GIB)


def test_affinity_limits_the_cores(host, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {3, 5, 9})
    assert system.usable_cores() == 3


@pytest.mark.parametrize(
    ("files", "native"),
    [
        ({"proc/cpuinfo": "flags\t: avx2 avx512f avx512_bf16 clzero"}, True),
        ({"proc/cpuinfo": "flags\t: avx2 avx512f avx512_vnni"}, False),
        ({}, False),
    ],
)
def test_bf16_is_native_only_with_its_instructions(host, files, native):
    host(files)
    assert system.has_native_bf16.__wrapped__() is native
