"""A `transformers` masked language model, as the probes need it."""

import re
from collections.abc import Sequence
from typing import Any

import regex
import torch
from torch import Tensor

from tx_tui.corpora.tokenization.tokenizer import Word
from tx_tui.corpora.tokenization.words import MASK_WORD
from tx_tui.engine.probes.adapters.base import (
    AttentionWeights,
    MaskedLM,
)
from tx_tui.engine.probes.adapters.pretrained.base import Pretrained

_NEVER = -1000.0  # our exports rule a token out by an output bias far below this

_MASK = re.compile(r"(?i:\[MASK\])|\bMASK\b")
_INSIDE_WORD = regex.compile(r"\w\w")


class PretrainedMaskedLM(Pretrained, MaskedLM):
    """It offers pieces of words too, marked with `##`, just as the stock pipeline ranks them."""

    most_surprises = 100

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__(model, tokenizer)
        self.mask = tokenizer.mask_token_id
        self.fillers = torch.tensor(self.lexicon.ordinary_ids)
        bias = getattr(model.get_output_embeddings(), "bias", None)
        self._never = set() if bias is None else set(torch.where(bias < _NEVER)[0].tolist())

    def words(self, text: str) -> list[Word]:
        text = _MASK.sub(lambda _: self._tokenizer.mask_token, text)
        found = self._tokenizer(
            text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )
        words: list[Word] = []
        begin, end, last_word = 0, 0, None
        tokens = zip(found["input_ids"], found["offset_mapping"], found.word_ids(), strict=True)
        for id, (start, stop), word in tokens:
            # Some tokenizers know no end of a word but the space.
            joined = start < end or _INSIDE_WORD.match(text, max(0, start - 1))
            ids = [id]
            if words and word == last_word and (joined or not words[-1].text):
                ids = [*words.pop().ids, id]
            else:
                begin = start
            words.append(Word(MASK_WORD if id == self.mask else text[begin:stop].strip(), ids))
            end, last_word = stop, word
        return words

    def targets(self, word: Word) -> list[int]:
        if not self._never:
            return word.ids
        return [self._tokenizer.unk_token_id if word.ids[-1] in self._never else word.ids[-1]]

    def scores(self, rows: Sequence[Sequence[int]], places: Sequence[tuple[int, int]]) -> Tensor:
        which, positions = torch.tensor(places).T

        def keep_places(_module: object, _inputs: object, output: Any) -> None:
            # Scoring every token at every position would take gigabytes.
            output.last_hidden_state = output[0][None, which, positions + len(self._before)]

        with self._model.base_model.register_forward_hook(keep_places):
            logits: Tensor = self._model(**self._inputs(rows)).logits
        return logits[0]

    def vectors(self, rows: Sequence[Sequence[int]]) -> Tensor:
        vectors: Tensor = self._model.base_model(**self._inputs(rows))[0]
        return vectors[:, len(self._before) :]

    def read(self, row: Sequence[int]) -> tuple[list[int], AttentionWeights]:
        inputs = self._inputs([row])
        output = self._model(**inputs, output_attentions=True)
        return inputs["input_ids"][0].tolist(), {"encoder": list(output.attentions or ())}
