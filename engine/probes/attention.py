"""Attention maps: the weights of a real forward pass, with the tokens as labels."""

from torch import Tensor

from tx_tui.corpora.errors import UserError
from tx_tui.engine.probes.adapters.base import Context, ModelAdapter
from tx_tui.engine.probes.inside.heads import weights_by_layer
from tx_tui.engine.probes.limits import MAX_ATTENDED_TOKENS, check_size
from tx_tui.engine.runs.queries import Attend, Attended, AttentionMap

_DECIMALS = 7  # all that fp32 has, at half the length in JSON


@ModelAdapter.answers(Attend)
def attend(model: ModelAdapter, query: Attend, _: Context) -> Attended:
    if not (row := model.row(model.typed(query.text))):
        raise UserError("There is nothing to attend to. Type a sentence.")
    check_size(len(row), "tokens", min(model.context, MAX_ATTENDED_TOKENS))
    weights, axes = model.attention(row)
    labels = {kind: list(map(model.lexicon.labels, sides)) for kind, sides in axes.items()}
    maps = [
        AttentionMap(kind, layer, head, labels[kind][0], labels[kind][1], values)
        for (kind, layer), heads in weights_by_layer(model, weights, axes)
        for head, values in enumerate(_rounded(heads).tolist())
    ]
    return Attended(maps)


def _rounded(weights: Tensor) -> Tensor:
    """Rounds attention weights, but never a faint one to 0, which is how a mask shows."""
    weights = weights.cpu().double()
    return weights.round(decimals=_DECIMALS).clamp_min(10**-_DECIMALS).where(weights > 0, 0)
