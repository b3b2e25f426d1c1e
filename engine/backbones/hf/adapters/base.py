"""What all `transformers` models have in common."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from tx_tui.engine.backbones.hf.lexicon import PretrainedLexicon
from tx_tui.engine.probes.adapters.base import AttentionWeights, Encoder, ModelAdapter

_UNSTATED = 10**9  # a tokenizer that knows no limit gives a larger one
_USUAL_CONTEXT = 2048
_WINDOW = 512


def frame(tokenizer: Any) -> tuple[list[int], list[int]]:
    """Returns the ids that the tokenizer puts before a text, and those that it puts after."""
    framed = tokenizer("a", return_special_tokens_mask=True)
    ids, added = framed["input_ids"], framed["special_tokens_mask"]
    return ids[: added.index(0)], ids[len(ids) - added[::-1].index(0) :]


def longest_row(config: Any, tokenizer: Any) -> int:
    length: int = tokenizer.model_max_length
    config = getattr(config, "text_config", None) or config
    if length > (positions := getattr(config, "max_position_embeddings", length)) > 0:
        length = positions - 2  # RoBERTa's kin count from 2
    return (length if length < _UNSTATED else _USUAL_CONTEXT) - sum(map(len, frame(tokenizer)))


class Pretrained(ModelAdapter):
    lexicon: PretrainedLexicon

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.module = self._model = model
        self._tokenizer = tokenizer
        self.lexicon = PretrainedLexicon(tokenizer, len(self.embeddings()))
        self._before, self._after = frame(tokenizer)
        # Filling a mask or translating takes many passes, so each reads only a window.
        window = _WINDOW - len(self._before) - len(self._after)
        self.context = min(window, longest_row(model.config, tokenizer))

    def embeddings(self) -> Tensor:
        table: Tensor = self._model.get_input_embeddings().weight.detach().float()
        return table

    def _inputs(self, rows: Sequence[Sequence[int]]) -> dict[str, Tensor]:
        framed = [[*self._before, *row, *self._after] for row in rows]
        return {
            "input_ids": self.padded(framed, self._tokenizer.pad_token_id or 0),
            "attention_mask": self.padded([[1] * len(row) for row in framed], 0),
        }


class PretrainedEncoder(Pretrained, Encoder):
    def vectors(self, rows: Sequence[Sequence[int]]) -> Tensor:
        vectors: Tensor = self._model.base_model(**self._inputs(rows))[0]
        return vectors[:, len(self._before) :]

    def read(self, row: Sequence[int]) -> tuple[list[int], AttentionWeights]:
        inputs = self._inputs([row])
        output = self._model(**inputs, output_attentions=True)
        return inputs["input_ids"][0].tolist(), {"encoder": list(output.attentions or ())}
