"""All of a pretrained model but its weights. A run keeps it in its corpus folder."""

import copy
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
import transformers
from torch import nn

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.tokenization.stored import stored_file
from tx_tui.engine.backbones.hf.loading import LOADING, auto_class, stored_config, stored_tokenizer
from tx_tui.engine.backbones.quiet import quietly
from tx_tui.engine.config.schema import ModelConfig
from tx_tui.engine.models.random_state import own_random_state
from tx_tui.engine.runs.checkpoint_index import BASE_WEIGHTS, WEIGHTS
from tx_tui.engine.runs.folder import RunFolder

_GENERATION, _TIES = "generation_config.json", "tied_weights.json"
# The playground reads the weights of attention, which only the eager kind gives.
_BUILDING = {"attn_implementation": "eager", "trust_remote_code": False}
_DROPOUT = re.compile(r"dropout|pdrop|layerdrop")
_INNER = re.compile(r"att(entio)?n|activation")
_PARTS = re.compile(r"(layers?|experts|groups|blocks)$")
_MOST_PARTS, _HARMLESS_NUMBERS = 1000, 10**8


@dataclass
class Blueprint:
    tokenizer: Any
    config: Any
    generation_config: Any
    ties: dict[str, str]
    """Maps a tied weight to the one it shares.

    The config can't say: loading unties those that differ.
    """

    @classmethod
    def of(cls, model: Any, tokenizer: Any) -> Self:
        first = {weight: name for name, weight in model.named_parameters()}
        every = model.named_parameters(remove_duplicate=False)
        ties = {name: first[weight] for name, weight in every if name != first[weight]}
        generation = getattr(model, "generation_config", None) or transformers.GenerationConfig()
        return cls(tokenizer, model.config, generation, ties)

    @classmethod
    def load(cls, folder: Path) -> Self:
        with quietly():
            _check_size(folder)
            with stored_file(folder / _TIES) as content:
                ties = json.loads(content)
            with stored_file(folder / _GENERATION) as content:
                generation = transformers.GenerationConfig.from_dict(json.loads(content))
            with stored_file(folder / "tokenizer_config.json"):
                tokenizer = stored_tokenizer(folder)
            return cls(tokenizer, stored_config(folder, str(folder)), generation, ties)

    def save(self, folder: Path) -> None:
        with quietly():
            self.tokenizer.save_pretrained(folder, save_jinja_files=False)
            self.config.save_pretrained(folder)
            self.generation_config.to_json_file(folder / _GENERATION)
        (folder / _TIES).write_text(json.dumps(self.ties))

    def new_model(self, settings: ModelConfig) -> Any:
        """Builds the model with random weights, all of them trainable."""
        with quietly():
            model = auto_class(self.config).from_config(
                self._with_dropout(settings), dtype=torch.float32, **_BUILDING
            )
        if model.can_generate():
            model.generation_config = copy.deepcopy(self.generation_config)
        own = dict(model.named_parameters(remove_duplicate=False))
        apart = {name: nn.Parameter(own[name].data.clone()) for name in own.keys() - self.ties}
        for name in own:
            _put(model, name, apart[self.ties.get(name, name)])
        return all_trainable(model).train()

    def frozen_model(self, settings: ModelConfig, folder: Path | None, dtype: torch.dtype) -> Any:
        """Loads the weights that `folder` holds. Without one, they are random."""
        auto, config = auto_class(self.config), self._with_dropout(settings)
        with quietly(), own_random_state():
            if folder:
                model = auto.from_pretrained(folder, config=config, dtype=dtype, **LOADING)
            else:
                model = auto.from_config(config, dtype=dtype, **_BUILDING)
        if model.can_generate():
            model.generation_config = copy.deepcopy(self.generation_config)
        return model

    def _with_dropout(self, settings: ModelConfig) -> Any:
        """Returns the config with the run's dropout rates, wherever the model has dropout."""
        config = copy.deepcopy(self.config)
        for key, value in vars(self.config).items():
            if _DROPOUT.search(key) and isinstance(value, float) and value:
                rate = settings.inner_dropout if _INNER.search(key) else settings.dropout
                setattr(config, key, 0.0 if "layerdrop" in key else float(rate))
        return config


def _check_size(folder: Path) -> None:
    """Refuses a config that names a larger model than the stored weights.

    Otherwise one line in a stranger's pack could have a huge model built.
    """
    stored_bytes = 0
    checkpoints = RunFolder(folder.parent).checkpoints_dir.glob(f"*/{WEIGHTS}")
    for path in folder / BASE_WEIGHTS, *checkpoints:
        with suppress(OSError):  # a live run prunes them
            stored_bytes = max(stored_bytes, path.stat().st_size)
    if not stored_bytes:
        return
    refusal = UserError(f"{folder}/config.json names a larger model than was saved. Get it again.")

    def few_parts(fields: dict[str, Any]) -> None:
        """Refuses a huge number of layers, which would fill memory even without weights."""
        counts = (value for key, value in fields.items() if _PARTS.search(key))
        if any(isinstance(count, int) and count > _MOST_PARTS for count in counts):
            raise refusal

    with stored_file(folder / "config.json") as content:
        json.loads(content, object_hook=few_parts)
    config = stored_config(folder, str(folder))
    with stored_file(folder / "config.json"), torch.device("meta"):
        model = auto_class(config).from_config(config, trust_remote_code=False)
    numbers = sum(each.numel() for each in (*model.parameters(), *model.buffers()))
    if numbers > stored_bytes + _HARMLESS_NUMBERS:
        raise refusal


def all_trainable(model: Any) -> Any:
    """Makes the parameters, which a checkpoint holds, just what `save_pretrained` writes.

    Marian's kin keep their output bias in a buffer, and their fixed positions in a parameter.
    """
    unsaved = set(getattr(model, "_keys_to_ignore_on_save", None) or ())
    for name, weight in list(model.named_parameters()):
        if name in unsaved:
            owner, _, attribute = name.rpartition(".")
            delattr(model.get_submodule(owner), attribute)
            model.get_submodule(owner).register_buffer(attribute, weight.detach())
    stored = model.state_dict().keys() - unsaved
    for name, buffer in list(model.named_buffers()):
        if name in stored and buffer.is_floating_point():
            _put(model, name, nn.Parameter(buffer))
    return model.requires_grad_()


def _put(model: nn.Module, name: str, weight: nn.Parameter) -> None:
    owner, _, attribute = name.rpartition(".")
    setattr(model.get_submodule(owner), attribute, weight)
