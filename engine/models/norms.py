"""RMSNorm (Zhang and Sennrich 2019): a LayerNorm that scales a vector without centring it."""

from typing import Any

import torch
from torch import Tensor, nn

EPS = 1e-5  # as LayerNorm's


class RMSNorm(nn.RMSNorm):
    def __init__(self, width: int) -> None:
        super().__init__(width, EPS)

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cpu:
            return super().forward(x)
        scaled: Tensor = _Scale.apply(x, self.weight)  # type: ignore[no-untyped-call]
        return scaled


class _Scale(torch.autograd.Function):
    """RMSNorm with a gradient written by hand.

    The CPU has no fused kernel, and autograd's gradient takes twice the passes.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        scale = x.norm(dim=-1, keepdim=True).square_().div_(len(weight)).add_(EPS).rsqrt_()
        unit = x * scale
        ctx.save_for_backward(unit, scale, weight)
        result: Tensor = unit * weight
        return result

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        unit, scale, weight = ctx.saved_tensors
        product = grads[0] * unit
        along = (product @ weight / len(weight))[..., None]  # the part that would only lengthen x
        x_grad = (grads[0] * weight).addcmul_(unit, along, value=-1).mul_(scale)
        return x_grad, product.flatten(0, -2).sum(dim=0)
