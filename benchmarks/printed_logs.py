"""Measures the CPU time that reading a large printed log takes, beside another checkout's.

python benchmarks/printed_logs.py [--megabytes 100] [--against FOLDER]

FOLDER is put on PYTHONPATH, so it must hold the other version's `tx_tui`.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

READ = """
import sys, time
from tx_tui.engine.api.experiments import _histories
started = time.process_time()
(history,) = _histories(sys.argv[1])
history.load()
print(time.process_time() - started, sum(map(len, history.series.values())))
"""
SOUNDS = [a + b for a in "bcdfglmnprst" for b in "aeiou"]
chance = random.Random(0)


def _loss(step: int) -> float:
    return 2 + 900 / (step + 100) + chance.random() / 10


def short_lines(step: int) -> str:
    line = f"iter {step}: loss {_loss(step):.4f}, time {chance.uniform(80, 120):.2f}ms\n"
    validation = f"step {step}: train loss {_loss(step):.4f}, val loss {_loss(step):.4f}\n"
    return line + validation * (step % 500 == 0)


def long_lines(step: int) -> str:
    return (
        f"[2024-05-01 10:{step % 60:02}:07] iteration {step:8}/ 9000000 | samples: {8 * step} | "
        f"learning rate: {1 / step:.6E} | lm loss: {_loss(step):.6E} | loss scale: 1024.0 | "
        f"grad norm: {chance.uniform(0, 20):.3f} | tokens/s: {chance.randrange(9000, 11000)} |\n"
    )


def unrounded_numbers(step: int) -> str:
    row = {"loss": round(_loss(step), 4), "grad_norm": chance.uniform(0, 20)}
    return f"{row | {'learning_rate': 1 / step, 'epoch': round(step / 1000, 3)}}\n"


def progress_bars(step: int) -> str:
    epoch, done = divmod(step, 1000)
    bar = f"{done // 10:3}%|{'█' * (done // 100):10}| {done}/1000"
    rate = f"{chance.uniform(8, 12):5.2f}it/s"
    return f"\rEpoch {epoch}: {bar} [00:{done % 60:02}<01:00, {rate}, loss={_loss(step):.3g}]"


def mostly_prose(step: int) -> str:
    samples = [["".join(chance.choices(SOUNDS, k=2)) for _ in range(12)] for _ in range(9)]
    samples[0][5] = str(chance.randrange(2000))
    return "".join(" ".join(words) + "\n" for words in samples) + short_lines(step)


def write(path: Path, lines_of: Callable[[int], str], size: float) -> None:
    with path.open("wb") as file:
        step = 0
        while file.tell() < size:
            step += 1
            file.write(lines_of(step).encode())


def measure(log: Path, source: str | None = None) -> tuple[float, int]:
    """Returns the CPU seconds and the number of points."""
    environment = os.environ | ({"PYTHONPATH": source} if source else {})
    command = [sys.executable, "-c", READ, str(log)]
    seconds, points = subprocess.check_output(command, env=environment, cwd=log.parent).split()
    return float(seconds), int(points)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=100)
    parser.add_argument("--against", metavar="FOLDER", type=os.path.abspath)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "train.log")
        for kind in (short_lines, long_lines, unrounded_numbers, progress_bars, mostly_prose):
            write(log, kind, arguments.megabytes * 1e6)
            seconds, points = measure(log)
            said = f"{kind.__name__.replace('_', ' '):18} {seconds:6.2f} s, {points:,} points"
            if arguments.against:
                other, points = measure(log, arguments.against)
                said += f"; the other {other:.2f} s, {points:,} points; ratio {seconds / other:.2f}"
            print(said, flush=True)


if __name__ == "__main__":
    main()
