"""How large a model is, and how much memory its training takes, before anything is allocated."""

import math
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.schema import ModelConfig, RunConfig

if TYPE_CHECKING:
    from tx_tui.corpora.summary import Summary

_TRAINING_BYTES = 16  # a weight, its gradient and two moments, in fp32
_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")


def layer_weights(model: ModelConfig) -> int:
    """The weights in the layers' matrices: all but embeddings, norms and biases."""
    attention, feed_forward = 4 * model.width**2, model.width * model.feed_forward
    per_layer = {
        "notebook-bert": attention + 2 * feed_forward,
        "modern-bert": attention + 3 * feed_forward,
        "encoder-decoder": 3 * attention + 4 * feed_forward,
    }
    return model.layers * per_layer[model.architecture]


def free_memory() -> int:
    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # in a container, psutil sees the whole host
        free = min(free, int(_CGROUP_LIMIT.read_text()) - psutil.Process().memory_info().rss)
    return free


def check_model_fits(model: ModelConfig, memory: int, vocabulary: int = 0) -> int:
    """The bytes that are left for activations."""
    tables = 1 if model.tie_embeddings else 3 if model.architecture == "encoder-decoder" else 2
    weights = layer_weights(model) + tables * vocabulary * model.width
    if weights * _TRAINING_BYTES > memory:
        raise UserError(
            f"A model of {weights:,} weights needs {weights * _TRAINING_BYTES / 1e9:,.1f} GB to "
            f"train, and there are {memory / 1e9:,.1f} GB. Lower model.width or model.layers."
        )
    return memory - weights * _TRAINING_BYTES


def micro_batches_that_fit(
    config: RunConfig, corpus: "Summary", memory: int, ranks: int = 1
) -> int:
    """How many micro-batches a batch needs. Linux kills a process that takes too much."""
    model, train = config.model, config.train
    left = check_model_fits(model, memory, corpus.vocabulary_size)
    if model.architecture == "encoder-decoder":
        length, stacks = min(corpus.max_length, 2 * corpus.median_length) + 1, 2.5
    else:
        length, stacks = model.context, 1
    # Floats that the backward pass keeps for each token, roughly.
    in_layer = 16 * model.width + 3 * model.feed_forward + 3 * model.heads * length
    sequence = 4 * length * (stacks * model.layers * in_layer + corpus.vocabulary_size)
    if sequence > left:
        raise UserError(
            f"One sequence of {length} tokens needs about {sequence / 1e9:,.1f} GB, and there are "
            f"{left / 1e9:,.1f} GB. Lower model.context, model.heads or model.layers."
        )
    rows = min(train.batch_size, train.batch_tokens / length or train.batch_size) / ranks
    return math.ceil(rows / max(1, 0.7 * left // sequence))
