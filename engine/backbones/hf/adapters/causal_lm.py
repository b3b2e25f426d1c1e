"""A `transformers` causal language model, as the probes need it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from torch import Tensor

from tx_tui.corpora.common.signs import show_spaces
from tx_tui.engine.backbones.hf.adapters.base import Pretrained, longest_row
from tx_tui.engine.backbones.hf.chat_template import PretrainedTemplate
from tx_tui.engine.backbones.hf.lexicon import PretrainedLexicon
from tx_tui.engine.backbones.hf.lora import adapter_layers, adapter_off
from tx_tui.engine.probes.adapters import samples
from tx_tui.engine.probes.adapters.base import AttentionWeights, Axes
from tx_tui.engine.probes.adapters.causal_lm import CausalLM, Reader
from tx_tui.engine.probes.adapters.examples import DefaultInputs, Examples
from tx_tui.engine.runs.queries import Unknown

_PROMPT = "The best way to learn a language is"
_QUESTION = "What is the best way to learn a language?"
_UNFINISHED = "\ufffd"  # how the bytes of half a character are decoded
_CACHE_NAMES = ("cache", "past_key_values")  # it was renamed within transformers 5
_READ_AT_ONCE = 512  # tokens: plain attention's memory grows with their number
_TUNED = -1  # stands for a tuned prompt's vector, which is no token
_LOOK_BACK = 6  # tokens: more than a character has bytes


class SpacedLexicon(PretrainedLexicon):
    """The lexicon of a causal model, in which the space before a word is part of its token."""

    def added_text(self, before: Sequence[int], id: int) -> str:
        """Returns the text that a token adds.

        Decoded alone, it could lose a space or be half a character.
        """
        tail = list(before[-_LOOK_BACK:])
        old, new = (
            str(self._tokenizer.decode(ids, clean_up_tokenization_spaces=False)).rstrip(_UNFINISHED)
            for ids in (tail, [*tail, id])
        )
        return new[len(old) :]

    def label(self, id: int) -> str:
        return show_spaces(super().label(id))

    def labels(self, ids: Sequence[int]) -> list[str]:
        real = [id for id in ids if id != _TUNED]
        texts = (
            self.added_text(real[max(0, at - _LOOK_BACK) : at], id) for at, id in enumerate(real)
        )
        tuned = [f"[P{number + 1}]" for number in range(len(ids) - len(real))]
        return tuned + [show_spaces(text) or _UNFINISHED for text in texts]


class PretrainedCausalLM(Pretrained, CausalLM):
    lexicon: SpacedLexicon

    def __init__(self, model: Any, tokenizer: Any) -> None:
        # A tuned prompt lives in peft's wrapper, which puts it before the text.
        tuning = getattr(model, "active_peft_config", None)
        self._prompted = model if tuning and tuning.is_prompt_learning else None
        model = model.get_base_model() if tuning else model
        super().__init__(model, tokenizer)
        self.context = longest_row(model.config, tokenizer) - getattr(
            tuning, "num_virtual_tokens", 0
        )
        self.template = PretrainedTemplate(tokenizer) if tokenizer.chat_template else None
        self.has_base = bool(self._prompted is not None or adapter_layers(model))
        size = self.vocabulary_size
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
        logits: Tensor = self._from_the_start(**self._inputs([row]), use_cache=False).logits
        return logits[0, -len(row) :]

    def reader(self, framed: bool = True) -> Reader:
        ids = list(self._before) if framed else []
        cache: dict[str, Any] = {}
        options = {"use_cache": True, "logits_to_keep": 1}

        def read(part: Sequence[int]) -> Tensor:
            for start in range(0, len(part), _READ_AT_ONCE):
                ids.extend(new := part[start : start + _READ_AT_ONCE])
                if cache:
                    output = self._model(self.padded([new], 0), **cache, **options)
                else:
                    output = self._from_the_start(input_ids=self.padded([ids], 0), **options)
                cache.update({name: kept for name, kept in output.items() if name in _CACHE_NAMES})
            logits: Tensor = output.logits[0, -1]
            return logits

        return read

    @contextmanager
    def as_base(self) -> Iterator[None]:
        prompted, self._prompted = self._prompted, None
        try:
            with adapter_off(self._model):
                yield
        finally:
            self._prompted = prompted

    def _from_the_start(self, **inputs: Any) -> Any:
        return (self._model if self._prompted is None else self._prompted)(**inputs)

    def attention(self, row: Sequence[int]) -> tuple[AttentionWeights, Axes]:
        inputs = self._inputs([row])
        output = self._from_the_start(**inputs, output_attentions=True, use_cache=False)
        layers, ids = list(output.get("attentions") or ()), inputs["input_ids"][0].tolist()
        rows = columns = ids
        if self._prompted is not None and layers:  # a tuned prefix is looked at, but has no rows
            rows, columns = ([_TUNED] * (size - len(ids)) + ids for size in layers[0].shape[2:])
        return {"decoder": layers}, {"decoder": (rows, columns)}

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
        prompt = _QUESTION if self._model.template else _PROMPT
        prompt = " ".join(words[:3]) if self._model.unknown(prompt) else prompt
        return DefaultInputs(prompt, None, words[0], words)
