"""Prompts and batches of a stream of text."""

import re
from collections.abc import Callable

import numpy as np

from tx_tui.corpora.common.signs import LINE_BREAK
from tx_tui.corpora.tokenization.tokenizer import Tokenizer
from tx_tui.engine.probes.adapters.examples import DefaultInputs, Examples
from tx_tui.engine.probes.adapters.lexicon import Lexicon
from tx_tui.engine.probes.adapters.samples import content_words
from tx_tui.engine.runs.queries import DrawExample, Example, ShowBatch, WindowBatch
from tx_tui.engine.tasks.causal_lm.windows import Stream, Windows

_PROMPT_CHARACTERS = 28
_SEARCHED_TOKENS = 2000
_PLOTTED_CHARACTERS = "aeiouAEIOUbdtsnrBDTSNR.,;!?"
# Where a prompt may start, best first: a paragraph, a sentence, a line, a word, anywhere.
_STARTS = [re.compile(rf"{before}(?=\S)") for before in (r"\n\n", r"[.!?。]\s+", r"\n", " ", "")]


class StreamExamples(Examples):
    capabilities = DrawExample, ShowBatch

    def __init__(
        self,
        tokenizer: Tokenizer,
        lexicon: Lexicon,
        held_out: Stream,
        draw_batch: Callable[[int], Windows],
    ) -> None:
        self._tokenizer, self._lexicon = tokenizer, lexicon
        self._held_out, self._draw_batch = held_out, draw_batch

    def default_inputs(self) -> DefaultInputs:
        known = self._lexicon.entries.words
        letters = tuple(each for each in _PLOTTED_CHARACTERS if each in known)
        by_letters = (
            all(len(word) == 1 for word in known) and len(letters) > len(_PLOTTED_CHARACTERS) / 2
        )
        words, example = letters if by_letters else content_words(known), self.example(0)
        return DefaultInputs(example.text, example.truth, words[0], words)

    def example(self, index: int) -> Example:
        """A few words of the validation text, and how it goes on."""
        last = max(0, len(self._held_out) - 4 * _PROMPT_CHARACTERS)
        at = int(np.random.default_rng(abs(index)).integers(last + 1)) if index else 0
        text = self._tokenizer.decode(self._held_out[at : at + _SEARCHED_TOKENS].tolist())
        found = (pattern.search(text[:-_PROMPT_CHARACTERS]) for pattern in _STARTS)
        text = text[next((match.end() for match in found if match), 0) :]
        cut = max(text.rfind(space, 0, _PROMPT_CHARACTERS) for space in " \n")
        prompt = text[: cut if cut > _PROMPT_CHARACTERS // 3 else _PROMPT_CHARACTERS].rstrip()
        truth = text[len(prompt) : len(prompt) + 3 * _PROMPT_CHARACTERS]
        return Example(prompt.replace("\n", LINE_BREAK), truth)

    def batch(self, step: int, rows: int) -> WindowBatch:
        batch = self._draw_batch(step)
        tokens = np.concatenate([batch.ids, batch.targets[:, -1:]], axis=1)[:rows].tolist()
        shown = [self._lexicon.labels(row) for row in tokens]
        return WindowBatch((batch.rows, batch.ids.shape[1]), shown, list(range(len(shown))))
