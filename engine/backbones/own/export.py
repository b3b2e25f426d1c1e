"""Weights, tokenizer and generation settings, as `from_pretrained` expects them."""

from typing import Any

import tokenizers
import transformers
from tokenizers.processors import TemplateProcessing
from torch import nn

from tx_tui.corpora.tokenization.tokenizer import SpecialIds, Tokenizer
from tx_tui.corpora.tokenization.verbatim_tokenizer import VerbatimTokenizer
from tx_tui.engine.backbones.own.to_hf import hf_model
from tx_tui.engine.config.schema import ModelConfig
from tx_tui.engine.models.decoding import LENGTH_PENALTY, never_written
from tx_tui.engine.models.gpt import Gpt


def as_stock(
    model: nn.Module, config: ModelConfig, tokenizer: Tokenizer, beam: int, labels: list[str]
) -> tuple[Any, Any]:
    hf, special, context = hf_model(model, config, labels), tokenizer.special, config.context
    if hf.config.is_encoder_decoder:
        hf.generation_config = _generation_config(special, context, beam)
    elif isinstance(model, Gpt):
        hf.generation_config = transformers.GenerationConfig(
            pad_token_id=special.pad, suppress_tokens=list(special), max_length=context
        )
    return hf, _tokenizer(tokenizer, context, hf.config.is_encoder_decoder)


def _generation_config(
    special: SpecialIds, context: int, beam: int
) -> transformers.GenerationConfig:
    return transformers.GenerationConfig(
        decoder_start_token_id=special.bos,
        eos_token_id=special.eos,
        pad_token_id=special.pad,
        suppress_tokens=never_written(special),
        max_length=context,
        num_beams=beam,
        length_penalty=LENGTH_PENALTY,
    )


def _tokenizer(
    own: Tokenizer, context: int, adds_eos: bool
) -> transformers.PreTrainedTokenizerFast:
    backend = tokenizers.Tokenizer.from_str(own.backend.to_str())
    names = {f"{role}_token": own.label(id) for role, id in own.special._asdict().items()}
    end = [names["eos_token"]] * adds_eos
    backend.post_processor = TemplateProcessing(
        single=["$A", *end],
        pair=["$A", "$B", *end],
        special_tokens=[(names["eos_token"], own.special.eos)],
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        **names,
        model_max_length=context,
        split_special_tokens=isinstance(own, VerbatimTokenizer),  # a typed [EOS] is five characters
        model_input_names=["input_ids", "attention_mask"],
    )
