"""From vectors to a score for every token, and to the loss."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

IGNORED = -100  # a target that adds nothing to the loss; torch has the same
_CHUNK_SCORES = 2**20  # so many stay in a CPU's cache


class Output(nn.Module):
    """Scores the first `size` tokens: the vocabulary is ordered so that no other is ever true."""

    def __init__(self, width: int, size: int, tied_to: nn.Embedding | None) -> None:
        super().__init__()
        self.size = size
        own = nn.Linear(width, size)
        self.weight = tied_to.weight if tied_to else own.weight
        self.bias = own.bias

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight[: self.size], self.bias)  # [..., size]

    def loss(self, x: Tensor, targets: Tensor, smoothing: float = 0.0) -> Tensor:
        """Cross-entropy, summed over the rows of `x`."""
        if x.is_cpu and torch.is_grad_enabled() and len(x) * self.size > _CHUNK_SCORES:
            dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else x.dtype
            inputs = (tensor.to(dtype) for tensor in (x, self.weight[: self.size], self.bias))
            total: Tensor = _ChunkedLoss.apply(*inputs, targets, smoothing)
            return total
        return functional.cross_entropy(
            self(x).float(), targets, reduction="sum", label_smoothing=smoothing
        )


class _ChunkedLoss(torch.autograd.Function):
    """The same loss, a few rows at a time, so that all the scores are never in memory at once.

    The gradient of the scores is just the prediction minus the target, so each chunk's gradients
    are taken while its scores are still at hand.
    """

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, targets: Tensor, smoothing: float
    ) -> Tensor:
        size = len(weight)
        rows = max(2, _CHUNK_SCORES // size // 64) * 64
        mean_weight, mean_bias = weight.float().mean(dim=0), bias.float().mean()
        total = torch.zeros(())
        x_grads = []
        weight_grad, bias_grad = torch.zeros(weight.shape), torch.zeros(size)
        for chunk, wanted in zip(x.split(rows), targets.split(rows), strict=True):
            counted = wanted != IGNORED
            true = counted.nonzero()[:, 0], wanted[counted]
            scores = torch.addmm(bias, chunk, weight.T)  # [rows, size]
            error = scores.softmax(dim=1)
            total -= error[true].float().clamp_min(1e-37).log().sum()
            error[true] -= 1 - smoothing
            if smoothing:
                mean_scores = (chunk[counted].float() * mean_weight).sum(dim=1) + mean_bias
                total += smoothing * (scores[true] - mean_scores).sum()
                error -= smoothing / size
            error.index_fill_(0, (~counted).nonzero()[:, 0], 0)
            x_grads.append(error @ weight)
            weight_grad += error.T @ chunk
            bias_grad += error.sum(dim=0)
        ctx.save_for_backward(torch.cat(x_grads), weight_grad, bias_grad)
        return total

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return *(saved * grads[0] for saved in ctx.saved_tensors), None, None
