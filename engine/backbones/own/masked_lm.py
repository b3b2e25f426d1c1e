"""A run's masked language model, as the probes need it."""

from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor

from tx_tui.corpora.tokenization.tokenizer import Tokenizer, Word
from tx_tui.engine.models.bert import Bert
from tx_tui.engine.probes.adapters.base import AttentionWeights, MaskedLM, attention_weights
from tx_tui.engine.probes.adapters.lexicon import corpus_lexicon
from tx_tui.engine.probes.adapters.spelling import OneToken, PieceByPiece, Speller


@lru_cache(2)  # all checkpoints of a run share one
def _speller(tokenizer: Tokenizer) -> Speller:
    size, special = tokenizer.output_size, tokenizer.special
    if tokenizer.marks_ends:
        tokens = [
            None if id in special else tokenizer.backend.id_to_token(id) for id in range(size)
        ]
        return PieceByPiece([token or "" for token in tokens], tokenizer.pieces)
    whole = set(tokenizer.whole_word_ids())
    words = [tokenizer.word([id]) if id in whole else "" for id in range(size)]
    return OneToken(words, tokenizer.pieces, special.unk)


class RunMaskedLM(MaskedLM):
    most_surprises = 500

    def __init__(self, model: Bert, tokenizer: Tokenizer, context: int) -> None:
        self.module = self._model = model
        self.lexicon = corpus_lexicon(tokenizer)
        self.context, self.mask = context, tokenizer.special.mask
        self.speller = self.opening_speller = _speller(tokenizer)
        self._tokenizer, self.special = tokenizer, tokenizer.special

    def embeddings(self) -> Tensor:
        return self._model.embedding.weight.detach()

    def words(self, text: str) -> list[Word]:
        return self._tokenizer.words(text)

    def scores(self, rows: Sequence[Sequence[int]], places: Sequence[tuple[int, int]]) -> Tensor:
        ids = self.padded(rows, self.special.pad)
        wanted = [row * ids.shape[1] + position for row, position in places]
        scores: Tensor = self._model(ids, torch.tensor(wanted, device=ids.device))
        return scores

    def vectors(self, rows: Sequence[Sequence[int]]) -> Tensor:
        return self._model.encode(self.padded(rows, self.special.pad))

    def read(self, row: Sequence[int]) -> tuple[list[int], AttentionWeights]:
        weights = attention_weights(self._model, self.padded([row], self.special.pad))
        return list(row), weights
