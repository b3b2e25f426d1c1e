"""Attention maps: the weights of a real forward pass, with the tokens as labels."""

from torch import Tensor

from tx_tui.corpora.errors import UserError
from tx_tui.engine.probes.adapters.base import ModelAdapter, finite
from tx_tui.engine.probes.limits import MAX_ATTENDED_TOKENS, check_size
from tx_tui.engine.runs.queries import Attended, AttentionMap

_DECIMALS = 7  # all that fp32 has, at half the length in JSON


def attend(model: ModelAdapter, text: str) -> Attended:
    if not (row := model.row(text)):
        raise UserError("There is nothing to attend to. Type a sentence.")
    check_size(len(row), "tokens", min(model.context, MAX_ATTENDED_TOKENS))
    weights, axes = model.attention(row)
    maps: list[AttentionMap] = []
    for kind, sides in axes.items():
        rows, columns = map(model.lexicon.labels, sides)
        for layer, tensor in enumerate(weights[kind]):
            if tensor is None or tensor.shape[2:] != (len(rows), len(columns)):
                raise UserError("This model's attention is not one weight for each pair of tokens.")
            heads = _rounded(finite(tensor[0])).tolist()
            maps += (
                AttentionMap(kind, layer, head, rows, columns, values)
                for head, values in enumerate(heads)
            )
    return Attended(maps)


def _rounded(weights: Tensor) -> Tensor:
    """A faint weight is not rounded to 0, which is how a mask shows."""
    weights = weights.cpu().double()
    return weights.round(decimals=_DECIMALS).clamp_min(10**-_DECIMALS).where(weights > 0, 0)
