"""How long a run will take on the device that will train, told before torch is loaded."""

import os
import time
from functools import cache

from tx_tui.corpora.sources.catalog import CATALOG
from tx_tui.engine.config.fine_tuning import default_config
from tx_tui.engine.config.presets import architecture_of, task_info
from tx_tui.engine.config.schema import PRETRAINED_PREFIX, RunConfig
from tx_tui.engine.machine import gpus
from tx_tui.engine.machine.system import has_native_bf16, usable_cores

# Fitted to the times in docs/figures.md. benchmarks/estimates.py checks them on any machine.
_START_SECONDS = 4
_LAYER_SECONDS = 0.003  # Python's share of a step, for each layer and micro-batch
_ROW_WEIGHTS = 750  # the work outside matrix products costs like this many weights × the width
_CORES_EXPONENT = 0.77  # two cores are 1.7 times as fast as one
# A step is not all arithmetic: a core whose products are half as fast takes 1.6 times as long.
_FITTED_FLOPS, _PROBE_EXPONENT = 70e9, 0.65
_BF16_GAIN = 2.1  # of the matrix products alone
_VALIDATION = 1.05
_MOST_FLOPS = 6e11  # these models are too small to keep many cores busy
_USUAL_VOCABULARY = {"words": 12_000, "characters": 100}
# Guesses, as no card has been measured: what a step reaches, by the least compute capability.
_GPU_FLOPS = {90: 1.5e14, 80: 4e13, 70: 1.2e13, 0: 4e12}
_GPU_START_SECONDS = 15
_GRAPHED_LAYER_SECONDS, _EAGER_LAYER_SECONDS = 4e-4, 2e-3


def estimate_seconds(config: RunConfig) -> float | None:
    """Estimates a run's time. Returns None if its length depends on a corpus not yet read."""
    model, train = config.model, config.train
    if train.minutes:
        return 60 * train.minutes
    if config.init_from.startswith(PRETRAINED_PREFIX):
        return _fine_tuning_seconds(config)
    if train.max_epochs and config.data.source not in CATALOG:
        return None

    outputs = _USUAL_VOCABULARY.get(config.data.tokenizer, config.data.vocab_size)
    architecture = architecture_of(model)
    tokens, scored = task_info(config.task).workload(config)
    layers = architecture.stacks * model.layers
    products = 6 * tokens * (architecture.layer_weights(model) + model.width * scored * outputs)
    attended = 2 * min(model.context, tokens / train.batch_size)  # keys and values, for a token
    other_work = 6 * tokens * model.width * layers * (_ROW_WEIGHTS + attended)
    return _seconds(config, products, other_work, layers * train.accumulate)


def _fine_tuning_seconds(config: RunConfig) -> float | None:
    """Estimates a fine-tuning run's time, which is known only for a lesson's own model and data."""
    origin, lesson = task_info(config.task).origin, default_config(config.task, config.preset)
    if not origin or (config.init_from, config.data.source) != (
        lesson.init_from,
        lesson.data.source,
    ):
        return None
    return _seconds(config, origin.row_flops * config.train.batch_size, 0, 0)


def _seconds(config: RunConfig, products: float, other_work: float, passes: float) -> float:
    """Estimates a run's time from a step's operations and its `passes` through a layer."""
    train = config.train
    if card := gpus.training_card(config.device):
        rate = next(rate for least, rate in _GPU_FLOPS.items() if card.capability >= least)
        launches = passes * (_GRAPHED_LAYER_SECONDS if train.graphs else _EAGER_LAYER_SECONDS)
        step = (products + other_work) / rate + launches
        return _GPU_START_SECONDS + _VALIDATION * train.steps * step
    gain = _BF16_GAIN if config.precision in ("auto", "bf16") and has_native_bf16() else 1
    core = _FITTED_FLOPS * (core_flops() / _FITTED_FLOPS) ** _PROBE_EXPONENT
    rate = min(_MOST_FLOPS, core * _threads() ** _CORES_EXPONENT)
    step = (products / gain + other_work) / rate + _LAYER_SECONDS * passes
    return _START_SECONDS + _VALIDATION * train.steps * step


def _threads() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(usable_cores(), int(asked)) if asked.isdecimal() and int(asked) else usable_cores()


@cache
def core_flops() -> float:
    """Measures fp32 matrix products on one core.

    BLAS keeps matrices this small on the calling thread, whose own clock stands still while it
    waits. It takes the median, as a server's neighbours slow a run just as they slow the probe.
    """
    import numpy as np

    count, size = 32, 64
    matrices = np.ones((count, size, size), np.float32)
    products, times = np.empty_like(matrices), []
    for _ in range(200):
        started = time.thread_time()
        np.matmul(matrices, matrices, out=products)
        times.append(time.thread_time() - started)
    # A coarse clock gives most products no time at all, and then only their mean is right.
    return 2 * count * size**3 / float(np.median(times) or np.mean(times))
