"""Which heads a model has, and the model without some of them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import get_args
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from tx_tui.corpora.errors import UserError
from tx_tui.engine.models.attention import attention_layers
from tx_tui.engine.probes.adapters.base import AttentionWeights, Axes, Context, ModelAdapter, finite
from tx_tui.engine.probes.inside.interception import Place
from tx_tui.engine.probes.inside.taps import cannot_open, recorded, stacks, tapped
from tx_tui.engine.runs.queries import Answer, Without
from tx_tui.engine.runs.queries.inside import Head, Kind

_found: WeakKeyDictionary[ModelAdapter, list[Head]] = WeakKeyDictionary()


def all_heads(model: ModelAdapter) -> list[Head]:
    """Lists a model's heads, in the order of the attention maps."""
    if model not in _found:
        counts = _head_counts(model)
        _found[model] = [
            Head(*place, head)
            for place in sorted(counts, key=lambda place: (get_args(Kind).index(place[0]), place))
            for head in range(counts[place])
        ]
    return _found[model]


def _head_counts(model: ModelAdapter) -> dict[Place, int]:
    if ours := attention_layers(model.module):
        return {place: layer.heads for place, layer in ours.items()}
    row = model.lexicon.entries.ids[:4].tolist()
    with recorded(model, ["mixed"]) as values:
        model.sample_pass(row)
    layers = {(kind, at) for kind, stack in stacks(model).items() for at in range(len(stack))}
    if not layers <= values.keys():
        # A hybrid model attends in only some layers, but all of those must have been seen.
        maps = [layer for each in model.attention(row)[0].values() for layer in each]
        if not values or len(values) != sum(layer is not None for layer in maps):
            raise cannot_open(model)
    return {place: stages["mixed"].shape[1] for place, stages in values.items()}


def weights_by_layer(
    model: ModelAdapter, weights: AttentionWeights, axes: Axes
) -> Iterator[tuple[Place, Tensor]]:
    """Yields each layer that attends, at its own depth, with its [heads, rows, columns]."""
    for kind, sides in axes.items():
        layers = {at: layer for at, layer in enumerate(weights[kind]) if layer is not None}
        # A hybrid model leaves out the layers that have no attention.
        with suppress(UserError):
            if kind != "cross" and len(weights[kind]) < len(stacks(model)[kind]):
                depths = sorted({head.layer for head in all_heads(model) if head.kind == kind})
                if len(depths) == len(layers):
                    layers = dict(zip(depths, layers.values(), strict=True))
        for depth, layer in layers.items():
            if layer.shape[2:] != tuple(map(len, sides)):
                raise UserError("This model's attention is not one weight for each pair of tokens.")
            yield (kind, depth), finite(layer[0])


def check_heads(heads: Iterable[Head], known: Sequence[Head]) -> None:
    kinds = list(dict.fromkeys(head.kind for head in known))
    for head in heads:
        if head.kind not in kinds:
            raise UserError(f"This model has no {head.kind} heads. Write LAYER.HEAD, as in 1.2.")
        if head not in known:
            last = max(each for each in known if each.kind == head.kind)
            layers = sorted({each.layer + 1 for each in known if each.kind == head.kind})
            choice = f"a layer from 1 to {last.layer + 1}"
            if len(layers) <= last.layer:
                choice = f"one of the layers {', '.join(map(str, layers))}, which attend,"
            raise UserError(
                f"There is no head {head.name(len(kinds) > 1)}. Choose {choice} "
                f"and a head from 1 to {last.head + 1}."
            )


@contextmanager
def switched_off(model: ModelAdapter, heads: Collection[Head]) -> Iterator[None]:
    """Sets the output of these heads to zero for a block. No weight is touched."""
    if not heads:
        yield
        return
    check_heads(heads, all_heads(model))
    silent: dict[Place, list[int]] = {}
    for head in heads:
        silent.setdefault((head.kind, head.layer), []).append(head.head)

    def silence(place: Place, _stage: str, mixed: Tensor) -> Tensor:
        if place not in silent:
            return mixed
        return mixed.index_fill(1, torch.tensor(silent[place], device=mixed.device), 0)

    with tapped(model, ["mixed"], silence):
        yield


@ModelAdapter.answers(Without)
def answer_without(model: ModelAdapter, query: Without, context: Context) -> Answer:
    with switched_off(model, query.heads):
        return model.answer(query.query, context)
