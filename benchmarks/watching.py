"""What `watch` adds to a step of 10 ms: `python -m benchmarks.watching [ROUNDS]`.

Twin models take turns at steps of 5 ms, and one of them is watched. So `log` is called every 10 ms,
with caches as cold as in a real loop, and a machine whose speed drifts slows both twins alike.
The mean difference counts all: each step's calls, the rare writes and samples, and our thread.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from tx_tui.engine import watch

STEP_SECONDS = 0.010
ROUNDS, STEPS = 12, 500


class Twin:
    def __init__(self, rows: int) -> None:
        torch.manual_seed(0)
        layer = nn.TransformerEncoderLayer(64, 2, 128, dropout=0, batch_first=True)
        self.model = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), fused=True)
        self.inputs, self.values = torch.randn(1, rows, 64), {}

    def step(self, step: int, log: Callable[..., None] | None = None) -> tuple[float, float, float]:
        """Seconds by the clock, of CPU, and of CPU in the update and `log` alone.

        It begins at the update, so that what we push out of the caches is missed by this twin.
        """
        started, cpu = time.perf_counter(), time.thread_time()
        self.optimizer.step()
        if log:
            log(step, self.values)
        updated = time.thread_time()
        self.optimizer.zero_grad()
        loss = (self.model(self.inputs) - self.inputs).square().mean()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.values = {"train/loss": loss, "train/grad_norm": norm}
        return time.perf_counter() - started, time.thread_time() - cpu, updated - cpu


def plain_seconds(twin: Twin) -> float:
    return statistics.median(twin.step(step)[1] for step in range(20))


def one_round(watched: Twin, plain: Twin) -> np.ndarray:
    """(steps, 3): by how much the watched twin's times exceed the other's."""
    with watch("overhead", model=watched.model, optimizer=watched.optimizer) as run:
        in_threads = time.process_time() - time.thread_time()
        times = [(watched.step(step, run.log), plain.step(step)) for step in range(1, STEPS + 1)]
        in_threads = time.process_time() - time.thread_time() - in_threads
    added = np.array([np.subtract(*pair) for pair in times])
    added[:, 1:] += in_threads / STEPS
    return added


def import_seconds() -> float:
    """The median over fresh processes, without the interpreter's own start."""
    script = (
        "import time; started = time.perf_counter(); from tx_tui.engine import watch; "
        "print(time.perf_counter() - started)"
    )
    command = [sys.executable, "-c", script]
    return statistics.median(float(subprocess.check_output(command)) for _ in range(7))


def main(rounds: int = ROUNDS) -> None:
    print(f"{'importing watch':22} {import_seconds():.3f} s")
    torch.set_num_threads(1)
    rows = next(n for n in range(2, 4096, 2) if 2 * plain_seconds(Twin(n)) >= STEP_SECONDS)
    twins = [Twin(rows), Twin(rows)]
    print(f"{'both twins':22} {1000 * sum(map(plain_seconds, twins)):.1f} ms a step")
    # They swap roles, as one may lie better in memory.
    added = np.concatenate([one_round(twins[n % 2], twins[1 - n % 2]) for n in range(rounds)])
    names = ("added, by the clock", "added, in CPU time", "  around the update")
    for name, seconds in zip(names, added.T, strict=True):
        mean, error = seconds.mean(), seconds.std() / len(seconds) ** 0.5
        print(f"{name:22} {1e6 * mean:.0f} ± {1e6 * error:.0f} µs, {mean / STEP_SECONDS:.2%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["TX_TUI_HOME"] = home
        main(*map(int, sys.argv[1:]))
