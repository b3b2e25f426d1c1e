"""AdamW, and Muon (Jordan et al. 2024) for the matrices inside the layers.

Written here because `torch.optim` loads the compiler, which costs seconds at every start, and its
Muon works in bf16 even where that is emulated. These are our only calls of torch's private
kernels: their public callers count steps for each tensor, or loop over the tensors in Python.
"""

from collections import defaultdict

import torch
from torch import Tensor, nn

from tx_tui.engine.config.schema import TrainConfig

MOMENTUM = 0.95
_ADAM_RMS = 0.2  # Muon's updates are scaled to Adam's usual size, so one rate serves both


def orthogonalize(matrices: Tensor) -> Tensor:
    """Brings the singular values of each [rows ≤ columns] matrix near 1, by Newton-Schulz."""
    x: Tensor = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp_min(1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return x


class Optimizer:
    def __init__(self, model: nn.Module, train: TrainConfig, dtype: torch.dtype) -> None:
        self._train = train
        self._dtype = torch.bfloat16 if dtype == torch.bfloat16 else torch.float32
        self._parameters = dict(model.named_parameters())
        self.param_groups = [{"params": list(model.parameters())}]  # all that GradScaler reads
        self.state: dict[str, Tensor] = {}
        """Changed in place, so it can be saved and loaded like weights."""

        linear = {module.weight for module in model.modules() if isinstance(module, nn.Linear)}
        self._muon: dict[tuple[int, ...], list[str]] = defaultdict(list)
        self._adam: dict[float, list[str]] = defaultdict(list)
        for name, parameter in self._parameters.items():
            self.state[f"momentum.{name}"] = torch.zeros_like(parameter)
            if train.optimizer == "muon" and parameter in linear:
                self._muon[tuple(sorted(parameter.shape))].append(name)
            else:
                spared = train.optimizer == "muon" and parameter.dim() < 2
                self._adam[0.0 if spared else train.weight_decay].append(name)
                self.state[f"variance.{name}"] = torch.zeros_like(parameter)
        self.state["steps"] = torch.zeros((), device=next(model.parameters()).device)

    @torch.no_grad()
    def step(self, lr: float) -> None:
        train = self._train
        self.state["steps"] += 1
        for decay, names in self._adam.items():
            weights, grads, momenta = self._gather(names)
            # The kernel behind torch.optim.AdamW(fused=True).
            torch._fused_adamw_(
                weights,
                grads,
                momenta,
                [self.state[f"variance.{name}"] for name in names],
                [],
                [self.state["steps"]] * len(names),
                lr=lr,
                beta1=train.beta1,
                beta2=train.beta2,
                weight_decay=decay,
                eps=train.eps,
                amsgrad=False,
                maximize=False,
            )
        for (_, longer), names in self._muon.items():  # matrices of one shape go together
            weights, grads, momenta = self._gather(names)
            torch._foreach_lerp_(momenta, grads, 1 - MOMENTUM)
            torch._foreach_lerp_(grads, momenta, MOMENTUM)  # Nesterov: a look ahead
            updates = orthogonalize(torch.stack([_wide(grad) for grad in grads]).to(self._dtype))
            torch._foreach_mul_(weights, 1 - lr * train.weight_decay)
            torch._foreach_add_(
                [_wide(weight) for weight in weights],
                updates.float().unbind(),
                alpha=-lr * _ADAM_RMS * longer**0.5,
            )

    def _gather(self, names: list[str]) -> tuple[list[Tensor], list[Tensor], list[Tensor]]:
        weights: list[Tensor] = [self._parameters[name] for name in names]
        grads = [weight.grad for weight in weights if weight.grad is not None]
        assert len(grads) == len(weights)
        return weights, grads, [self.state[f"momentum.{name}"] for name in names]


def _wide(matrix: Tensor) -> Tensor:
    return matrix.T if matrix.shape[0] > matrix.shape[1] else matrix
