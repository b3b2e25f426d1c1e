"""Taking a pretrained model in: is it for this task, does it fit, and what are its sizes."""

from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import safetensors.torch
import torch
import transformers
from msgspec.structs import replace

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.spec import Progress
from tx_tui.engine.backbones.hf import languages
from tx_tui.engine.backbones.hf.adapters.base import longest_row
from tx_tui.engine.backbones.hf.blueprint import Blueprint, all_trainable
from tx_tui.engine.backbones.hf.chat_template import fit_for_chat
from tx_tui.engine.backbones.hf.loading import (
    answerer_for,
    auto_class,
    is_adapted,
    open_pretrained,
    open_tokenizer,
)
from tx_tui.engine.config.fine_tuning import inherited
from tx_tui.engine.config.presets import all_tasks, task_info
from tx_tui.engine.config.schema import MAX_CONTEXT, RunConfig
from tx_tui.engine.config.sizing import training_bytes
from tx_tui.engine.runs.store.targets import hf_name

_FEED_FORWARD_NAMES = ("intermediate_size", "hidden_dim", "d_ff", "encoder_ffn_dim", "n_inner")


def fetch(config: RunConfig, progress: Progress, copy: Path | None) -> tuple[Any, Any, str]:
    """Returns the model, its tokenizer, and its name unless an adapter was merged into it.

    A sweep has its own `copy` of a local model.
    """
    name, lora = config.init_from, config.train.lora
    # With a GPU, the host only has to hold the weights on their way there.
    on_host = config.device == "cpu" or not torch.cuda.is_available()
    size = training_bytes(config) if on_host else 2 if lora else 8
    check = partial(_check_kind, config)
    dtype = "auto" if lora else torch.float32
    model, tokenizer = open_pretrained(
        str(copy or name), progress, check, size, dtype, not gets_new_head(config)
    )
    if is_adapted(model):
        if model.active_peft_config.is_prompt_learning:
            raise UserError(
                f"{name} is a tuned prompt, which can't be merged. Start from its base."
            )
        model, name = model.float().merge_and_unload(), ""
    answerer_for(model, tokenizer, config.init_from)  # it refuses a tokenizer that won't do
    return model, tokenizer, hf_name(name) or ""


def gets_new_head(config: RunConfig) -> bool:
    spec = task_info(config.task).pretrained
    return bool(spec and spec.other_heads)


def outline(config: RunConfig, name: str, progress: Progress) -> Blueprint:
    """Returns as much of the model as a preview of the data needs."""
    hf_config, tokenizer = open_tokenizer(name, progress)
    _check_kind(config, hf_config)
    return Blueprint(tokenizer, hf_config, transformers.GenerationConfig(), {})


def checkpoint_weights(model: Any) -> bytes:
    weights = all_trainable(model).named_parameters()
    return safetensors.torch.save({name: each.detach().contiguous() for name, each in weights})


def _check_kind(config: RunConfig, hf_config: Any) -> None:
    fitting = [
        task.name
        for task in all_tasks()
        if task.pretrained
        and auto_class(hf_config) in map(resolve_name, task.pretrained.auto_classes)
    ]
    if config.task not in fitting:
        raise UserError(
            f"{config.init_from} is no model for {config.task}. "
            f"Write `tx-tui train {fitting[0]} --from {config.init_from}`."
        )


def with_true_sizes(config: RunConfig, blueprint: Blueprint) -> RunConfig:
    hf = getattr(blueprint.config, "text_config", None) or blueprint.config
    context = min(MAX_CONTEXT, longest_row(blueprint.config, blueprint.tokenizer))
    if "model.context" not in inherited(config):
        context = min(context, config.model.context)
    sizes = (getattr(hf, name, None) for name in _FEED_FORWARD_NAMES)
    model = replace(
        config.model,
        width=hf.hidden_size,
        heads=getattr(hf, "num_attention_heads", 1),
        layers=hf.num_hidden_layers,
        feed_forward=next((size for size in sizes if isinstance(size, int)), 4 * hf.hidden_size),
        context=context,
        tie_embeddings=bool(blueprint.ties),
    )
    return replace(config, model=model)


def fit_for_task(config: RunConfig, blueprint: Blueprint) -> dict[str, str]:
    """Changes the blueprint, so that an export does the run's task. Returns the summary's lines."""
    if task_info(config.task).kind == "conversations":
        return fit_for_chat(blueprint.tokenizer, blueprint.generation_config)
    return _set_direction(config, blueprint)


def _set_direction(config: RunConfig, blueprint: Blueprint) -> dict[str, str]:
    """Makes the run's pair the one that the model translates."""
    tokenizer, pair = blueprint.tokenizer, config.data.pair
    if not blueprint.config.is_encoder_decoder:
        return {}
    if languages.language_ids(tokenizer):
        languages.set_languages(blueprint, tokenizer, pair)
        return {"Direction": f"{tokenizer.src_lang} to {tokenizer.tgt_lang}; --pair sets it"}
    if not (known := languages.instructions(blueprint.config)):
        return {}
    source, target = config.data.languages
    prefix = known.get(pair, f"translate {source} to {target}: ")
    tasks = {f"translation_{source}_to_{target}": {"prefix": prefix}}
    blueprint.config.task_specific_params = tasks
    return {"Direction": f"each source follows “{prefix.strip()}”; --pair sets it"}
