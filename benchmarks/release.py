"""Whole commands, as ratios against a checkout of an earlier release. It needs a quiet machine.

python -m benchmarks.release CHECKOUT [--device cuda] [--seeds N] [busy | TASK/PRESET ...]

`busy` is the speed of training alone and beside one busy core. A TASK/PRESET is the time of its
whole `train` command, with the corpus cached, and the score that the time bought.
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROWS = ("busy", "copy/quick", "translate/quick", "cicero/quick")
_SCORES = ("bleu", "top1", "exact", "loss")  # the first that a task has
_BUSY_STEPS, _SETTLING_STEPS = 50, 10
_TRIALS_ALONE = 5  # a few percent are to be told from the machine's noise


class Version:
    """The command line of one checkout, with a home of its own."""

    def __init__(self, checkout: Path, folder: Path, device: str) -> None:
        (folder / "tx_tui").mkdir(parents=True)
        for package in "corpora", "engine", "tui":
            (folder / "tx_tui" / package).symlink_to(checkout.resolve() / package)
        self._folder, self._device, self._runs = folder, device, 0

    def call(self, *arguments: str) -> str:
        places = {"PYTHONPATH": str(self._folder), "TX_TUI_HOME": str(self._folder / "home")}
        command = [sys.executable, "-m", "tx_tui.tui", *arguments]
        done = subprocess.run(command, env=os.environ | places, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr.strip())
        return done.stdout

    def train(self, task: str, *options: str) -> tuple[str, float]:
        """The run's name, and the seconds that it took."""
        self._runs += 1
        name, started = f"run-{self._runs}", time.perf_counter()
        self.call("train", task, "--name", name, "--device", self._device, "--headless", *options)
        return name, time.perf_counter() - started

    def briefly(self, task: str, steps: int, *options: str) -> str:
        brief = "--steps", str(steps), "--set", "validations=1", "--set", "validation_size=8"
        return self.train(task, *brief, *options)[0]

    def speed(self) -> float:
        rows = csv.DictReader(
            self.call("metrics", self.briefly("translate", _BUSY_STEPS)).splitlines()
        )
        return statistics.harmonic_mean(
            float(row["value"])
            for row in rows
            if row["name"] == "train/tokens_per_sec" and int(row["step"]) > _SETTLING_STEPS
        )


def children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


@contextmanager
def busy_core() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def compare_beside_a_busy_core(versions: dict[str, Version]) -> None:
    trials = [[version.speed() for version in versions.values()] for _ in range(_TRIALS_ALONE)]
    alone = dict(zip(versions, map(statistics.median, zip(*trials, strict=True)), strict=True))
    print("  alone, trial by trial:", ", ".join(f"{now / release:.2f}×" for release, now in trials))
    with busy_core():
        beside = {name: version.speed() for name, version in versions.items()}
    for name in versions:
        print(
            f"  {name:<8}alone {alone[name] / alone['release']:.2f}× ({alone[name]:,.0f} tokens/s);"
            f" beside a busy core {beside[name] / alone[name]:.0%} of that"
        )


def compare_commands(versions: dict[str, Version], task: str, preset: str, seeds: int) -> None:
    able = {}
    for name, version in versions.items():
        try:
            version.briefly(task, 1, "--preset", preset)  # fills the cache
            able[name] = version
        except RuntimeError as error:  # the release may lack the task or the preset
            print(f"  {name:<8}{error}")
    for seed in range(seeds):
        first = 0.0
        for name, version in able.items():
            before = children_seconds()
            run, seconds = version.train(task, "--preset", preset, "--seed", str(seed))
            cpu = children_seconds() - before
            scores = json.loads(version.call("eval", run, "--json"))
            score = next(key for key in _SCORES if key in scores)
            first = first or seconds
            print(
                f"  {name:<8}seed {seed}  {seconds / first:.2f}× ({seconds:,.1f} s,"
                f" {cpu:,.1f} of CPU)  val {score} {scores[score]:.4g}",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("rows", nargs="*", default=ROWS)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_intermixed_args()
    checkouts = {"release": arguments.checkout, "now": Path(__file__).resolve().parents[1]}
    with tempfile.TemporaryDirectory() as folder:
        versions = {
            name: Version(checkout, Path(folder, name), arguments.device)
            for name, checkout in checkouts.items()
        }
        for row in arguments.rows:
            print(row, flush=True)
            if row == "busy":
                compare_beside_a_busy_core(versions)
            else:
                task, _, preset = row.partition("/")
                compare_commands(versions, task, preset or "quick", arguments.seeds)


if __name__ == "__main__":
    main()
