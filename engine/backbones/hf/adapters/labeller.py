"""A `transformers` classifier or tagger, as the probes need it."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from tx_tui.corpora.labelled import Span
from tx_tui.engine.backbones.hf import label_head
from tx_tui.engine.backbones.hf.adapters.base import PretrainedEncoder
from tx_tui.engine.probes.adapters import samples
from tx_tui.engine.probes.adapters.examples import DefaultInputs, Examples
from tx_tui.engine.probes.adapters.labeller import Labeller

_ENGLISH = "Ada Lovelace loved her visit to the Royal Society in London."
_LATIN = "Gallia est omnis divisa in partes tres."


def located(tokenizer: Any, size: int, text: str) -> tuple[list[int], list[Span]]:
    """Returns a text's ids and their spans. An id that the model's `size` lacks becomes unknown."""
    found = tokenizer(
        text,
        add_special_tokens=False,
        split_special_tokens=True,  # a [PAD] in a text is no padding
        return_offsets_mapping=True,
        verbose=False,
    )
    ids = [id if id < size else tokenizer.unk_token_id or 0 for id in found["input_ids"]]
    return ids, found["offset_mapping"]


class PretrainedLabeller(PretrainedEncoder, Labeller):
    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__(model, tokenizer)
        config = model.config
        self.labels = label_head.labels_of(config)
        self.tags_words = label_head.auto_class(config) is label_head.TAGGER
        self._is_multi_label = not self.tags_words and (
            len(self.labels) == 1 or config.problem_type == "multi_label_classification"
        )

    def located(self, text: str) -> tuple[list[int], list[Span]]:
        return located(self._tokenizer, self.vocabulary_size, text)

    def logits(self, rows: Sequence[Sequence[int]]) -> Tensor:
        logits: Tensor = self._model(**self._inputs(rows)).logits
        return logits[:, len(self._before) :] if self.tags_words else logits

    def shares(self, logits: Tensor) -> Tensor:
        return logits.sigmoid() if self._is_multi_label else super().shares(logits)


class SampleSentence(Examples):
    def __init__(self, model: PretrainedLabeller) -> None:
        self._model = model

    def default_inputs(self) -> DefaultInputs:
        text = min(_ENGLISH, _LATIN, key=lambda it: len(self._model.row(it)) / len(it))
        words = samples.words_to_plot(self._model.lexicon)
        return DefaultInputs(text, None, words[0], words)
