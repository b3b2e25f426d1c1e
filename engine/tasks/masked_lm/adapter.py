"""A run's masked language model, as the probes need it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from tx_tui.corpora.tokenization.tokenizer import Tokenizer, Word
from tx_tui.engine.models.bert import Bert
from tx_tui.engine.probes.adapters.base import AttentionWeights, MaskedLM, attention_weights
from tx_tui.engine.probes.adapters.lexicon import corpus_lexicon


class RunMaskedLM(MaskedLM):
    most_surprises = 500

    def __init__(
        self, model: Bert, tokenizer: Tokenizer, context: int, fillers: np.ndarray
    ) -> None:
        self.module = self._model = model
        self.lexicon = corpus_lexicon(tokenizer)
        self.context, self.mask = context, tokenizer.special.mask
        self.fillers = torch.from_numpy(fillers)
        self._tokenizer, self._special = tokenizer, tokenizer.special

    def embeddings(self) -> Tensor:
        return self._model.embedding.weight.detach()

    def words(self, text: str) -> list[Word]:
        return self._tokenizer.words(text)

    def targets(self, word: Word) -> list[int]:
        """As in training, a word in pieces is one mask, whose answer is its ending."""
        return [word.ids[-1] if word.ids[-1] < self._tokenizer.output_size else self._special.unk]

    def scores(self, rows: Sequence[Sequence[int]], places: Sequence[tuple[int, int]]) -> Tensor:
        ids = self.padded(rows, self._special.pad)
        wanted = [row * ids.shape[1] + position for row, position in places]
        scores: Tensor = self._model(ids, torch.tensor(wanted, device=ids.device))
        return scores

    def vectors(self, rows: Sequence[Sequence[int]]) -> Tensor:
        return self._model.encode(self.padded(rows, self._special.pad))

    def read(self, row: Sequence[int]) -> tuple[list[int], AttentionWeights]:
        weights = attention_weights(self._model, self.padded([row], self._special.pad))
        return list(row), weights
