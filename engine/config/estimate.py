"""How long a run will take on the device that will train, told before torch is loaded."""

import time
from functools import cache

from tx_tui.corpora.sources.catalog import CATALOG
from tx_tui.engine.config.presets import architecture_of, task_info
from tx_tui.engine.config.schema import PRETRAINED_PREFIX, RunConfig
from tx_tui.engine.machine import gpus
from tx_tui.engine.machine.system import has_native_bf16

# Fitted to the presets' times on two cores.
_START_SECONDS = 6
_LAYER_SECONDS = 0.004  # Python's share of a step, for each layer and micro-batch
_LAYER_FLOPS = 8e8  # and the share that grows on a slow processor
_ROW_WEIGHTS = 750  # the work outside matrix products costs like this many weights × the width
_BF16_GAIN = 1.5
_VALIDATION = 1.05
_MOST_FLOPS = 6e11  # these models are too small to keep many cores busy
_USUAL_VOCABULARY = {"words": 12_000, "characters": 100}
# Guesses, as no card has been measured: what a step reaches, by the least compute capability.
_GPU_FLOPS = {90: 1.5e14, 80: 4e13, 70: 1.2e13, 0: 4e12}
_GPU_START_SECONDS = 15
_GRAPHED_LAYER_SECONDS, _EAGER_LAYER_SECONDS = 4e-4, 2e-3


def estimate_seconds(config: RunConfig) -> float | None:
    """None where the run's length depends on a corpus that has not been read."""
    model, train = config.model, config.train
    if train.minutes:
        return 60 * train.minutes
    if config.init_from.startswith(PRETRAINED_PREFIX):  # its size is not known yet
        return None
    if train.max_epochs and config.data.source not in CATALOG:
        return None

    outputs = _USUAL_VOCABULARY.get(config.data.tokenizer, config.data.vocab_size)
    architecture = architecture_of(model)
    tokens, scored = task_info(config.task).workload(config)
    layers = architecture.stacks * model.layers
    weights = architecture.layer_weights(model) + model.width * (
        scored * outputs + layers * _ROW_WEIGHTS
    )
    passes = layers * train.accumulate
    if card := gpus.training_card(config.device):
        rate = next(rate for least, rate in _GPU_FLOPS.items() if card.capability >= least)
        launches = passes * (_GRAPHED_LAYER_SECONDS if train.graphs else _EAGER_LAYER_SECONDS)
        return _GPU_START_SECONDS + _VALIDATION * train.steps * (
            6 * tokens * weights / rate + launches
        )
    gain = _BF16_GAIN if config.precision in ("auto", "bf16") and has_native_bf16() else 1
    flops = 6 * tokens * weights + _LAYER_FLOPS * passes
    step = flops / (gain * _flops()) + _LAYER_SECONDS * passes
    return _START_SECONDS + _VALIDATION * train.steps * step


@cache
def _flops() -> float:
    """Of fp32 matrix products, on all the cores that this process may use."""
    import numpy as np

    matrix = np.ones((512, 512), np.float32)
    times = []
    for _ in range(20):
        started = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - started)
    return min(_MOST_FLOPS, 2 * len(matrix) ** 3 / min(times))
