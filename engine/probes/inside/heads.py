"""Which heads a model has, and the model without some of them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import get_args
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from tx_tui.corpora.errors import UserError
from tx_tui.engine.models.attention import attention_layers
from tx_tui.engine.probes.adapters.base import ModelAdapter
from tx_tui.engine.probes.inside.interception import Place
from tx_tui.engine.probes.inside.taps import cannot_open, recorded, stacks, tapped
from tx_tui.engine.runs.queries.inside import Head, Kind

_found: WeakKeyDictionary[ModelAdapter, list[Head]] = WeakKeyDictionary()


def all_heads(model: ModelAdapter) -> list[Head]:
    """In the order of the attention maps."""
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
    with recorded(model, ["mixed"]) as values:
        model.sample_pass(model.lexicon.entries.ids[:4].tolist())
    layers = {(kind, at) for kind, stack in stacks(model).items() for at in range(len(stack))}
    if not layers <= values.keys():
        raise cannot_open(model)
    return {place: stages["mixed"].shape[1] for place, stages in values.items()}


def check_heads(heads: Iterable[Head], known: Sequence[Head]) -> None:
    kinds = list(dict.fromkeys(head.kind for head in known))
    for head in heads:
        if head.kind not in kinds:
            raise UserError(f"This model has no {head.kind} heads. Write LAYER.HEAD, as in 1.2.")
        if head not in known:
            last = max(each for each in known if each.kind == head.kind)
            raise UserError(
                f"There is no head {head.name(len(kinds) > 1)}. Choose a layer from 1 to "
                f"{last.layer + 1} and a head from 1 to {last.head + 1}."
            )


@contextmanager
def switched_off(model: ModelAdapter, heads: Collection[Head]) -> Iterator[None]:
    """These heads still look, but what they gather is set to zero. No weight is touched."""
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
