"""What each head is worth: how far the loss rises without it."""

import math
import time
from collections.abc import Callable
from functools import partial

from tx_tui.corpora.errors import UserError
from tx_tui.engine.probes.adapters.base import DIVERGED, ModelAdapter
from tx_tui.engine.probes.inside.heads import all_heads, switched_off
from tx_tui.engine.probes.inside.prediction import prediction
from tx_tui.engine.runs.queries.inside import HeadImportance, RankedHeads

Loss = Callable[[], float]


def rank_heads(
    model: ModelAdapter, validation_loss: Loss | None, text: str, start: int, seconds: float
) -> RankedHeads:
    """Each part measures the whole model again, as the weights may have moved since the last."""
    deadline = time.perf_counter() + (seconds or math.inf)
    heads, loss = all_heads(model), validation_loss or _loss_of_own_answer(model, text)
    if not math.isfinite(whole := loss()):
        raise UserError(DIVERGED)
    found = []
    for head in heads[start:]:
        with switched_off(model, [head]):
            found.append(HeadImportance(head, loss() - whole))
        if time.perf_counter() > deadline:
            break
    return RankedHeads(whole, validation_loss is not None, found, len(heads))


def _loss_of_own_answer(model: ModelAdapter, text: str) -> Loss:
    if not text:
        raise UserError("This model has no validation data. Give a text to rank its heads on.")
    guess = prediction(model, text)
    return partial(guess.loss, next(iter(guess.likeliest(1)[0]), ()))
