"""Weights, tokenizer and generation settings, as `from_pretrained` expects them."""

import shutil
from pathlib import Path
from typing import Any

import tokenizers
import transformers
from tokenizers.processors import TemplateProcessing
from torch import nn

from tx_tui.corpora.tokenization.tokenizer import SpecialIds, Tokenizer
from tx_tui.corpora.tokenization.verbatim_tokenizer import VerbatimTokenizer
from tx_tui.engine.export.hf import hf_model
from tx_tui.engine.models.decoding import LENGTH_PENALTY, never_written
from tx_tui.engine.models.gpt import Gpt
from tx_tui.engine.probes.adapters.pretrained.base import quietly
from tx_tui.engine.tasks.pretrained.task import FineTuning
from tx_tui.engine.tasks.task import AnyTask


def write_model(task: AnyTask, model: nn.Module, folder: Path, beam: int) -> None:
    if isinstance(task, FineTuning):
        _save(model, task.blueprint.tokenizer, folder)
        return
    hf = hf_model(model, task.config.model)
    context = task.config.model.context
    if hf.config.is_encoder_decoder:
        hf.generation_config = _generation_config(task.special, context, beam)
    elif isinstance(model, Gpt):
        hf.generation_config = transformers.GenerationConfig(
            pad_token_id=task.special.pad, suppress_tokens=list(task.special), max_length=context
        )
    _save(hf, _tokenizer(task.tokenizer, context, hf.config.is_encoder_decoder), folder)


def _save(hf: Any, tokenizer: Any, folder: Path) -> None:
    with quietly():
        hf.save_pretrained(folder)
    for weights in folder.glob("*.safetensors"):  # written for the owner alone, whatever the umask
        shutil.copymode(folder / "config.json", weights)
    tokenizer.save_pretrained(folder)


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
