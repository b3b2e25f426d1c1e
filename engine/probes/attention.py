"""Attention maps: the weights of a real forward pass, with the tokens as labels."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from torch import Tensor, nn

from tx_tui.corpora.errors import UserError
from tx_tui.engine.models.attention import Attention, CrossAttention
from tx_tui.engine.probes.adapters.base import (
    AttentionKind,
    AttentionWeights,
    MaskedLM,
    ModelAdapter,
    Seq2Seq,
    finite,
)
from tx_tui.engine.probes.limits import MAX_ATTENDED_TOKENS, check_size
from tx_tui.engine.probes.masks import ids_of
from tx_tui.engine.probes.translating import search
from tx_tui.engine.runs.queries import Attended, AttentionMap

_DECIMALS = 7  # all that fp32 has, at half the length in JSON

Axes = Mapping[AttentionKind, tuple[Sequence[int], Sequence[int]]]


def attend(model: MaskedLM | Seq2Seq, text: str) -> Attended:
    if isinstance(model, MaskedLM):
        ids, weights = model.read(_checked(model, ids_of(model.words(text))))
        return _maps(model, weights, {"encoder": (ids, ids)})
    row = _checked(model, model.encode("".join(model.instruction(text))) if text else [])
    ((written, *_),) = search(model, [row], beam=1)
    source, decoder_input, target, weights = model.read(row, written)
    axes: Axes = {
        "encoder": (source, source),
        "decoder": (decoder_input, decoder_input),
        "cross": (target, source),  # a row is named for the token that it is about to write
    }
    return _maps(model, weights, axes)


@contextmanager
def recorded_attention(module: nn.Module) -> Iterator[AttentionWeights]:
    """Collects the weights of our own models' attention layers while they run."""
    weights: AttentionWeights = defaultdict(list)

    def record(kind: AttentionKind, _module: nn.Module, _inputs: object, output: Tensor) -> None:
        weights[kind].append(output)

    with ExitStack() as hooks:
        for name, layer in module.named_modules():
            if isinstance(layer, Attention):
                stack: AttentionKind = "decoder" if name.startswith("decoder") else "encoder"
                kind: AttentionKind = "cross" if isinstance(layer, CrossAttention) else stack
                hooks.enter_context(layer.softmax.register_forward_hook(partial(record, kind)))
        yield weights


def _checked(model: ModelAdapter, row: list[int]) -> list[int]:
    if not row:
        raise UserError("There is nothing to attend to. Type a sentence.")
    check_size(len(row), "tokens", min(model.context, MAX_ATTENDED_TOKENS))
    return row


def _rounded(weights: Tensor) -> Tensor:
    """A faint weight is not rounded to 0, which is how a mask shows."""
    weights = weights.cpu().double()
    return weights.round(decimals=_DECIMALS).clamp_min(10**-_DECIMALS).where(weights > 0, 0)


def _maps(model: ModelAdapter, weights: AttentionWeights, axes: Axes) -> Attended:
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
