"""Dropout that is cheap on a CPU too."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_LEVELS = 2**16


class Dropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.rate == 0:
            return x
        if x.device.type != "cpu":
            return functional.dropout(x, self.rate)
        # torch draws a float for each element, on one core. One 64-bit draw serves four.
        draws = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        levels = draws.view(torch.int16)[: x.numel()].view(x.shape)
        kept = levels >= int(self.rate * _LEVELS) - _LEVELS // 2
        return x * kept.view(torch.uint8).to(x.dtype).div_(1 - self.rate)
