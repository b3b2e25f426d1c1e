"""What changes with the step: the learning rate, the masking rate, and when to validate."""

import math

from tx_tui.engine.config.schema import TrainConfig


def _planned_ends(train: TrainConfig) -> list[int]:
    return [*(extension.planned for extension in train.extensions), train.steps]


def learning_rate(train: TrainConfig, step: int) -> float:
    """The rate of step 1, 2, … `train.steps`."""
    peak = train.lr * train.lr_scale
    ends = _planned_ends(train)
    if train.schedule == "linear":
        start, end = 0, ends[0]
        for extension, new_end in zip(train.extensions, ends[1:], strict=True):
            if step > extension.start:
                # A schedule of its own, from the rate that was left, or at least half the peak.
                peak *= max(0.5, (end - extension.start) / (end - start))
                start, end = extension.start, new_end
        length, position = end - start, step - start
        warmup = max(1, round(train.warmup * length))
        return peak * min(position / warmup, (length + 1 - position) / (length + 1 - warmup))

    warmup = max(1, round(train.warmup * ends[0]))
    if train.schedule == "noam":
        return peak * min(step / warmup, float((warmup / step) ** 0.5))
    if train.schedule == "cosine" and step > warmup:
        # Down to a tenth, where a run that is extended stays.
        done = min(1, (step - warmup) / max(1, ends[0] - warmup))
        return peak * (0.1 + 0.45 * (1 + math.cos(math.pi * done)))
    return peak * min(step / warmup, 1)


def mask_rate(train: TrainConfig, step: int) -> float:
    """Returns a step's masking rate.

    It falls: many masks teach more at first, more context later.
    """
    ends = _planned_ends(train)
    starts = [0, *(extension.start for extension in train.extensions)]
    excess = train.mask_start - train.mask_rate if train.mask_start else 0.0
    for start, stop, end in zip(starts, [*starts[1:], step], ends, strict=True):
        if step > start:  # each plan takes what is left of the excess to nothing at its end
            excess *= max(0, end - min(step, stop)) / (end - start) if end > start else 0
    return train.mask_rate + excess


def validations_after(train: TrainConfig, step: int) -> int:
    """Counts the validations after `step`. They are spread evenly, and a short run has fewer."""
    count = max(1, min(train.validations, train.steps // 20))
    return count - step * count // train.steps


def is_validation_step(train: TrainConfig, step: int) -> bool:
    """Whether the run validates at `step`. It always does at the first and the last."""
    return step == 0 or validations_after(train, step) < validations_after(train, step - 1)
