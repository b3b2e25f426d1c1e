"""A pretrained encoder-decoder goes on with translation."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.spec import Progress
from tx_tui.corpora.tokenization.corpus import Corpus, PairSplit
from tx_tui.corpora.tokenization.words import normalize
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.models.output import IGNORED
from tx_tui.engine.probes.adapters.pretrained.languages import instructions
from tx_tui.engine.probes.adapters.pretrained.seq2seq import PretrainedSeq2Seq, decoder_prompt
from tx_tui.engine.probes.answering import Answerer
from tx_tui.engine.tasks.pretrained.task import FineTuning, padded
from tx_tui.engine.tasks.seq2seq.batches import Pairs
from tx_tui.engine.tasks.seq2seq.examples import PairExamples
from tx_tui.engine.tasks.seq2seq.task import TranslationTask, sample_pairs
from tx_tui.engine.tasks.task import Evaluation, Ids

_EVALUATION_PAIRS = 16
_SAMPLE_PAIRS = 8


class FineTunedSeq2Seq(FineTuning, TranslationTask):
    def __init__(self, config: RunConfig, corpus: Corpus) -> None:
        super().__init__(config, corpus)
        if self._instruction:
            caveat = f"Begin each source with `{self.tokenizer.decode(self._instruction)} `."
            self.card = self.card._replace(caveat=caveat)

    def new_model(self) -> Any:
        longest = self.corpus.summary.max_length + len(self._instruction)
        if longest > self.config.model.context:
            raise UserError(
                f"The longest sentence has {longest} tokens, and this model reads "
                f"{self.config.model.context}. Break up the long ones."
            )
        return super().new_model()

    def batch(self, step: int) -> Pairs:
        return self._pairs(self.corpus.pairs("train"), self._epochs.indices(step))

    def collate(self, batch: Pairs) -> Sequence[Ids]:
        pad = self.special.pad
        truth = np.where(batch.target == pad, IGNORED, batch.target)
        return batch.source, (batch.source != pad).astype(np.int64), batch.decoder_input, truth

    def logits(self, model: Any, tensors: Sequence[Tensor]) -> Tensor:
        source, real, written, _ = tensors
        output = model(source, attention_mask=real, decoder_input_ids=written, use_cache=False)
        logits: Tensor = output.logits
        return logits

    @torch.no_grad()
    def score_split(
        self, model: Any, split: str, limit: int | None, beam: int, progress: Progress
    ) -> Evaluation:
        pairs, adapter = (
            self.corpus.pairs(split),
            PretrainedSeq2Seq(model, self.blueprint.tokenizer),
        )
        indices = sample_pairs(pairs, limit)
        loss, tokens = 0.0, 0
        written: list[str] = []
        for start in range(0, len(indices), _EVALUATION_PAIRS):
            progress("Validating", start, len(indices))
            part = indices[start : start + _EVALUATION_PAIRS]
            batch = self._pairs(pairs, part)
            loss, tokens = loss + self.batch_loss(model, batch).item(), tokens + batch.tokens
            rows = [self._instruction + pairs.source[index].tolist() for index in part]
            found = adapter.search(rows, beam) if np.isfinite(loss) else [[]] * len(rows)
            written += (adapter.decode(best[0].ids if best else []) for best in found)
        references = [" ".join(normalize(pairs.texts[i][1], False).split()) for i in indices]
        exact = sum(map(str.__eq__, written, references)) / len(indices)
        scores, signature = self._text_scores(written, references, whole=limit is None)
        scores = {"loss": loss / tokens, "exact": exact} | scores
        return Evaluation(scores, len(indices), signature, beam)

    def sample_loss(self, model: Any) -> float:
        pairs = self.corpus.pairs("val")
        batch = self._pairs(pairs, sample_pairs(pairs, _SAMPLE_PAIRS))
        return self.batch_loss(model, batch).item() / batch.tokens

    def answerer(self, model: Any) -> Answerer:
        adapter = PretrainedSeq2Seq(model, self.blueprint.tokenizer)
        examples = PairExamples(adapter.lexicon, self.corpus, self.batch)
        return Answerer(adapter, examples, partial(self.sample_loss, model))

    @cached_property
    def _instruction(self) -> list[int]:
        return self.tokenizer.encode("".join(instructions(self.blueprint.config).values()).strip())

    def _pairs(self, split: PairSplit, indices: Ids) -> Pairs:
        """With all that the model expects around the two sentences."""
        before, after = self.pretrained.before + self._instruction, self.pretrained.after
        (_, *forced), special = decoder_prompt(self.blueprint), self.special
        sources = [[*before, *split.source[index], *after] for index in indices]
        targets = [[*forced, *split.target[index], special.eos] for index in indices]
        return Pairs(padded(sources, special.pad), padded(targets, special.pad), special)
