"""A run's classifier or tagger, as the probes need it."""

from collections.abc import Sequence

from torch import Tensor

from tx_tui.corpora.labelled import Span
from tx_tui.corpora.tokenization.corpus import Corpus
from tx_tui.engine.models.bert import Bert
from tx_tui.engine.probes.adapters.base import AttentionWeights, attention_weights
from tx_tui.engine.probes.adapters.labeller import Labeller
from tx_tui.engine.probes.adapters.lexicon import corpus_lexicon


class RunLabeller(Labeller):
    def __init__(self, model: Bert, corpus: Corpus, context: int) -> None:
        self.module = self._model = model
        self._tokenizer, self._pad = corpus.tokenizer, corpus.tokenizer.special.pad
        self.lexicon, self.context = corpus_lexicon(corpus.tokenizer), context
        self.labels, self.tags_words = corpus.summary.labels, corpus.summary.tags_words

    def embeddings(self) -> Tensor:
        return self._model.embedding.weight.detach()

    def located(self, text: str) -> tuple[list[int], list[Span]]:
        return self._tokenizer.located(text)

    def logits(self, rows: Sequence[Sequence[int]]) -> Tensor:
        logits: Tensor = self._model(self.padded(rows, self._pad))
        return logits

    def vectors(self, rows: Sequence[Sequence[int]]) -> Tensor:
        return self._model.encode(self.padded(rows, self._pad))

    def read(self, row: Sequence[int]) -> tuple[list[int], AttentionWeights]:
        return list(row), attention_weights(self._model, self.padded([row], self._pad))
