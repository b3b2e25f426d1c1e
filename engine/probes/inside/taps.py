"""One way to read or replace what passes through attention, whoever wrote the model."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from torch import Tensor, nn

from tx_tui.corpora.errors import UserError
from tx_tui.engine.models.attention import Attention, AttentionKind, attention_layers
from tx_tui.engine.probes.adapters.base import ModelAdapter, Seq2Seq
from tx_tui.engine.probes.inside.interception import Interceptor, Place, Tap

Stacks = dict[AttentionKind, list[nn.Module]]


def cannot_open(model: ModelAdapter) -> UserError:
    return UserError(
        f"tx-tui can't open the layers of {type(model.module).__name__}, which are built in "
        "their own way. Try a BERT, a GPT-2, a Llama or a T5."
    )


def stacks(model: ModelAdapter) -> Stacks:
    """The layers of the encoder, of the decoder, or of both."""
    module: Any = model.module
    if not isinstance(model, Seq2Seq):
        return {model.attention_kind: _layers(model, module)}
    if attention_layers(module):
        return {"encoder": list(module.encoder), "decoder": list(module.decoder)}
    encoder, decoder = (_layers(model, m) for m in (module.get_encoder(), module.get_decoder()))
    return {"encoder": encoder, "decoder": decoder}


def _layers(model: ModelAdapter, root: nn.Module) -> list[nn.Module]:
    """Finds a model's layers: the `ModuleList` that has the most weights."""
    lists = [module for module in root.modules() if isinstance(module, nn.ModuleList)]
    layers = max(lists, key=lambda each: sum(w.numel() for w in each.parameters()), default=())
    config = getattr(root, "config", None)
    # ALBERT runs one layer many times. Of a pair of stacks, the config counts only the first.
    counted = None if isinstance(model, Seq2Seq) else getattr(config, "num_hidden_layers", None)
    if not layers or counted not in (None, len(layers)):
        raise cannot_open(model)
    return list(layers)


def first_tensor(output: Any) -> Tensor:
    """Returns a layer's vectors, which many layers put first in a tuple."""
    tensor: Tensor = output if isinstance(output, Tensor) else output[0]
    return tensor


@contextmanager
def tapped(model: ModelAdapter, stages: Collection[str], tap: Tap) -> Iterator[None]:
    """Calls `tap` at these stages of attention. What it returns for `mixed` replaces that value."""
    with ExitStack() as hooks:
        if ours := attention_layers(model.module):
            for place, layer in ours.items():
                for stage in stages:
                    hooks.enter_context(_hook(layer, place, stage, tap))
        else:
            interceptor = Interceptor(stages, tap)
            for kind, layers in stacks(model).items():
                for depth, block in enumerate(layers):
                    enter = partial(interceptor.enter_layer, (kind, depth))
                    hooks.enter_context(block.register_forward_pre_hook(enter))
                    hooks.enter_context(block.register_forward_hook(interceptor.leave_layer))
            hooks.enter_context(interceptor)
        yield


def _hook(layer: Attention, place: Place, stage: str, tap: Tap) -> Any:
    point = layer.hooks.get_submodule(stage)
    return point.register_forward_hook(lambda _point, _inputs, x: tap(place, stage, x))


@contextmanager
def recorded(
    model: ModelAdapter,
    stages: Collection[str],
    wanted: Callable[[Place], bool] = lambda _: True,
) -> Iterator[dict[Place, dict[str, Tensor]]]:
    """The values of the last forward pass in the block: [batch, heads, length, ...] each."""
    values: dict[Place, dict[str, Tensor]] = {}

    def record(place: Place, stage: str, x: Tensor) -> Tensor:
        if wanted(place):
            values.setdefault(place, {})[stage] = x
        return x

    with tapped(model, stages, record):
        yield values
