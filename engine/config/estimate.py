"""How long a run will take on this machine's processor, told before torch is loaded."""

import time
from functools import cache

from tx_tui.corpora.sources.catalog import CATALOG
from tx_tui.engine.config.presets import architecture_of, task_info
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.config.system import has_native_bf16

# Fitted to the presets' times in docs/figures.md.
_START_SECONDS = 6
_LAYER_SECONDS = 0.004  # Python's share of a step, for each layer and part
_LAYER_FLOPS = 8e8  # and the share that grows on a slow processor
_ROW_WEIGHTS = 750  # the work outside matrix products costs like this many weights × the width
_BF16_GAIN = 1.5
_VALIDATION = 1.05
_MOST_FLOPS = 6e11  # these models are too small to keep many cores busy
_USUAL_VOCABULARY = {"words": 12_000, "characters": 100}


def estimate_seconds(config: RunConfig) -> float | None:
    """None where the run's length depends on a corpus that has not been read."""
    model, train = config.model, config.train
    if train.minutes:
        return 60 * train.minutes
    if train.max_epochs and config.data.source not in CATALOG:
        return None

    outputs = _USUAL_VOCABULARY.get(config.data.tokenizer, config.data.vocab_size)
    architecture = architecture_of(model)
    tokens, scored = task_info(config.task).workload(config)
    layers = architecture.stacks * model.layers
    weights = architecture.layer_weights(model) + model.width * (
        scored * outputs + layers * _ROW_WEIGHTS
    )
    gain = _BF16_GAIN if config.precision in ("auto", "bf16") and has_native_bf16() else 1
    passes = layers * train.accumulate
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
