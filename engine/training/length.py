"""Turns a run's `minutes` or `max_epochs` into a number of steps, once, so a resume is exact."""

import math
import time
from typing import NamedTuple

from msgspec.structs import replace

from tx_tui.corpora.spec import Progress
from tx_tui.engine.config.schema import MAX_STEPS, TrainConfig
from tx_tui.engine.tasks.task import AnyTask
from tx_tui.engine.training.device import Hardware
from tx_tui.engine.training.trainer import Trainer

_VALIDATION_SHARE = 0.08
_FEWEST_STEPS = 40
_BURST_SECONDS = 0.05


class Speed(NamedTuple):
    step_seconds: float
    capture_seconds: float
    """The time spent capturing CUDA graphs, which the run itself must do again."""


def settle_length(
    task: AnyTask, hardware: Hardware, micro_batches: int, ranks: int, progress: Progress
) -> TrainConfig:
    train = replace(task.config.train, minutes=0, max_epochs=0)
    if not task.config.train.minutes:
        most = math.ceil(task.config.train.max_epochs * task.steps_per_epoch)
        return replace(train, steps=min(train.steps, max(most, _FEWEST_STEPS)))

    budget, started = 60 * task.config.train.minutes, time.perf_counter()
    trainer = Trainer(task, hardware)
    if ranks > 1:  # they replay no graphs, and each takes one part of the batch
        trainer.graphs.turn_off()
    trainer.micro_batches = micro_batches * ranks
    speed = _measure_speed(trainer, budget, progress)

    before = time.perf_counter()
    with trainer.reading(), hardware.autocast():
        task.evaluate(trainer.model, "val", train.validation_size, 1, progress)
    validation = time.perf_counter() - before
    count = max(1, min(train.validations, int(_VALIDATION_SHARE * budget / validation) - 1))
    left = budget - (time.perf_counter() - started) - (count + 1) * validation
    left = max(left - speed.capture_seconds, budget / 4)
    steps = min(MAX_STEPS, max(1, int(left * ranks / speed.step_seconds)))
    return replace(train, steps=steps, validations=count)


def _measure_speed(trainer: Trainer, budget: float, progress: Progress) -> Speed:
    """Times steps, leaving out captures and the first step, which starts CUDA or the compiler.

    Short steps are timed in bursts, since a run doesn't wait for the card after each one either.
    """
    lr, graphs = trainer.task.config.train.lr / 100, trainer.graphs
    step, burst, capturing = 0, 1, 0.0
    counts: list[int] = []
    times: list[float] = []
    while len(times) < 3 or (sum(times) < min(3, budget / 20) and capturing < budget / 5):
        progress("Measuring the speed", 0, 0)
        first, captured, before = step, graphs.count, time.perf_counter()
        while step < first + burst and graphs.count == captured:
            step += 1
            loss = trainer.step(step, lr).loss
        loss.item()
        seconds = time.perf_counter() - before
        if first and graphs.count != captured:
            capturing, burst = capturing + seconds, max(1, burst // 2)
        elif first:
            counts.append(burst)
            times.append(seconds)
            burst *= 2 if seconds < _BURST_SECONDS else 1
    later = slice(len(times) // 2, None)  # the first steps are slow, as kernels are chosen
    return Speed(sum(times[later]) / sum(counts[later]), capturing)
