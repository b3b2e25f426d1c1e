"""From vectors to a score for every token, and to the loss."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

IGNORED = -100  # a target that adds nothing to the loss; torch has the same
_CHUNK_SCORES = 2**20  # so many stay in a CPU's cache


class OutputLayer(nn.Module):
    """The output layer. It scores the first `size` tokens, since no later one is ever an answer."""

    def __init__(
        self, width: int, size: int, tied_to: nn.Embedding | None, bias: bool = True
    ) -> None:
        super().__init__()
        self.size = size
        own = nn.Linear(width, size)
        self.weight = tied_to.weight if tied_to else own.weight
        self.bias: Tensor
        if bias:
            self.bias = own.bias
        else:
            self.register_buffer("bias", torch.zeros(size), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x, self._rows(), self.bias)  # [..., size]

    def _rows(self) -> Tensor:
        # The gradient of a slice is copied, even if the slice is the whole.
        return self.weight if len(self.weight) == self.size else self.weight[: self.size]

    def loss(
        self, x: Tensor, targets: Tensor, smoothing: float = 0.0, times: Tensor | None = None
    ) -> Tensor:
        """Sums the cross-entropy over the rows of `x`. `times` weights each row."""
        if self._gains_by_chunks(x):
            return self._chunked_loss(x, targets, smoothing, times)
        if times is not None:
            losses = functional.cross_entropy(
                self(x).float(), targets, reduction="none", label_smoothing=smoothing
            )
            return (losses * times).sum()
        return functional.cross_entropy(
            self(x).float(), targets, reduction="sum", label_smoothing=smoothing
        )

    def loss_of_two_passes(
        self, x: Tensor, targets: Tensor, smoothing: float, consistency: float
    ) -> Tensor:
        """The loss of R-Drop (Liang et al. 2021), over the same rows under two dropouts.

        `x` is [2, rows, width]. The loss is the two passes' mean cross-entropy, plus `consistency`
        times the mean of their two KL divergences.
        """
        if self._gains_by_chunks(x):
            paired = x.transpose(0, 1).flatten(0, 1), targets.repeat_interleave(2)
            return self._chunked_loss(*paired, smoothing, consistency=consistency) / 2
        log_probs = self(x).float().log_softmax(dim=-1)
        loss = functional.cross_entropy(
            log_probs.flatten(0, 1), targets.repeat(2), reduction="sum", label_smoothing=smoothing
        )
        first, second = log_probs
        divergences = ((first.exp() - second.exp()) * (first - second)).sum(dim=-1)
        total: Tensor = loss + consistency * (divergences * (targets != IGNORED)).sum()
        return total / 2

    def _gains_by_chunks(self, x: Tensor) -> bool:
        scores = x.shape[:-1].numel() * self.size
        return x.is_cpu and torch.is_grad_enabled() and scores > _CHUNK_SCORES

    def _chunked_loss(
        self,
        x: Tensor,
        targets: Tensor,
        smoothing: float,
        times: Tensor | None = None,
        consistency: float = 0.0,
    ) -> Tensor:
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else x.dtype
        total: Tensor = _ChunkedLoss.apply(  # type: ignore[no-untyped-call]
            x.to(dtype), self._rows(), self.bias, targets, smoothing, times, consistency
        )
        return total


def _divergences(scores: Tensor, probs: Tensor) -> tuple[Tensor, Tensor]:
    """KL(p, q) + KL(q, p) for each pair of rows, and its gradient in the scores.

    That is the sum of (p - q)(log p - log q), in which the scores can stand for the logarithms.
    """
    scores, probs = (each.float().unflatten(0, (-1, 2)) for each in (scores, probs))
    gradient = torch.empty_like(probs)  # [pairs, 2, size]
    for own, other in (0, 1), (1, 0):
        torch.sub(scores[:, own], scores[:, other], out=gradient[:, own])
    means = gradient.mul_(probs).sum(dim=2, keepdim=True)
    gradient.addcmul_(probs, 1 - means)
    for own, other in (0, 1), (1, 0):
        gradient[:, own].sub_(probs[:, other])
    return means.sum(dim=(1, 2)), gradient.flatten(0, 1)


class _ChunkedLoss(torch.autograd.Function):
    """Cross-entropy, a few rows at a time, so that all the scores are never in memory at once.

    The gradient of the scores is just the prediction minus the target, so each chunk's gradients
    are taken while its scores are still at hand. With `consistency`, rows come in pairs.
    """

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor,
        bias: Tensor,
        targets: Tensor,
        smoothing: float,
        times: Tensor | None,
        consistency: float,
    ) -> Tensor:
        size, width = weight.shape
        # Each chunk reads the whole table, so a chunk smaller than that would gain nothing.
        rows = max(2 * width, _CHUNK_SCORES // size // 64 * 64)
        total = torch.zeros(())
        if smoothing:
            mean_weight, mean_bias = weight.mean(dim=0), bias.mean()
        weight, bias = weight.to(x.dtype), bias.to(x.dtype)
        x_grads: list[Tensor] = []
        sums: list[Tensor] = []  # of the gradients of the weight and the bias, in fp32
        counts = (targets != IGNORED) * (1 if times is None else times)
        for chunk, wanted, count in zip(
            *(t.split(rows) for t in (x, targets, counts)), strict=True
        ):
            counted = wanted != IGNORED
            true = counted.nonzero()[:, 0], wanted[counted]
            scores = torch.addmm(bias, chunk, weight.T)  # [rows, size]
            error = scores.softmax(dim=1)
            total -= (error[true].float().clamp_min(1e-37).log() * count[counted]).sum()
            if consistency:
                divergences, gradient = _divergences(scores, error)
                total += consistency * (divergences * count[::2]).sum()
                error.add_(gradient, alpha=consistency)
            error[true] -= 1 - smoothing
            if smoothing:
                mean_scores = (chunk[counted].float() * mean_weight).sum(dim=1) + mean_bias
                total += smoothing * ((scores[true] - mean_scores) * count[counted]).sum()
                error -= smoothing / size
            odd = (count != 1).nonzero()[:, 0]  # few, so the others are spared a pass
            error[odd] *= count[odd, None]
            x_grads.append(error @ weight)
            grads = [(error.T @ chunk).float(), error.sum(dim=0).float()]
            sums = list(map(Tensor.add_, sums, grads)) if sums else grads
        ctx.grads = torch.cat(x_grads), *sums
        return total

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        scaled = [grad.mul_(grads[0]) for grad in ctx.grads]
        del ctx.grads  # or autograd would copy them; nor can they be scaled twice
        return *scaled, None, None, None, None
