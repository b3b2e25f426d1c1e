"""Sentences and batches of a corpus of pairs."""

from collections.abc import Callable

import numpy as np

from tx_tui.corpora.tokenization.corpus import Corpus
from tx_tui.engine.probes.adapters.examples import DefaultInputs, Examples
from tx_tui.engine.probes.adapters.lexicon import Lexicon
from tx_tui.engine.probes.adapters.samples import CAPTION_WORDS, NUMBER_WORDS, content_words
from tx_tui.engine.runs.queries import DrawExample, Example, PairBatch, PairRow, ShowBatch
from tx_tui.engine.tasks.seq2seq.batches import Pairs

_OPENING_TOKENS = 8  # its attention maps fit a small screen


class PairExamples(Examples):
    capabilities = DrawExample, ShowBatch

    def __init__(
        self, lexicon: Lexicon, corpus: Corpus, draw_batch: Callable[[int], Pairs]
    ) -> None:
        self._lexicon, self._corpus, self._draw_batch = lexicon, corpus, draw_batch

    def default_inputs(self) -> DefaultInputs:
        val = self._corpus.pairs("val")
        nearest = np.argsort(np.abs(val.source.lengths - _OPENING_TOKENS), kind="stable")
        # Of those, the one that repeats itself least: repeats blur the maps of the copy task.
        text, truth = val.texts[max(nearest[:20], key=lambda at: len(set(val.source[at])))]
        known = set(self._lexicon.entries.words)
        chosen = (words for words in (CAPTION_WORDS, NUMBER_WORDS) if known.issuperset(words))
        words = next(chosen, None) or content_words(self._lexicon.entries.words)
        return DefaultInputs(text, truth, words[0], words)

    def example(self, index: int) -> Example:
        texts = self._corpus.pairs("val").texts
        return Example(*texts[np.random.default_rng(0).permutation(len(texts))[index % len(texts)]])

    def batch(self, step: int, rows: int) -> PairBatch:
        batch = self._draw_batch(step)
        sides = batch.source, batch.decoder_input, batch.target
        # A batch is sorted by length, so its first rows would all look alike.
        spread = np.linspace(0, batch.rows - 1, min(rows, batch.rows)).round().astype(int)
        shown = [
            PairRow(*(list(map(self._lexicon.label, side[row].tolist())) for side in sides))
            for row in spread
        ]
        shapes = (batch.rows, batch.source.shape[1]), (batch.rows, batch.target.shape[1])
        return PairBatch(*shapes, shown, spread.tolist())
