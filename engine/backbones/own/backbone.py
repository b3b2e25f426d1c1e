"""One of our models under a task."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any, cast

import numpy as np
from torch import Tensor, nn

from tx_tui.corpora.tokenization.corpus import Corpus
from tx_tui.corpora.tokenization.verbatim_tokenizer import VerbatimTokenizer
from tx_tui.engine.backbones.base import Backbone, Frame, Ids
from tx_tui.engine.backbones.hf.chat_template import fit_for_chat
from tx_tui.engine.backbones.own.causal_lm import RunCausalLM
from tx_tui.engine.backbones.own.labeller import RunLabeller
from tx_tui.engine.backbones.own.masked_lm import RunMaskedLM
from tx_tui.engine.backbones.own.seq2seq import RunSeq2Seq
from tx_tui.engine.config.presets import architecture_of
from tx_tui.engine.config.schema import RunConfig


class OwnBackbone(Backbone):
    def __init__(self, config: RunConfig, corpus: Corpus) -> None:
        super().__init__(config, corpus)
        self._has_source = architecture_of(config.model).stacks > 1
        if self._has_source:
            self.frame = self.target_frame = Frame(after=[self.tokenizer.special.eos])

    def new_model(self) -> Any:
        config, tokenizer = self.config.model, self.tokenizer
        build = resolve_name(architecture_of(config).model)
        model = build(config, tokenizer.size, tokenizer.output_size, tokenizer.special)
        data = self.corpus.summary
        return model.with_labels(len(data.labels), data.tags_words) if data.labels else model

    def logits(self, model: Any, inputs: Sequence[Tensor], wanted: Tensor | None) -> Tensor:
        scores: Tensor = model(*inputs, wanted)
        return scores.flatten(0, -2)

    def loss(
        self,
        model: Any,
        inputs: Sequence[Tensor],
        wanted: Tensor | None,
        targets: Tensor,
        smoothing: float = 0.0,
        times: Tensor | None = None,
    ) -> Tensor:
        # A translator's last argument is the weight of agreement between two dropout passes.
        last = self.config.train.consistency * model.training if self._has_source else times
        loss: Tensor = model.loss(*inputs, wanted, targets, smoothing, last)
        return loss

    def masked_lm(self, model: Any) -> RunMaskedLM:
        return RunMaskedLM(model, self.tokenizer, self.config.model.context)

    def causal_lm(self, model: Any) -> RunCausalLM:
        tokenizer = cast(VerbatimTokenizer, self.tokenizer)
        return RunCausalLM(model, tokenizer, self.config.model.context)

    def seq2seq(self, model: Any) -> RunSeq2Seq:
        return RunSeq2Seq(model, self.corpus, self.config.data.source)

    def labeller(self, model: Any) -> RunLabeller:
        return RunLabeller(model, self.corpus, self.config.model.context)

    def token_characters(self) -> Ids:
        texts = cast(VerbatimTokenizer, self.tokenizer).texts
        return np.array([len(text) for text in texts], np.int64)

    def stock(self, model: nn.Module, beam: int) -> tuple[Any, Any]:
        from tx_tui.engine.backbones.own.export import as_stock  # transformers is slow to load

        labels = self.corpus.summary.labels
        stock_model, tokenizer = as_stock(model, self.config.model, self.tokenizer, beam, labels)
        if self.corpus.kind == "conversations":
            fit_for_chat(tokenizer, stock_model.generation_config)
        return stock_model, tokenizer
