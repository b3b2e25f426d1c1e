"""Questions to the model of somebody's script, which must be left exactly as it was found."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import torch
from torch import nn
from torch.nn.parallel import DataParallel, DistributedDataParallel

from tx_tui.corpora.errors import UserError
from tx_tui.engine.runs.queries import Answer, Query
from tx_tui.engine.training.profiling.hooks import is_sharded
from tx_tui.engine.watching.inside.undisturbed import undisturbed
from tx_tui.engine.watching.remote import NO_MODEL

if TYPE_CHECKING:
    from tx_tui.engine.probes.answering import Answerer

_LANGUAGE_MODELS = (
    "ForMaskedLM",
    "ForCausalLM",
    "LMHeadModel",
    "ForConditionalGeneration",
    "MTModel",
)


def _unwrapped(model: nn.Module) -> nn.Module:
    """Unwraps a model from `torch.compile` and from DDP, which would wait for the other ranks."""
    if isinstance(model, DistributedDataParallel | DataParallel):
        return _unwrapped(model.module)
    compiled = dict(model.named_children()).get("_orig_mod")
    return model if compiled is None else _unwrapped(compiled)


def _language_model(model: Any) -> Any:
    """The model itself, or the one inside a wrapper such as PEFT's or Lightning's."""
    for part in model.modules():
        tuning = getattr(part, "active_peft_config", None)
        if tuning and tuning.is_prompt_learning:  # the tuned prompt is the wrapper's
            return None if _language_model(part.base_model) is None else part
        kinds = (kind for kind in type(part).__mro__ if kind.__module__.startswith("transformers"))
        if any(kind.__name__.endswith(_LANGUAGE_MODELS) for kind in kinds):
            return part
    return None


class LiveModel:
    def __init__(self, model: object, tokenizer: Any) -> None:
        self.module = _unwrapped(model) if isinstance(model, nn.Module) else None
        weights = list(self.module.parameters()) if self.module is not None else []
        self.parameters = sum(w.numel() for w in weights if not nn.parameter.is_lazy(w))
        self.device = weights[0].device.type if weights else ""
        self._model: Any = None if self.module is None else _language_model(self.module)
        self._tokenizer = getattr(tokenizer, "tokenizer", tokenizer)  # a processor holds one
        self.obstacle = ""
        """Why it can't be questioned."""
        if self.module is not None and is_sharded(self.module):
            self.obstacle = "A model that is sharded among ranks can't be questioned. Use DDP."
        elif self._model is None or tokenizer is None:
            self.obstacle = NO_MODEL

    def answer(self, query: Query) -> Answer:
        with self._reading():
            return self._answerer.answer(query)

    @cached_property
    def _answerer(self) -> "Answerer":
        from tx_tui.engine.backbones.hf.loading import answerer_for

        # On a GPU, an id past the table's end would end the script.
        if len(self._tokenizer) > len(self._model.get_input_embeddings().weight):
            raise UserError("The tokenizer has more tokens than the model. Give `watch` its own.")
        # A fast tokenizer remembers how it was last told to pad and truncate.
        return answerer_for(self._model, copy.deepcopy(self._tokenizer), "The script's model")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        device = next(self._model.parameters()).device
        with undisturbed(self._model), torch.autocast(device.type, enabled=False):
            from tx_tui.engine.backbones.quiet import quietly

            with quietly():
                # Fused kernels give no attention maps. The method came with transformers 4.54.
                if hasattr(self._model, "set_attn_implementation"):
                    self._model.set_attn_implementation("eager")
                yield
