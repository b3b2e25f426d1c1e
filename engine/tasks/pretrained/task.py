"""What the fine-tuning tasks have in common."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tx_tui.corpora.tokenization.corpus import Corpus
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.tasks.pretrained.blueprint import Blueprint
from tx_tui.engine.tasks.pretrained.tokenizer import PretrainedTokenizer
from tx_tui.engine.tasks.task import Ids, Task


class FineTuning(Task[Any, Any]):
    """Comes before the task whose batches and scores it takes over."""

    def __init__(self, config: RunConfig, corpus: Corpus) -> None:
        if not isinstance(tokenizer := corpus.tokenizer, PretrainedTokenizer):
            corpus = copy.copy(corpus)
            tokenizer = PretrainedTokenizer(Blueprint.load(corpus.folder), tokenizer.counts)
            corpus.tokenizer = tokenizer
        self.pretrained, self.blueprint = tokenizer, tokenizer.blueprint
        super().__init__(config, corpus)

    def new_model(self) -> Any:
        return self.blueprint.new_model(self.config.model)

    @abstractmethod
    def logits(self, model: Any, tensors: Sequence[Tensor]) -> Tensor:
        """For the targets, which are the last of `tensors`."""

    def collate_for_graph(self, batch: Any) -> Sequence[Ids]:
        return self.collate(batch)

    def loss(self, model: Any, tensors: Sequence[Tensor]) -> Tensor:
        logits = self.logits(model, tensors).flatten(0, -2).float()
        if not torch.is_grad_enabled():
            return functional.cross_entropy(logits, tensors[-1].flatten(), reduction="sum")
        smoothing = self.config.train.label_smoothing
        loss = functional.cross_entropy(
            logits, tensors[-1].flatten(), reduction="sum", label_smoothing=smoothing
        )
        # The optimiser and DDP want a gradient for every weight, and a model may leave some unused.
        return loss + 0 * torch.stack([weight.sum() for weight in model.parameters()]).sum()


def padded(rows: Sequence[Sequence[int]], pad: int) -> Ids:
    longest = max(map(len, rows))
    return np.array([[*row, *[pad] * (longest - len(row))] for row in rows], np.int64)
