"""What each head is worth: how far the loss rises without it."""

import math
import time
from collections.abc import Callable
from functools import partial

from tx_tui.corpora.errors import UserError
from tx_tui.engine.probes.adapters.base import DIVERGED, Context, ModelAdapter
from tx_tui.engine.probes.inside.heads import all_heads, switched_off
from tx_tui.engine.probes.inside.prediction import prediction
from tx_tui.engine.runs.queries.inside import HeadImportance, RankedHeads, RankHeads

Loss = Callable[[], float]


@ModelAdapter.answers(RankHeads)
def rank_heads(model: ModelAdapter, query: RankHeads, context: Context) -> RankedHeads:
    """Measures the loss without each head.

    Each part also measures the whole model, which may train.
    """
    text = model.typed(query.text)
    deadline = time.perf_counter() + (query.seconds or math.inf)
    heads, loss = all_heads(model), context.loss or _loss_of_own_answer(model, text)
    if not math.isfinite(whole := loss()):
        raise UserError(DIVERGED)
    found = []
    for head in heads[query.start :]:
        with switched_off(model, [head]):
            found.append(HeadImportance(head, loss() - whole))
        if time.perf_counter() > deadline:
            break
    return RankedHeads(whole, context.loss is not None, found, len(heads))


def _loss_of_own_answer(model: ModelAdapter, text: str) -> Loss:
    if not text:
        raise UserError("This model has no validation data. Give a text to rank its heads on.")
    guess = prediction(model, text, 0)
    return partial(guess.loss, next(iter(guess.likeliest(1)[0]), ()))
