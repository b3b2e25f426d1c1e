"""One sentence on its way through one head: the tensors of a real forward pass, in order."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from tx_tui.corpora.errors import UserError
from tx_tui.engine.models.attention import HookPoints
from tx_tui.engine.models.hooks import recording
from tx_tui.engine.probes.adapters.base import Context, ModelAdapter, finite
from tx_tui.engine.probes.inside.heads import all_heads, check_heads
from tx_tui.engine.probes.inside.interception import HIDDEN
from tx_tui.engine.probes.inside.taps import cannot_open, first_tensor, recorded, stacks
from tx_tui.engine.probes.limits import MAX_ATTENDED_TOKENS, check_size
from tx_tui.engine.runs.queries.inside import Head, Stage, Stages, StepThrough

_STAGES = [name for name, _ in HookPoints().named_children()]
_POSITION_TABLES = {
    "positions",
    "position_vectors",
    "position_embeddings",
    "embed_positions",
    "wpe",
}
_DECIMALS = 6


class _Step(NamedTuple):
    name: str
    does: str
    tensor: Tensor | None
    rows: Sequence[str] = ()
    columns: Sequence[str] = ()


class _Embeddings:
    """What was looked up on the way to a stack's first layer, and what that layer was given."""

    def __init__(self, root: nn.Module, first_layer: nn.Module, hooks: ExitStack) -> None:
        self.seen: dict[str, Tensor] = {}
        self._looked_up: dict[str, Tensor] = {}
        for name, module in root.named_modules():
            if name.rpartition(".")[2] in _POSITION_TABLES:
                hooks.enter_context(module.register_forward_hook(partial(self._note, "positions")))
            elif isinstance(module, nn.Embedding) and not ("type" in name or "relative" in name):
                hooks.enter_context(module.register_forward_hook(partial(self._note, "tokens")))
        hooks.enter_context(first_layer.register_forward_pre_hook(self._enter, with_kwargs=True))

    def _note(self, what: str, _module: nn.Module, _inputs: object, output: Tensor) -> None:
        self._looked_up[what] = output.clone()  # some add to it in place

    def _enter(self, _layer: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.seen = self._looked_up | {"input": args[0] if args else kwargs["hidden_states"]}


@ModelAdapter.answers(StepThrough)
def step_through(model: ModelAdapter, query: StepThrough, _context: Context) -> Stages:
    if not (row := model.row(model.typed(query.text))):
        raise UserError("There is nothing to step through. Type a sentence.")
    check_size(len(row), "tokens", min(model.context, MAX_ATTENDED_TOKENS))
    heads = all_heads(model)
    head = query.head or heads[0]
    check_heads([head], heads)
    place, side = (head.kind, head.layer), "decoder" if head.kind == "cross" else head.kind
    layers = stacks(model)[side]
    with ExitStack() as hooks:
        embeddings = _Embeddings(model.module, layers[0], hooks)
        values = hooks.enter_context(recorded(model, _STAGES, place.__eq__))
        outputs = hooks.enter_context(recording({place: layers[head.layer]}))
        _, axes = model.attention(row)
    ids, attended = axes[side][0], axes[head.kind][1]
    tensors = {stage: tensor[0, head.head] for stage, tensor in values.get(place, {}).items()}
    if len(tensors) < len(_STAGES) or tensors["weights"].shape != (len(ids), len(attended)):
        raise cannot_open(model)

    tokens, others = map(model.lexicon.labels, (ids, attended))
    turns = any("Rotary" in type(module).__name__ for module in model.module.modules())
    steps = [
        _Step("Tokens", _TOKENS[side], torch.tensor(ids), tokens, ["id"]),
        *_before_layers(embeddings.seen, tokens, turns),
        *_attention(tensors, tokens, others, turns and head.kind != "cross", head),
        _Step(
            "Layer output",
            "All heads' results are joined and added to the layer's input; "
            "then a feed-forward network adds to each token alone.",
            first_tensor(outputs[place])[0],
            tokens,
        ),
    ]
    return Stages(head, [_stage(step, query.columns) for step in steps], heads)


_TOKENS = {
    "encoder": "The text is cut into tokens, and each is replaced by its number in the vocabulary.",
    "decoder": "The text so far is cut into tokens, each replaced by its number in the vocabulary.",
}


def _before_layers(seen: dict[str, Tensor], tokens: list[str], turns: bool) -> Iterator[_Step]:
    x = seen["input"][0]
    vectors, positions = (
        found.reshape(len(x), -1) if (found := seen.get(what)) is not None else None
        for what in ("tokens", "positions")
    )
    yield _Step("Token vectors", "Each id picks its row of a learned table.", vectors, tokens)
    if positions is not None:
        does = "Each place has a vector too: without it, attention could not tell the order."
    elif turns:
        does = "None here: rotary positions turn the queries and keys by their place instead."
    else:
        does = "None here: a bias for the distance between two tokens joins the scores instead."
    yield _Step("Position vectors", does, positions, tokens)

    does, plain = "The token vectors", vectors
    if positions is not None:
        does += " plus the position vectors"
        plain = vectors + positions if vectors is not None and vectors.shape == x.shape else None
    if plain is None or plain.shape != x.shape or not torch.allclose(plain, x, atol=1e-5):
        does += ", brought to scale,"
    yield _Step("Input", does + " are what the first layer reads.", x, tokens)


def _attention(
    tensors: dict[str, Tensor], tokens: list[str], others: list[str], turns: bool, head: Head
) -> Iterator[_Step]:
    queries, keys, values, scores, masked, weights, mixed = (tensors[name] for name in _STAGES)
    own = f"layer {head.layer + 1}'s input"
    source = "the encoder's output" if head.kind == "cross" else own
    turned = ", turned by its place" * turns
    does = f"What each token looks for: {own} times a learned matrix, plus any bias{turned}."
    yield _Step("Queries", does, queries, tokens)
    does = (
        f"What each token can be found by: {source} times a second matrix, plus any bias{turned}."
    )
    yield _Step("Keys", does, keys, others)
    does = f"What each token hands over when it is found: {source} times a third matrix."
    yield _Step("Values", does, values, others)
    does = f"How well each query (row) fits each key: {_formula(queries @ keys.T, scores)}."
    yield _Step("Scores", does, scores, tokens, others)
    if not (masked < HIDDEN).any():
        does = (
            "The mask hides nothing here. In a batch, the scores of padding become minus infinity."
        )
    elif head.kind == "decoder":
        does = "The scores of later tokens become minus infinity: no token may read its future."
    else:
        does = "The scores of tokens that may not be read become minus infinity."
    yield _Step("Masked scores", does, masked, tokens, others)
    does = "Softmax turns each row into shares that add up to 1."
    yield _Step("Weights", does, weights, tokens, others)
    does = "Each token gets the values, summed by its row of weights: the head's result."
    does = does if mixed.any() else "The head is off, so its result is set to zero."
    yield _Step("Mixed", does, mixed, tokens)


def _formula(products: Tensor, scores: Tensor) -> str:
    """Says how the scores follow from the products.

    It fits the numbers, as classes scale differently.
    """
    products, scores = (each.cpu().double().flatten() for each in (products, scores))
    scale = products @ scores / (products @ products).clamp_min(1e-30)
    if (products * scale - scores).norm() > 1e-2 * scores.norm():
        return "their dot product, adjusted by this model, as for their distance"
    return "their dot product" + ("" if abs(scale - 1) < 1e-3 else f" times {scale:.3g}")


def _stage(step: _Step, columns: int) -> Stage:
    if (tensor := step.tensor) is None:
        return Stage(step.name, step.does, (), [], [], [])
    values: list[list[Any]] = tensor.reshape(len(tensor), -1).tolist()
    if tensor.is_floating_point():
        finite(tensor.clamp_min(HIDDEN))
        most = None if step.columns else columns or None
        hidden = HIDDEN if step.columns else -torch.inf
        values = [[round(x, _DECIMALS) if x > hidden else None for x in r[:most]] for r in values]
    return Stage(step.name, step.does, (*tensor.shape,), [*step.rows], [*step.columns], values)
