"""The start screen's time for each lesson, beside one projected from a few seconds of real steps.

python -m benchmarks.estimates [--preset quick] [--seconds 6] [LESSON ...]

Run it on a quiet machine. It fails if an estimate is off by more than a third.
"""

import argparse
import subprocess
import sys
import time

from msgspec.structs import replace

from tx_tui.corpora.prepare import prepare
from tx_tui.corpora.spec import no_progress
from tx_tui.engine.config.estimate import core_flops, estimate_seconds
from tx_tui.engine.config.fine_tuning import default_config
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.tasks.task import make_task
from tx_tui.engine.training.device import Hardware, choose_hardware
from tx_tui.engine.training.length import settle_length
from tx_tui.engine.training.trainer import Trainer
from tx_tui.tui.widgets.start.lessons import LESSONS

_GOLDEN = 0.618034  # its multiples spread evenly over a run, whose steps change in cost


def start_seconds() -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import tx_tui.engine.training.start"], check=True)
    return time.perf_counter() - started


def projected(config: RunConfig, hardware: Hardware, seconds: float) -> tuple[float, float]:
    """Returns the seconds of all the steps, and of all the validations."""
    corpus = prepare(config.data, task_info(config.task).kind)
    train = config.train
    if train.max_epochs:
        train = settle_length(make_task(config, corpus), hardware, 1, 1, no_progress)
    trainer = Trainer(task := make_task(replace(config, train=train), corpus), hardware)
    for duration in seconds / 3, seconds:  # the first warms up
        started, count = time.perf_counter(), 0
        while time.perf_counter() - started < duration:
            count += 1
            trainer.step(1 + int(count * _GOLDEN % 1 * train.steps), train.lr / 3).loss.item()
    step = (time.perf_counter() - started) / count
    started = time.perf_counter()
    with trainer.reading(), hardware.autocast():
        task.evaluate(trainer.model, "val", train.validation_size, 1, no_progress)
    return train.steps * step, train.validations * (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lessons", nargs="*", help="their titles; all if none is given")
    parser.add_argument("--preset", default="quick")
    parser.add_argument("--seconds", type=float, default=6, help="of steps, for each lesson")
    arguments = parser.parse_args()
    probe, start, ratios = core_flops(), start_seconds(), []
    with choose_hardware("auto", "auto").activated() as hardware:
        print(f"{hardware.description}; probe {probe / 1e9:.0f} GFLOP/s; start {start:.1f} s")
        print(f"{'seconds':<14}{'steps':>8}{'val':>8}{'in all':>8}{'estimate':>10}{'ratio':>7}")
        for lesson in LESSONS:
            config = default_config(lesson.task, arguments.preset, lesson.source)
            is_wanted = not arguments.lessons or lesson.title in arguments.lessons
            estimate = estimate_seconds(config) if is_wanted else None
            if estimate and config.init_from:
                print(f"{lesson.title:<38}{estimate:>10.0f}  benchmarks/chat.py has its time")
            elif estimate:
                steps, validations = projected(config, hardware, arguments.seconds)
                total = start + steps + validations
                ratios.append(estimate / total)
                times = f"{steps:>8.0f}{validations:>8.0f}{total:>8.0f}{estimate:>10.0f}"
                print(f"{lesson.title:<14}{times}{ratios[-1]:>7.2f}", flush=True)
    sys.exit(not ratios or any(abs(ratio - 1) > 1 / 3 for ratio in ratios))


if __name__ == "__main__":
    main()
