"""How long `tx-tui runs --json` takes for 500 runs: `python -m benchmarks.listing [OLD] [RUNS]`.

OLD is a folder from which another version of `tx_tui` can be imported, to compare with. Every run
has a log of its own, of 1,000 steps, and one in ten has diverged.
"""

import json
import math
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time

from tx_tui.engine.config.presets import preset_config
from tx_tui.engine.logs.checkup import keep_warnings
from tx_tui.engine.runs.events import Metrics, encode
from tx_tui.engine.runs.status import Status
from tx_tui.engine.runs.store.collection import create_run, list_runs
from tx_tui.engine.watching.script_runs import script_config

RUNS, STEPS, ROUNDS = 500, 1000, 5


def make_run(number: int) -> None:
    """Half are ours and half are scripts. Each ends as an engine ends it."""
    config = preset_config("copy") if number % 2 else script_config(["train.py", "--lr", "0.1"])
    run, noise = create_run(config, f"run-{number}"), random.Random(number)
    losses = [4 / step**0.3 + noise.random() / 10 for step in range(1, STEPS + 1)]
    losses[-1] = losses[-1] if number % 10 else math.nan
    rows = (Metrics(at, at / 10, 0, {"train/loss": loss}) for at, loss in enumerate(losses, 1))
    run.events_path.write_bytes(b"".join(map(encode, rows)))
    run.write_status(status := Status(state="finished", step=STEPS, steps=STEPS))
    keep_warnings(run, status)


def listing(path: str | None) -> tuple[float, float, int]:
    """Returns seconds by the clock and of CPU, and how many runs were listed with a warning."""
    environment = os.environ | ({"PYTHONPATH": path} if path else {})
    command = [sys.executable, "-P", "-m", "tx_tui.tui", "runs", "--json"]
    started, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output = subprocess.check_output(command, env=environment)
    seconds = time.perf_counter() - started
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu
    return seconds, cpu, sum(bool(record.get("warnings")) for record in json.loads(output))


def main(old: str | None = None, runs: str = str(RUNS)) -> None:
    for number in range(int(runs)):
        make_run(number)
    versions = ({"old": old} if old else {}) | {"now": None}
    rounds = [[listing(path) for path in versions.values()] for _ in range(ROUNDS)]
    results = {
        name: tuple(map(statistics.median, zip(*each, strict=True)))
        for name, each in zip(versions, zip(*rounds, strict=True), strict=True)
    }
    for run in list_runs():  # as if they were killed, or made by the first release
        run.warnings_path.unlink()
    results["now, logs never read"] = listing(None)
    first_seconds, first_cpu, _ = next(iter(results.values()))
    for name, (seconds, cpu, warned) in results.items():
        clock = f"{seconds:.2f} s ({seconds / first_seconds:.2f}x)"
        print(f"{name:22} {clock}, CPU {cpu:.2f} s ({cpu / first_cpu:.2f}x), {warned} warned")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["TX_TUI_HOME"] = home
        main(*sys.argv[1:])
