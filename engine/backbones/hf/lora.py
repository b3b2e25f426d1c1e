"""LoRA (Hu et al. 2021): the model stays frozen, and a small adapter beside each matrix learns.

A LoRA run keeps its base once, in its corpus folder, and its checkpoints hold the adapter alone.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch import nn

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.tokenization.stored import stored_file
from tx_tui.engine.backbones.quiet import quietly
from tx_tui.engine.runs.checkpoint_index import BASE_WEIGHTS, file_digest

_RECORD = "base.json"
BASE_FILES = BASE_WEIGHTS, _RECORD
_ONE_FILE = "1000TB"


class Base(msgspec.Struct):
    sha256: str
    name: str = ""
    """The model's name on the Hub, if the weights are still that model's."""
    is_local: bool = False
    """Whether the weights are those of the folder that the run started from."""


def store_base(model: Any, folder: Path, origin: str) -> None:
    """Saves a LoRA run's frozen model. `origin` names where it came from; a path is not stored."""
    with quietly():
        model.save_pretrained(folder, max_shard_size=_ONE_FILE)
    is_local = Path(origin).is_absolute()
    record = Base(file_digest(folder / BASE_WEIGHTS) or "", "" if is_local else origin, is_local)
    (folder / _RECORD).write_bytes(msgspec.json.encode(record))


def checked_base(folder: Path) -> Base:
    with stored_file(folder / _RECORD) as content:
        record = msgspec.json.decode(content, type=Base)
    if file_digest(folder / BASE_WEIGHTS) != record.sha256:
        raise UserError(f"{folder / BASE_WEIGHTS} is damaged or missing. Restore a copy.")
    return record


def with_adapter(model: Any, rank: int) -> Any:
    """Returns a `PeftModel` with a new adapter. A head for labels is trained whole."""
    import peft

    is_head = model.get_output_embeddings() is None
    heads = [
        name
        for name, part in model.named_children()
        if is_head and part is not model.base_model and list(part.parameters())
    ]
    if is_head and getattr(model.base_model, "pooler", None) is not None:
        heads.append("pooler")  # a classifier's is new, so an adapter has to carry all of it
    config = peft.LoraConfig(
        r=rank, lora_alpha=2 * rank, target_modules="all-linear", modules_to_save=heads or None
    )
    with quietly():
        return peft.get_peft_model(model, config)


def adapter_layers(model: nn.Module) -> list[Any]:
    """Returns the layers that `peft` has put into the model, for us or for a script."""
    return [
        part
        for part in model.modules()
        if type(part).__module__.startswith("peft.") and hasattr(part, "enable_adapters")
    ]


@contextmanager
def adapter_off(model: nn.Module) -> Iterator[None]:
    """Switches the adapter off for a block, so that the base model answers."""
    layers = [layer for layer in adapter_layers(model) if not layer.disable_adapters]
    if any(getattr(layer, "merged", False) for layer in layers):
        raise UserError(
            "This model's adapter is merged into its weights, so it has no base to ask."
        )
    # peft's switch also changes which weights are trained.
    trained = [(weight, weight.requires_grad) for weight in model.parameters()]
    try:
        for layer in layers:
            layer.enable_adapters(False)
        yield
    finally:
        for layer in layers:
            layer.enable_adapters(True)
        for weight, was_trained in trained:
            weight.requires_grad_(was_trained)


def under_autocast(model: Any) -> AbstractContextManager[object]:
    """Keeps peft from copying each layer's input to fp32, only for autocast to copy it back."""
    if not (hasattr(model, "peft_config") and torch.is_autocast_enabled(model.device.type)):
        return nullcontext()
    from peft.helpers import disable_input_dtype_casting

    return disable_input_dtype_casting(model)


@torch.no_grad()
def copy_adapter(source: nn.Module, target: nn.Module) -> None:
    weights = dict(source.named_parameters())
    for name, weight in target.named_parameters():
        if weight.requires_grad:
            weight.copy_(weights[name])
