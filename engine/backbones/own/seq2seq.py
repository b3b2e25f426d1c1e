"""A run's encoder-decoder, as the probes need it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from tx_tui.corpora.tokenization.corpus import Corpus
from tx_tui.corpora.tokenization.tokenizer import Word
from tx_tui.engine.models.decoding import Decoded, beam_search
from tx_tui.engine.models.encoder_decoder import EncoderDecoder
from tx_tui.engine.probes.adapters.base import ForwardPass, Seq2Seq, attention_weights
from tx_tui.engine.probes.adapters.lexicon import corpus_lexicon


class RunSeq2Seq(Seq2Seq):
    def __init__(self, model: EncoderDecoder, corpus: Corpus, source: str) -> None:
        self.module = self._model = model
        self.lexicon = corpus_lexicon(corpus.tokenizer)
        self.context = model.context - 1  # EOS takes a place
        self.usual_length = min(self.context, corpus.summary.max_length)
        self.unk = model.special.unk
        self._corpus, self._tokenizer, self._source = corpus, corpus.tokenizer, source

    def embeddings(self) -> Tensor:
        """Returns the embeddings.

        With a table for each side, a token that no source has takes its row from the target's.
        """
        source, target = self._model.embedding.weight, self._model.target_embedding.weight
        if source is target:
            return source.detach()
        rows = self._target_only.to(source.device)
        return source.detach().index_copy(0, rows, target.detach()[rows])

    def words(self, text: str) -> list[Word]:
        words = self._tokenizer.words(text)
        if self._source == "numbers":  # where every new number is a new word
            return [word for word in words if not self.lexicon.can_spell(word)]
        return words

    def encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text)

    def decode(self, ids: Sequence[int]) -> str:
        return self._tokenizer.decode(ids)

    def search(self, rows: Sequence[Sequence[int]], beam: int) -> list[list[Decoded]]:
        return beam_search(self._model, rows, beam)

    def read(self, row: Sequence[int], written: Decoded) -> ForwardPass:
        pad, _, bos, eos, _ = self._model.special
        source, target = [*row, eos], written.ids + [eos] * written.finished
        decoder_input = [bos, *target[:-1]]
        weights = attention_weights(
            self._model, self.padded([source], pad), self.padded([decoder_input], pad)
        )
        return ForwardPass(source, decoder_input, target, weights)

    @cached_property
    def _target_only(self) -> Tensor:
        seen = np.bincount(self._corpus.pairs("train").source.ids, None, self._tokenizer.size)
        return torch.from_numpy(np.flatnonzero(seen[: self._tokenizer.output_size] == 0))
