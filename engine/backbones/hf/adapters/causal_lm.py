"""A `transformers` causal language model, as the probes need it."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from tx_tui.corpora.signs import show_spaces
from tx_tui.engine.backbones.hf.adapters.base import Pretrained
from tx_tui.engine.backbones.hf.lexicon import PretrainedLexicon
from tx_tui.engine.probes.adapters import samples
from tx_tui.engine.probes.adapters.base import AttentionWeights, Axes
from tx_tui.engine.probes.adapters.causal_lm import CausalLM, Reader
from tx_tui.engine.probes.adapters.examples import DefaultInputs, Examples
from tx_tui.engine.runs.queries import Unknown

_PROMPT = "The best way to learn a language is"
_UNFINISHED = "\ufffd"  # how the bytes of half a character are decoded
_CACHE_NAMES = ("cache", "past_key_values")  # it was renamed within transformers 5
_LOOK_BACK = 6  # tokens: more than a character has bytes


class SpacedLexicon(PretrainedLexicon):
    """To a model that writes, the space before a word is part of its token."""

    def added_text(self, before: Sequence[int], id: int) -> str:
        """A token alone can lose its space, or be a part of a character."""
        tail = list(before[-_LOOK_BACK:])
        old, new = (
            str(self._tokenizer.decode(ids, clean_up_tokenization_spaces=False)).rstrip(_UNFINISHED)
            for ids in (tail, [*tail, id])
        )
        return new[len(old) :]

    def label(self, id: int) -> str:
        return show_spaces(super().label(id))

    def labels(self, ids: Sequence[int]) -> list[str]:
        texts = (self.added_text(ids[:at], id) for at, id in enumerate(ids))
        return [show_spaces(text) or _UNFINISHED for text in texts]


class PretrainedCausalLM(Pretrained, CausalLM):
    lexicon: SpacedLexicon

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__(model, tokenizer)
        size = len(self.embeddings())
        self.lexicon = SpacedLexicon(tokenizer, size)
        self._after = []  # a text that goes on has no end
        settings = model.generation_config
        ends = settings.eos_token_id
        self.ends = frozenset([ends] if isinstance(ends, int) else ends or ())
        # A table is often padded to a round size, with rows that are no token.
        self.never_written = [*(settings.suppress_tokens or ()), *range(len(tokenizer), size)]
        bos = settings.bos_token_id
        self.start = self.row("\n") if bos is None or self._before else [bos]

    def row(self, text: str) -> list[int]:
        return self.lexicon.encode(text)

    def scores(self, row: Sequence[int]) -> Tensor:
        logits: Tensor = self._model(**self._inputs([row]), use_cache=False).logits
        return logits[0, len(self._before) :]

    def reader(self) -> Reader:
        ids = list(self._before)
        cache: dict[str, Any] = {}

        def read(part: Sequence[int]) -> Tensor:
            ids.extend(part)
            new = self.padded([part if cache else ids], 0)
            output = self._model(new, **cache, use_cache=True, logits_to_keep=1)
            cache.update({name: value for name, value in output.items() if name in _CACHE_NAMES})
            logits: Tensor = output.logits[0, -1]
            return logits

        return read

    def attention(self, row: Sequence[int]) -> tuple[AttentionWeights, Axes]:
        inputs = self._inputs([row])
        output = self._model(**inputs, output_attentions=True, use_cache=False)
        ids = inputs["input_ids"][0].tolist()
        return {"decoder": list(output.get("attentions") or ())}, {"decoder": (ids, ids)}

    def added_text(self, before: Sequence[int], id: int) -> str:
        return self.lexicon.added_text(before, id)

    def unknown(self, text: str) -> list[Unknown]:
        unk = self._tokenizer.unk_token_id
        words = () if unk in self.ends else dict.fromkeys(text.split())  # GPT-2 has one for both
        return [Unknown(word, []) for word in words if unk in self.row(word)]


class SamplePrompts(Examples):
    def __init__(self, model: PretrainedCausalLM) -> None:
        self._model = model

    def default_inputs(self) -> DefaultInputs:
        lexicon, english = self._model.lexicon, samples.ENGLISH
        is_english = set(english.words) <= set(lexicon.entries.words)
        words = english.words if is_english else samples.words_to_plot(lexicon)
        prompt = " ".join(words[:3]) if self._model.unknown(_PROMPT) else _PROMPT
        return DefaultInputs(prompt, None, words[0], words)
