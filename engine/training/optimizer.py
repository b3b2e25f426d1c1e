"""AdamW, and Muon (Jordan et al. 2024) for the matrices inside the layers.

Written here because `torch.optim` loads the compiler, which costs seconds at every start, and its
Muon works in bf16 even where that is emulated. These are our only calls of torch's private
kernels: their public callers count steps for each tensor, or loop over the tensors in Python.
"""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from tx_tui.engine.backbones.base import trained_weights
from tx_tui.engine.config.schema import TrainConfig
from tx_tui.engine.models.affixes import Affixes

_EMBEDDINGS, _AFFIXES = "embedding.weight", "affixes"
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
    def __init__(
        self, model: nn.Module, train: TrainConfig, dtype: torch.dtype, tokens: Sequence[str] = ()
    ) -> None:
        """`tokens` has the spelling of each row of the embeddings, for `train.affix_share`."""
        self._train = train
        self._dtype = torch.bfloat16 if dtype == torch.bfloat16 else torch.float32
        self._parameters = trained_weights(model)
        self.param_groups = [{"params": [*self._parameters.values()]}]  # all that GradScaler reads
        self.state: dict[str, Tensor] = {}
        """The optimiser's tensors. They change in place, so they save and load like weights."""

        self._affixes = None
        if tokens:
            table = self._parameters[_EMBEDDINGS]
            self._affixes = Affixes(tokens, table.device)
            for moment in "momentum", "variance":
                shape = self._affixes.count, table.shape[1]
                self.state[f"{moment}.{_AFFIXES}"] = table.new_zeros(shape)

        linear = {module.weight for module in model.modules() if isinstance(module, nn.Linear)}
        self._muon: dict[tuple[int, ...], list[str]] = defaultdict(list)
        self._adam: dict[float, list[str]] = defaultdict(list)
        for name, parameter in self._parameters.items():
            self.state[f"momentum.{name}"] = torch.zeros_like(parameter)
            if train.optimizer == "muon" and parameter in linear:
                self._muon[tuple(sorted(parameter.shape))].append(name)
            else:
                spared = train.optimizer == "muon" and parameter.dim() < 2
                if not (tokens and name == _EMBEDDINGS):
                    self._adam[0.0 if spared else train.weight_decay].append(name)
                self.state[f"variance.{name}"] = torch.zeros_like(parameter)
            if train.average:
                self.state[f"average.{name}"] = torch.zeros_like(parameter)
        for names in self._muon.values():
            names.sort(key=lambda name: _is_tall(self._parameters[name]))
        self.state["steps"] = torch.zeros((), device=next(model.parameters()).device)
        if train.average:
            self.state["averaged"] = torch.zeros_like(self.state["steps"])

    @torch.no_grad()
    def step(self, rate: Tensor | float) -> None:
        """Updates the weights. `rate` is a tensor only for a CUDA graph.

        A tensor rounds the rate, and stored runs were trained without that rounding.
        """
        train = self._train
        self.state["steps"] += 1
        for decay, names in self._adam.items():
            weights, grads, _ = self._gather(names)
            self._adamw(names, weights, grads, rate, decay)
        if self._affixes:
            self._step_embeddings(self._affixes, rate)
        for (_, longer), names in self._muon.items():  # matrices of one shape go together
            weights, grads, momenta = self._gather(names)
            torch._foreach_lerp_(momenta, grads, 1 - train.momentum)
            torch._foreach_lerp_(grads, momenta, train.momentum)  # Nesterov: a look ahead
            # Whole stacks are transposed: a list of transposed views costs a kernel for each.
            wide = sum(not _is_tall(grad) for grad in grads)
            stacks = [torch.stack(grads[:wide])] if wide else []
            stacks += [torch.stack(grads[wide:]).mT] if wide < len(grads) else []
            updates = orthogonalize(torch.cat(stacks).to(self._dtype)).float()
            size = rate * _ADAM_RMS * longer**0.5
            if isinstance(size, Tensor):
                updates, size = updates * size, 1.0
            torch._foreach_mul_(weights, 1 - rate * train.weight_decay)
            as_weights = [*updates[:wide], *updates[wide:].mT.contiguous()]
            torch._foreach_add_(weights, as_weights, alpha=-size)

    @torch.no_grad()
    def average(self, step: int) -> None:
        """Keeps the mean of the weights over the last steps, and ends the run on it."""
        train = self._train
        if not train.average:
            return
        count = self.state["averaged"]
        if step <= train.steps - round(train.average * train.steps) and step < train.steps:
            count.zero_()  # a run that was extended starts its mean anew
            return
        count += 1
        weights: list[Tensor] = list(self._parameters.values())
        means = [self.state[f"average.{name}"] for name in self._parameters]
        moves = torch._foreach_sub(weights, means)
        torch._foreach_div_(moves, count)
        torch._foreach_add_(means, moves)
        if step == train.steps:
            torch._foreach_copy_(weights, means)

    def gradient_norms(self) -> Tensor:
        _, grads, _ = self._gather(list(self._parameters))
        return torch.stack(torch._foreach_norm(grads))

    def _step_embeddings(self, affixes: Affixes, rate: Tensor | float) -> None:
        """Updates the embeddings as if each were its own vector plus one for each of its affixes.

        So a rare word learns from all that share its stem or ending. Only the sum is kept, and the
        model stays a plain one.
        """
        share, decay = self._train.affix_share, self._train.weight_decay
        [table], [grad], _ = self._gather([_EMBEDDINGS])
        self._adamw([_EMBEDDINGS], [table], [grad], rate * (1 - share), decay / (1 - share))
        if affixes.count:
            moves = table.new_zeros(affixes.count, table.shape[1])
            self._adamw([_AFFIXES], [moves], [affixes.sum_by_affix(grad)], rate * share, 0.0)
            table += affixes.sum_by_token(moves)

    def _adamw(
        self,
        names: list[str],
        weights: list[Tensor],
        grads: list[Tensor],
        rate: Tensor | float,
        decay: float,
    ) -> None:
        """Takes an AdamW step with the kernel behind torch.optim.AdamW(fused=True)."""
        torch._fused_adamw_(
            weights,
            grads,
            [self.state[f"momentum.{name}"] for name in names],
            [self.state[f"variance.{name}"] for name in names],
            [],
            [self.state["steps"]] * len(names),
            lr=rate,
            beta1=self._train.beta1,
            beta2=self._train.beta2,
            weight_decay=decay,
            eps=self._train.eps,
            amsgrad=False,
            maximize=False,
        )

    def _gather(self, names: list[str]) -> tuple[list[Tensor], list[Tensor], list[Tensor]]:
        weights: list[Tensor] = [self._parameters[name] for name in names]
        grads = [weight.grad for weight in weights if weight.grad is not None]
        assert len(grads) == len(weights)
        return weights, grads, [self.state[f"momentum.{name}"] for name in names]


def _is_tall(matrix: Tensor) -> bool:
    return matrix.shape[0] > matrix.shape[1]
