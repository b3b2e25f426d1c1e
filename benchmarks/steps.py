"""A training step: ours, a plain reference, stock `transformers`, and the machine's limit.

python -m benchmarks.steps [--device cuda] [--seconds 10] [TASK/PRESET ...]

A ratio is to the case's first row: plain for `textbook`, and stock for the other presets.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import contenders
from benchmarks.contenders import Case
from tx_tui.engine.tasks.task import AnyTask
from tx_tui.engine.training.device import Hardware, choose_hardware

CASES = ("cicero/textbook", "translate/textbook", "cicero/quick", "translate/quick", "copy/quick")
Contender = Callable[[AnyTask, Hardware], Iterator[int]]


class Result(NamedTuple):
    tokens_per_second: float
    peak_bytes: int


def clock(hardware: Hardware) -> float:
    if hardware.device.type == "cuda":
        torch.cuda.synchronize(hardware.device)
    return time.perf_counter()


def rate(work: Iterator[int], hardware: Hardware, seconds: float) -> float:
    """Of what `work` yields, after warming up, which on a card includes the captures."""
    for duration in seconds if hardware.device.type == "cuda" else seconds / 3, seconds:
        started, done = clock(hardware), 0
        while time.perf_counter() - started < duration:
            done += next(work)
    return done / (clock(hardware) - started)


def measure(contender: Contender, case: Case, hardware: Hardware, seconds: float) -> Result:
    speed = rate(contender(case.load(), hardware), hardware, seconds)
    if hardware.device.type == "cuda":
        return Result(speed, torch.cuda.max_memory_allocated(hardware.device))
    unit = 1 if sys.platform == "darwin" else 1024
    return Result(speed, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit)


def flops_per_token(case: Case, hardware: Hardware) -> float:
    """In the matrix products of our step, the optimiser's included."""
    steps = contenders.eager(case.load(), hardware)  # a replay can't be counted
    with FlopCounterMode(display=False) as counter:
        tokens = next(steps) + next(steps)
    return counter.get_total_flops() / tokens


def product_rate(hardware: Hardware) -> float:
    hardware.activate()
    size = 8192 if hardware.device.type == "cuda" else 2048
    matrix = torch.randn(size, size, device=hardware.device).to(hardware.dtype)

    def products() -> Iterator[int]:
        while True:
            (matrix @ matrix)[0, 0].item()
            yield 2 * size**3

    return rate(products(), hardware, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=10, help="for each row")
    arguments = parser.parse_args()
    native, fp32 = (choose_hardware(arguments.device, wish) for wish in ("auto", "fp32"))

    # A process for each measurement, so that its peak memory is its own.
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        limits = {each: pool.submit(product_rate, each).result() for each in {native, fp32}}
        print(f"torch {torch.__version__}, {native.name}, {native.description}")
        for hardware, limit in limits.items():
            print(f"Large matrix products in {hardware.precision}: {limit / 1e9:,.0f} GFLOP/s")
        for name in arguments.cases:
            case = Case(*name.split("/"))
            flops = pool.submit(flops_per_token, case, native).result()
            rows = [(contenders.stock, native), (contenders.ours, native)]
            if native.device.type == "cuda":
                rows.insert(1, (contenders.eager, native))
            if case.preset == "textbook":
                rows = [(contenders.plain, fp32), *rows, (contenders.ours, fp32)]
            print(f"\n{name:<20}{'ratio':>7}{'tokens/s':>11}{'utilisation':>13}{'peak MB':>9}")
            first = 0.0
            for contender, hardware in dict.fromkeys(rows):
                job = pool.submit(measure, contender, case, hardware, arguments.seconds)
                speed, peak = job.result()
                first = first or speed
                print(
                    f"  {contender.__name__:<6}{hardware.precision:<12}{speed / first:>6.1f}×"
                    f"{speed:>11,.0f}{speed * flops / limits[hardware]:>13.0%}{peak / 1e6:>9,.0f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
