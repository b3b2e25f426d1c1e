"""What a task needs of the model under it, whether that is ours or a pretrained one."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.tokenization.corpus import Corpus
from tx_tui.engine.config.presets import architecture_of
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.probes.adapters.base import MaskedLM, Seq2Seq
from tx_tui.engine.probes.adapters.causal_lm import CausalLM
from tx_tui.engine.probes.adapters.labeller import Labeller

Ids = NDArray[np.int64]


class Frame(NamedTuple):
    """The ids that a model expects before and after a text, such as BERT's [CLS] and [SEP]."""

    before: Sequence[int] = ()
    after: Sequence[int] = ()

    def around(self, ids: NDArray[np.integer], lengths: Ids, pad: int) -> Ids:
        """Frames the first `lengths[row]` ids of each row, and pads the rest."""
        start, rows = len(self.before), np.arange(len(ids))[:, None]
        framed = np.full((len(ids), start + ids.shape[1] + len(self.after)), pad, np.int64)
        framed[:, :start] = self.before
        real = np.arange(ids.shape[1]) < lengths[:, None]
        framed[:, start : start + ids.shape[1]] = np.where(real, ids, pad)
        framed[rows, start + lengths[:, None] + np.arange(len(self.after))] = self.after
        return framed


class Backbone(ABC):
    """Owns the tokenizer, and builds, runs and exports the model.

    `inputs` are padded, framed ids: one tensor, or a source and a decoder's input. `wanted` holds
    the flat indices of the positions to score, in the last of them; None means all.
    """

    is_pretrained = False
    frame = Frame()
    """The ids around a text, or around a translator's source."""
    target_frame = Frame()
    instruction = ""
    """What begins each source, for a translator that must be told its task. It is in `frame`."""
    longest_branch = 0
    """The longest row that the model can read as part of a prefix tree. 0 if it can't read one."""
    frozen_dtype = torch.float32
    """The type of the weights that are not trained."""
    reads_frozen = True
    """Whether this rank loads the frozen weights itself, instead of being sent them."""

    def __init__(self, config: RunConfig, corpus: Corpus) -> None:
        self.config, self.corpus, self.tokenizer = config, corpus, corpus.tokenizer
        self.tokenizer.context = config.model.context

    @abstractmethod
    def new_model(self) -> Any:
        """Builds the model, with a head for the corpus's labels if it has any.

        The weights that it trains come from torch's current random state.
        """

    @abstractmethod
    def logits(self, model: Any, inputs: Sequence[Tensor], wanted: Tensor | None) -> Tensor:
        """Returns the scores of the wanted positions: [positions, tokens]."""

    @abstractmethod
    def loss(
        self,
        model: Any,
        inputs: Sequence[Tensor],
        wanted: Tensor | None,
        targets: Tensor,
        smoothing: float = 0.0,
        times: Tensor | None = None,
    ) -> Tensor:
        """Sums the cross-entropy of the wanted positions, each counted `times` times."""

    @abstractmethod
    def masked_lm(self, model: Any) -> MaskedLM: ...

    @abstractmethod
    def causal_lm(self, model: Any) -> CausalLM: ...

    @abstractmethod
    def seq2seq(self, model: Any) -> Seq2Seq: ...

    @abstractmethod
    def labeller(self, model: Any) -> Labeller: ...

    @abstractmethod
    def token_characters(self) -> Ids:
        """Counts the characters that each token of a causal model spells."""

    @abstractmethod
    def stock(self, model: nn.Module, beam: int) -> tuple[Any, Any]:
        """Returns the model and its tokenizer as objects of `transformers`."""

    def stock_adapter(self, model: nn.Module) -> tuple[Any, Any]:
        """Returns the model as an object of `peft`, and its tokenizer."""
        raise UserError("This run trained all its weights, so it has no adapter. Export it whole.")

    def export(self, model: nn.Module, folder: Path, beam: int, adapter: bool = False) -> None:
        """Writes the files for `from_pretrained`, or with `adapter` those for `peft`."""
        from tx_tui.engine.backbones.quiet import quietly

        stock_model, tokenizer = self.stock_adapter(model) if adapter else self.stock(model, beam)
        with quietly():
            # Left to itself, peft would ask the Hub whether the vocabulary has changed.
            stock_model.save_pretrained(
                folder, **{"save_embedding_layers": False} if adapter else {}
            )
            if adapter and stock_model.can_generate():  # its stop tokens may not be its base's
                stock_model.generation_config.to_json_file(folder / "generation_config.json")
        tokenizer.save_pretrained(folder)
        # safetensors writes its files for the owner alone, whatever the umask.
        for weights in folder.glob("*.safetensors"):
            shutil.copymode(folder / "tokenizer_config.json", weights)


def trained_weights(model: nn.Module) -> dict[str, nn.Parameter]:
    return {name: weight for name, weight in model.named_parameters() if weight.requires_grad}


def backbone_for(config: RunConfig, corpus: Corpus) -> Backbone:
    backbone: Backbone = resolve_name(architecture_of(config.model).backbone)(config, corpus)
    return backbone
