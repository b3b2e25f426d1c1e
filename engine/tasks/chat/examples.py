"""Questions and batches from a corpus of conversations."""

from collections.abc import Callable, Sequence

import numpy as np

from tx_tui.corpora.common.signs import LINE_BREAK
from tx_tui.corpora.records import Conversation
from tx_tui.engine.probes.adapters import samples
from tx_tui.engine.probes.adapters.examples import DefaultInputs, Examples
from tx_tui.engine.probes.adapters.lexicon import Lexicon
from tx_tui.engine.runs.queries import ChatBatch, ChatToken, DrawExample, Example, ShowBatch
from tx_tui.engine.tasks.chat.batches import ConversationBatch

_MOST_SHOWN_TOKENS = 4000


class ConversationExamples(Examples):
    capabilities = DrawExample, ShowBatch

    def __init__(
        self,
        lexicon: Lexicon,
        held_out: Sequence[Conversation],
        draw_batch: Callable[[int], ConversationBatch],
    ) -> None:
        self._lexicon, self._held_out, self._draw_batch = lexicon, held_out, draw_batch
        first = held_out[0][0]
        self.system_prompt = first.content if first.role == "system" else ""

    def default_inputs(self) -> DefaultInputs:
        example, words = self.example(0), samples.words_to_plot(self._lexicon)
        if samples.has_whole(self._lexicon, samples.ENGLISH.words):
            words = samples.ENGLISH.words
        return DefaultInputs(example.text, example.truth, words[0], words)

    def example(self, index: int) -> Example:
        """A conversation's first question, and the answer that follows."""
        messages = iter(self._held_out[index % len(self._held_out)])
        question = next(each.content for each in messages if each.role == "user")
        answer = next((each.content for each in messages if each.role == "assistant"), "")
        return Example(question.replace("\n", LINE_BREAK), answer)

    def batch(self, step: int, rows: int) -> ChatBatch:
        batch = self._draw_batch(step)
        fitting = np.count_nonzero(batch.lengths.cumsum() <= _MOST_SHOWN_TOKENS)
        shown = []
        for row, length in enumerate(batch.lengths[: min(rows, max(1, fitting))]):
            labels = self._lexicon.labels(batch.ids[row, :length].tolist())
            shown.append(list(map(ChatToken, labels, batch.scored[row].tolist())))
        shape, places = (batch.rows, batch.ids.shape[1]), list(range(len(shown)))
        return ChatBatch(shape, shown, places, batch.tokens, batch.predictions)
