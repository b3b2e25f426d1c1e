"""A run's encoder-decoder, with the pairs that it learns from."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from tx_tui.corpora.tokenization.tokenizer import BOS, EOS, PAD, Word
from tx_tui.engine.models.decoding import Decoded, beam_search
from tx_tui.engine.models.encoder_decoder import EncoderDecoder
from tx_tui.engine.probes.adapters.base import Reading, Seq2Seq
from tx_tui.engine.probes.adapters.lexicon import corpus_lexicon
from tx_tui.engine.probes.adapters.samples import CAPTION_WORDS, NUMBER_WORDS, telling_words
from tx_tui.engine.probes.attention import recorded_attention
from tx_tui.engine.runs.queries import Example, ModelInfo, PairBatch, PairRow
from tx_tui.engine.tasks.seq2seq.task import Copy

_INTRODUCTION_TOKENS = 8  # its attention maps fit a small screen


class RunSeq2Seq(Seq2Seq):
    def __init__(self, task: Copy, model: EncoderDecoder) -> None:
        self.module = self._model = model
        self.lexicon = corpus_lexicon(task.tokenizer)
        self.context = task.config.model.context - 1  # EOS takes a place
        self.usual_length = min(self.context, task.corpus.summary.max_length)
        self._task = task
        self._tokenizer = task.tokenizer

    def embeddings(self) -> Tensor:
        """With a table for each side, a token that no source has takes its row of the target's."""
        source, target = self._model.embedding.weight, self._model.target_embedding.weight
        if source is target:
            return source.detach()
        rows = self._target_only.to(source.device)
        return source.detach().index_copy(0, rows, target.detach()[rows])

    def words(self, text: str) -> list[Word]:
        words = self._tokenizer.words(text)
        if self._task.config.data.source == "numbers":  # where every new number is a new word
            return [word for word in words if not self.lexicon.can_spell(word)]
        return words

    def encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text)

    def decode(self, ids: Sequence[int]) -> str:
        return self._tokenizer.decode(ids)

    def search(self, rows: Sequence[Sequence[int]], beam: int) -> list[list[Decoded]]:
        return beam_search(self._model, rows, beam)

    def read(self, row: Sequence[int], written: Decoded) -> Reading:
        source, target = [*row, EOS], written.ids + [EOS] * written.finished
        decoder_input = [BOS, *target[:-1]]
        with recorded_attention(self._model) as weights:
            self._model(self.padded([source], PAD), self.padded([decoder_input], PAD))
        return Reading(source, decoder_input, target, weights)

    def info(self) -> ModelInfo:
        val = self._task.corpus.pairs("val")
        nearest = np.argsort(np.abs(val.source.lengths - _INTRODUCTION_TOKENS), kind="stable")
        # Of those, the one that repeats itself least: repeats blur the maps of the copy task.
        text, truth = val.texts[max(nearest[:20], key=lambda at: len(set(val.source[at])))]
        known = set(self.lexicon.entries.words)
        chosen = (words for words in (CAPTION_WORDS, NUMBER_WORDS) if known.issuperset(words))
        words = next(chosen, None) or telling_words(self.lexicon.entries.words)
        return ModelInfo("translation", text, truth, words[0], words)

    def example(self, index: int) -> Example:
        texts = self._task.corpus.pairs("val").texts
        return Example(*texts[np.random.default_rng(0).permutation(len(texts))[index % len(texts)]])

    def batch(self, step: int, rows: int) -> PairBatch:
        batch = self._task.batch(step)
        sides = batch.source, batch.decoder_input, batch.target
        # A batch is sorted by length, so its first rows would all look alike.
        spread = np.linspace(0, batch.rows - 1, min(rows, batch.rows)).round().astype(int)
        shown = [
            PairRow(*(list(map(self.lexicon.label, side[row].tolist())) for side in sides))
            for row in spread
        ]
        shapes = (batch.rows, batch.source.shape[1]), (batch.rows, batch.target.shape[1])
        return PairBatch(*shapes, shown, spread.tolist())

    @cached_property
    def _target_only(self) -> Tensor:
        seen = np.bincount(self._task.corpus.pairs("train").source.ids, None, self._tokenizer.size)
        return torch.from_numpy(np.flatnonzero(seen[: self._tokenizer.output_size] == 0))
