"""A run's GPT, as the probes need it."""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from tx_tui.corpora.common.signs import show_spaces
from tx_tui.corpora.tokenization.tokenizer import Word
from tx_tui.corpora.tokenization.verbatim_tokenizer import VerbatimTokenizer
from tx_tui.engine.models.gpt import Gpt
from tx_tui.engine.probes.adapters.base import AttentionWeights, Axes, attention_weights
from tx_tui.engine.probes.adapters.causal_lm import CausalLM, Reader
from tx_tui.engine.probes.adapters.lexicon import Entries, Lexicon
from tx_tui.engine.runs.queries import Unknown


class VerbatimLexicon(Lexicon):
    """A GPT's lexicon, whose entries are the characters, or else the words that are one token."""

    def __init__(self, tokenizer: VerbatimTokenizer) -> None:
        self._tokenizer = tokenizer
        self._space = "" if tokenizer.by_characters else " "
        self._by_label = {tokenizer.label(id): id for id in tokenizer.ordinary_ids}

    def spell(self, text: str) -> list[Word]:
        return [Word(word, self._ids(word)) for word in text.split()]

    def _ids(self, word: str) -> list[int]:
        id = self._by_label.get(show_spaces(self._space) + word, self._by_label.get(word))
        return self._tokenizer.encode(self._space + word) if id is None else [id]

    def label(self, id: int) -> str:
        return self._tokenizer.label(id)

    def can_spell(self, word: Word) -> bool:
        return bool(word.ids) and self._tokenizer.special.unk not in word.ids

    def count(self, word: str) -> int | None:
        return self._tokenizer.counts.get(word) if self._space else None

    @cached_property
    def entries(self) -> Entries:  # type: ignore[override]
        tokenizer, counts = self._tokenizer, self._tokenizer.counts
        words = [
            Word(tokenizer.texts[id][1:], [id])
            for id in tokenizer.ordinary_ids
            if tokenizer.texts[id].startswith(" ") and tokenizer.texts[id][1:] in counts
        ]
        words.sort(key=lambda word: -counts[word.text])
        return Entries.of(words or [Word(label, [id]) for label, id in self._by_label.items()])


class RunCausalLM(CausalLM):
    def __init__(self, model: Gpt, tokenizer: VerbatimTokenizer, context: int) -> None:
        self.module = self._model = model
        self.lexicon, self.context = VerbatimLexicon(tokenizer), context
        self.never_written = list(tokenizer.special)
        self._tokenizer = tokenizer
        known = (text for text in "\n " if text in tokenizer.texts)
        self.start = tokenizer.encode(next(known, tokenizer.texts[tokenizer.ordinary_ids[0]]))

    def embeddings(self) -> Tensor:
        return self._model.embedding.weight.detach()

    def row(self, text: str) -> list[int]:
        return self._tokenizer.encode(text)

    def scores(self, row: Sequence[int]) -> Tensor:
        scores: Tensor = self._model(self._ids(row))[0]
        return scores

    def reader(self, framed: bool = True) -> Reader:
        model, cache = self._model, self._model.new_cache()
        return lambda part: model.output(model.decode(self._ids(part), cache)[0, -1])

    def attention(self, row: Sequence[int]) -> tuple[AttentionWeights, Axes]:
        return attention_weights(self._model, self._ids(row)), {"decoder": (row, row)}

    def added_text(self, before: Sequence[int], id: int) -> str:
        return self._tokenizer.texts[id]

    def unknown(self, text: str) -> list[Unknown]:
        unk = self._tokenizer.special.unk
        missing = (each for each in dict.fromkeys(text) if unk in self.row(each))
        return [Unknown(show_spaces(character), []) for character in missing]

    def _ids(self, row: Sequence[int]) -> Tensor:
        return self._model.embedding.weight.new_tensor([row], dtype=torch.long)
