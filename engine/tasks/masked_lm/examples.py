"""Passages and batches of a corpus of running text."""

from collections.abc import Callable
from functools import cached_property
from typing import cast

import numpy as np

from tx_tui.corpora.tokenization.corpus import Corpus, Sequences
from tx_tui.corpora.tokenization.tokenizer import Word
from tx_tui.corpora.tokenization.words import MASK_WORD, join_words
from tx_tui.engine.probes.adapters.base import MaskedLM
from tx_tui.engine.probes.adapters.examples import DefaultInputs, Examples
from tx_tui.engine.probes.adapters.samples import LATIN, words_to_plot
from tx_tui.engine.runs import queries
from tx_tui.engine.runs.queries import BatchToken, DrawExample, Example, MaskedBatch, ShowBatch
from tx_tui.engine.tasks.masked_lm.masking import MaskAction, MaskedWindows

_EXAMPLE_WORDS = 12  # at most, on either side of the mask
_LEAST_EXAMPLE_WORDS = 3
_SENTENCE_ENDS = frozenset(".?!。")


class TextExamples(Examples):
    capabilities = DrawExample, ShowBatch
    corpus: Corpus

    def __init__(
        self,
        model: MaskedLM,
        corpus: Corpus,
        draw_batch: Callable[[int], MaskedWindows],
        tries_latin: bool,
    ) -> None:
        self._tries_latin = tries_latin
        self._model, self._lexicon = model, model.lexicon
        self.corpus, self._draw_batch = corpus, draw_batch

    def default_inputs(self) -> DefaultInputs:
        if self._tries_latin and all(
            map(self._lexicon.knows, self._model.words(" ".join([LATIN.text, *LATIN.words[:3]])))
        ):
            names = [name for name in LATIN.words if self._can_spell(name)]
            if len(names) == len(LATIN.words) and self._can_spell(LATIN.word):
                return LATIN
        example, words = self.example(0), words_to_plot(self._lexicon)
        return DefaultInputs(example.text, example.truth, words[0], words)

    def example(self, index: int) -> Example:
        split = self.corpus.texts("val")
        at = int(self._maskable[index % len(self._maskable)])
        first, last = map(int, split.unbroken(at))
        start, stop = max(first, at - _EXAMPLE_WORDS), min(last, at + _EXAMPLE_WORDS + 1)
        before = [word.text for word in self._spelled(split.words, start, at)]
        truth, *after = (word.text for word in self._spelled(split.words, at, stop))
        before = _to_sentence_end(before[::-1], keep=False)[::-1]
        words = [*before, MASK_WORD, *_to_sentence_end(after, keep=True)]
        spelled = self._lexicon.spelled
        return Example(join_words(list(map(spelled, words))), spelled(truth))

    def batch(self, step: int, rows: int) -> MaskedBatch:
        batch, text = self._draw_batch(step), self.corpus.texts("train").words
        names = {action: cast(queries.MaskAction, action.name.lower()) for action in MaskAction}

        def token(id: int, action: int, word: int) -> BatchToken:
            seen = self._lexicon.label(id)
            truth = self._word(text, word).text if action >= MaskAction.MASKED else seen
            return BatchToken(seen, truth, names[MaskAction(action)])

        # Padded rows can be few, and one must be there to be seen.
        padded = np.flatnonzero(batch.actions[:, -1] == MaskAction.PADDING)[:1].tolist()
        places = sorted(list(dict.fromkeys([*padded, *range(batch.rows)]))[:rows])
        arrays = (array[places].tolist() for array in (batch.ids, batch.actions, batch.words))
        shown = [list(map(token, *row)) for row in zip(*arrays, strict=True)]
        counts = {
            name: int(np.count_nonzero(batch.actions == action)) for action, name in names.items()
        }
        return MaskedBatch((batch.rows, batch.ids.shape[1]), shown, counts, places)

    @cached_property
    def _maskable(self) -> np.ndarray:
        """The validation words that make fair examples, shuffled: whole, and not punctuation."""
        text = self.corpus.texts("val").words
        ids = [id for id, letters in enumerate(self._model.speller.letters) if letters.isalpha()]
        fair = np.flatnonzero((text.lengths == 1) & np.isin(text.ids[text.offsets[:-1]], ids))
        return np.random.default_rng(0).permutation(fair if len(fair) else len(text))

    def _can_spell(self, text: str) -> bool:
        return all(map(self._lexicon.can_spell, self._model.words(text)))

    def _word(self, text: Sequences, index: int) -> Word:
        ids = text[index].tolist()
        return Word(self.corpus.tokenizer.word(ids), ids)

    def _spelled(self, text: Sequences, start: int, stop: int) -> list[Word]:
        return [self._word(text, index) for index in range(max(0, start), min(stop, len(text)))]


def _to_sentence_end(words: list[str], keep: bool) -> list[str]:
    ends = (at for at, word in enumerate(words) if word in _SENTENCE_ENDS)
    end = next((at for at in ends if keep or at >= _LEAST_EXAMPLE_WORDS), len(words))
    return words[: end + keep]
