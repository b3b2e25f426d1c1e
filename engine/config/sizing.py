"""How large a model is, and how much memory its training takes, before anything is allocated."""

import math
from typing import TYPE_CHECKING

from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.presets import architecture_of, task_info
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.config.specs import PretrainedSpec
from tx_tui.engine.machine.system import has_native_bf16

if TYPE_CHECKING:
    from tx_tui.corpora.summary import Summary

PLAIN_ATTENTION_TOKENS = 512  # on longer rows, a pretrained model's attention is fused
_TRAINED_BYTES = 16  # a weight, its gradient and two moments, in fp32


def training_bytes(config: RunConfig) -> int:
    """The memory that each weight of the model takes in training."""
    if not config.train.lora:
        return _TRAINED_BYTES
    has_bf16 = config.precision == "bf16" or (
        config.precision == "auto" and (config.device != "cpu" or has_native_bf16())
    )
    return 2 if has_bf16 else 4


def check_model_fits(config: RunConfig, memory: int, vocabulary: int = 0) -> int:
    """Refuses a model too large for `memory`. Returns the bytes that are left for activations."""
    model, size = config.model, training_bytes(config)
    architecture = architecture_of(model)
    tables = 1 if model.tie_embeddings else architecture.untied_tables
    weights = architecture.layer_weights(model) + tables * vocabulary * model.width
    if weights * size > memory:
        raise UserError(
            f"A model of {weights:,} weights needs {weights * size / 1e9:,.1f} GB to "
            f"train, and there are {memory / 1e9:,.1f} GB. Lower model.width or model.layers."
        )
    return memory - weights * size


def micro_batches_that_fit(
    config: RunConfig, corpus: "Summary", memory: int, ranks: int = 1
) -> int:
    """How many micro-batches a batch needs. Linux kills a process that takes too much."""
    model, train = config.model, config.train
    left = check_model_fits(config, memory, corpus.vocabulary_size)
    length = task_info(config.task).row_length(config, corpus)
    stacks = architecture_of(model).stacks
    is_pretrained = isinstance(architecture_of(model), PretrainedSpec)
    attended = min(length, PLAIN_ATTENTION_TOKENS) if is_pretrained else length
    # Floats that the backward pass keeps for each token, roughly.
    in_layer = 16 * model.width + 3 * model.feed_forward + 3 * model.heads * attended
    sequence = 4 * length * (stacks * model.layers * in_layer + corpus.vocabulary_size)
    if sequence > left:
        raise UserError(
            f"One sequence of {length} tokens needs about {sequence / 1e9:,.1f} GB, and there are "
            f"{left / 1e9:,.1f} GB. Lower model.context, model.heads or model.layers."
        )
    rows = min(train.batch_size, train.batch_tokens / length or train.batch_size) / ranks
    return math.ceil(rows / max(1, 0.7 * left // sequence))
