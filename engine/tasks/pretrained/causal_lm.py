"""A pretrained causal language model goes on with the next-token task."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn

from tx_tui.corpora.spec import Progress
from tx_tui.engine.probes.adapters.pretrained.causal_lm import PretrainedCausalLM
from tx_tui.engine.probes.answering import Answerer
from tx_tui.engine.tasks.causal_lm.examples import StreamExamples
from tx_tui.engine.tasks.causal_lm.task import CausalLMTask
from tx_tui.engine.tasks.pretrained.task import FineTuning
from tx_tui.engine.tasks.task import Evaluation, Ids

_SAMPLE_TOKENS = 256


class _NextTokens(nn.Module):
    """Called like our GPTs. `before` is what the model expects at the start of every text."""

    def __init__(self, model: Any, before: list[int]) -> None:
        super().__init__()
        self.model, self._before = model, before

    def forward(self, ids: Tensor) -> Tensor:
        before = ids.new_tensor(self._before).expand(len(ids), -1)
        logits: Tensor = self.model(torch.cat([before, ids], dim=1), use_cache=False).logits
        return logits[:, len(self._before) :]


class FineTunedCausalLM(FineTuning, CausalLMTask):
    card = CausalLMTask.card._replace(caveat="Loss is in nats per character.")

    def logits(self, model: Any, tensors: Sequence[Tensor]) -> Tensor:
        return _NextTokens(model, self.pretrained.before).forward(tensors[0])

    def score_split(
        self, model: Any, split: str, limit: int | None, beam: int, progress: Progress
    ) -> Evaluation:
        like_ours: Any = _NextTokens(model, self.pretrained.before)
        return CausalLMTask.score_split(self, like_ours, split, limit, beam, progress)

    def sample_loss(self, model: Any) -> float:
        return self.evaluate(model, "val", _SAMPLE_TOKENS).scores["loss"]

    def answerer(self, model: Any) -> Answerer:
        adapter = PretrainedCausalLM(model, self.blueprint.tokenizer)
        examples = StreamExamples(self.tokenizer, adapter.lexicon, self.stream("val"), self.batch)
        return Answerer(adapter, examples, partial(self.sample_loss, model))

    @cached_property
    def characters(self) -> Ids:
        return self.pretrained.characters
