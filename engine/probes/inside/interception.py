"""Hook points for a `transformers` model, which has none.

Every class computes attention with the same few calls: a product of queries and keys, a softmax,
and a product with the values. So the calls are watched, and the model's own code is what runs.
"""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tx_tui.engine.models.attention import AttentionKind

Place = tuple[AttentionKind, int]  # and the layer's depth
Tap = Callable[[Place, str, Tensor], Tensor]

HIDDEN = -9000.0  # a score below this is masked: some classes add -10,000, most far less
_PRODUCTS = {"matmul", "__matmul__", "bmm"}


class Interceptor(TorchFunctionMode):
    """Watches the calls to torch for attention's stages.

    It holds for its own thread only, and leaves nothing in the model.
    """

    def __init__(self, stages: Collection[str], tap: Tap) -> None:
        super().__init__()
        self._stages, self._tap = stages, tap
        self._place: Place | None = None
        self._weights: Tensor | None = None  # between a softmax and the next product
        self._factors: tuple[Tensor, ...] = ()
        self._latest: Tensor | None = None  # the product of the factors, on its way to the softmax
        self._unmasked: Tensor | None = None

    def enter_layer(self, place: Place, *_: object) -> None:
        self._place, self._weights, self._latest = place, None, None

    def leave_layer(self, *_: object) -> None:
        self._place = None

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        name, options = getattr(func, "__name__", ""), kwargs or {}
        result = func(*args, **options)
        if self._place is None:
            return result
        if name == "scaled_dot_product_attention":  # fused, so nothing before its result is seen
            return self._mixed(result)
        if name == "softmax" and result.dim() == 4:
            self._softmax(args[0], result)
        elif name in _PRODUCTS and self._weights is not None:
            # Some fold the heads into the batch.
            heads, self._weights = self._weights.shape[:2], None
            self._offer("values", args[1].reshape(*heads, *args[1].shape[-2:]))
            return self._mixed(result.reshape(*heads, *result.shape[-2:])).reshape(result.shape)
        elif "scores" in self._stages and isinstance(result, Tensor):
            self._follow(name, args, result)
        return result

    def _follow(self, name: str, args: tuple[Any, ...], result: Tensor) -> None:
        """Follows the scores as they are scaled, capped or biased, up to the mask."""
        tensors = (each for each in args if isinstance(each, Tensor))
        goes_on = any(each is self._latest and each.numel() == result.numel() for each in tensors)
        if name in _PRODUCTS:
            self._factors = args
        elif not goes_on:
            return
        self._latest = result
        if result.min() > HIDDEN:
            self._unmasked = result.clone()  # the next step may work in place

    def _softmax(self, scores: Tensor, weights: Tensor) -> None:
        if scores is self._latest and self._unmasked is not None:
            queries, keys = (x.reshape(*scores.shape[:2], *x.shape[-2:]) for x in self._factors)
            self._offer("queries", queries)
            self._offer("keys", torch.transpose(keys, 2, 3))
            self._offer("scores", self._unmasked.reshape(scores.shape))
        self._offer("masked_scores", scores)
        self._weights, self._latest = self._offer("weights", weights), None

    def _mixed(self, mixed: Tensor) -> Tensor:
        assert self._place is not None
        mixed = self._offer("mixed", mixed)
        # A decoder's layer attends to its own past first, and then to the source.
        kind, depth = self._place
        self._place = ("cross", depth) if kind == "decoder" else None
        return mixed

    def _offer(self, stage: str, x: Tensor) -> Tensor:
        assert self._place is not None
        return self._tap(self._place, stage, x) if stage in self._stages else x
