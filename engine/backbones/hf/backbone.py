"""A pretrained model under a task."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch import Tensor, nn
from torch.nn import functional

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.tokenization.corpus import Corpus
from tx_tui.engine.backbones.base import Backbone, Frame, Ids
from tx_tui.engine.backbones.hf import label_head, lora
from tx_tui.engine.backbones.hf.adapters.causal_lm import PretrainedCausalLM
from tx_tui.engine.backbones.hf.adapters.labeller import PretrainedLabeller
from tx_tui.engine.backbones.hf.adapters.masked_lm import PretrainedMaskedLM
from tx_tui.engine.backbones.hf.adapters.seq2seq import PretrainedSeq2Seq, decoder_prompt
from tx_tui.engine.backbones.hf.blueprint import Blueprint
from tx_tui.engine.backbones.hf.languages import instructions
from tx_tui.engine.backbones.hf.tokenizer import PretrainedTokenizer
from tx_tui.engine.backbones.quiet import quietly
from tx_tui.engine.config.presets import architecture_of
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.config.sizing import PLAIN_ATTENTION_TOKENS
from tx_tui.engine.models.attention import pick
from tx_tui.engine.models.random_state import own_random_state
from tx_tui.engine.runs.store.targets import hf_name

# These tell the order by the positions that they are given, and mix tokens by attention alone.
TREE_READERS = ("gemma2", "gemma3_text", "gpt2", "llama", "mistral", "phi3", "qwen2", "qwen3")
_PEFT_TASKS = {
    "transformers:AutoModelForCausalLM": "CAUSAL_LM",
    "transformers:AutoModelForSeq2SeqLM": "SEQ_2_SEQ_LM",
}


class PretrainedBackbone(Backbone):
    is_pretrained = True
    tokenizer: PretrainedTokenizer

    def __init__(self, config: RunConfig, corpus: Corpus) -> None:
        if not isinstance(corpus.tokenizer, PretrainedTokenizer):
            corpus = copy.copy(corpus)
            blueprint = Blueprint.load(corpus.folder)
            corpus.tokenizer = PretrainedTokenizer(blueprint, corpus.tokenizer.counts)
        super().__init__(config, corpus)
        tokenizer = self.tokenizer
        self.blueprint = tokenizer.blueprint
        self.frame = Frame(tokenizer.before, tokenizer.after)
        if self.blueprint.config.model_type in TREE_READERS:
            window = getattr(self.blueprint.config, "sliding_window", None)
            self.longest_branch = window or config.model.context
        if self.blueprint.config.is_encoder_decoder:
            self.instruction = "".join(instructions(self.blueprint.config).values()).strip()
            before = tokenizer.before + tokenizer.encode(self.instruction)
            self.frame = Frame(before, tokenizer.after)
            self.target_frame = Frame(decoder_prompt(self.blueprint)[1:], [tokenizer.special.eos])

    def new_model(self) -> Any:
        if not self.config.train.lora:
            return self.blueprint.new_model(self.config.model)
        return self._with_adapter(self.frozen_dtype).get_base_model().train()

    def logits(self, model: Any, inputs: Sequence[Tensor], wanted: Tensor | None) -> Tensor:
        ids, *written = inputs
        real = (ids != self.tokenizer.special.pad).long()
        if len(written) == 1:
            output = model(ids, attention_mask=real, decoder_input_ids=written[0], use_cache=False)
            return pick(output.logits, wanted).flatten(0, -2)
        # Padding comes last, so a causal model needs no mask: its pad token may be a real one too.
        options: dict[str, Any] = (
            {"use_cache": False} if model.can_generate() else {"attention_mask": real}
        )
        if written:
            positions, sees = written
            mask = torch.zeros_like(sees, dtype=model.dtype).where(
                sees, torch.finfo(model.dtype).min
            )
            options |= {"position_ids": positions, "attention_mask": mask[None, None]}
        with (
            lora.under_autocast(model),
            nullcontext() if wanted is None else _scoring_only(model, wanted),
            _fused_attention(model) if ids.shape[1] > PLAIN_ATTENTION_TOKENS else nullcontext(),
        ):
            logits: Tensor = model(ids, **options).logits
        return logits.flatten(0, -2)

    def loss(
        self,
        model: Any,
        inputs: Sequence[Tensor],
        wanted: Tensor | None,
        targets: Tensor,
        smoothing: float = 0.0,
        times: Tensor | None = None,
    ) -> Tensor:
        logits = self.logits(model, inputs, wanted).float()
        losses = functional.cross_entropy(
            logits, targets, reduction="none", label_smoothing=smoothing
        )
        loss = (losses if times is None else losses * times).sum()
        if not loss.requires_grad:
            return loss
        # The optimiser and DDP want a gradient for every weight, and a model may leave some unused.
        trained = [weight.sum() for weight in model.parameters() if weight.requires_grad]
        return loss + 0 * torch.stack(trained).sum()

    def masked_lm(self, model: Any) -> PretrainedMaskedLM:
        return PretrainedMaskedLM(model, self.blueprint.tokenizer)

    def causal_lm(self, model: Any) -> PretrainedCausalLM:
        return PretrainedCausalLM(model, self.blueprint.tokenizer)

    def seq2seq(self, model: Any) -> PretrainedSeq2Seq:
        return PretrainedSeq2Seq(model, self.blueprint.tokenizer)

    def labeller(self, model: Any) -> PretrainedLabeller:
        labeller = PretrainedLabeller(model, self.blueprint.tokenizer)
        labeller.context = self.config.model.context  # it reads as it was trained to
        return labeller

    def token_characters(self) -> Ids:
        return self.tokenizer.characters

    def stock(self, model: nn.Module, beam: int) -> tuple[Any, Any]:
        if self.config.train.lora:
            model = self._adapted_copy(model).merge_and_unload()
        return model, self.blueprint.tokenizer

    def stock_adapter(self, model: nn.Module) -> tuple[Any, Any]:
        if not self.config.train.lora:
            return super().stock_adapter(model)
        name, _, revision = self._base.name.partition("@")
        if self._base.is_local:
            name = hf_name(self.config.init_from) or ""
        if not name:
            raise UserError(
                "This adapter's base is a model that only this run holds, so peft could not load "
                "it by name. Export the merged model instead."
            )
        adapted = self._adapted_copy(model)
        settings = adapted.peft_config["default"]
        settings.base_model_name_or_path, settings.revision = name, revision or None
        settings.task_type = _PEFT_TASKS.get(architecture_of(self.config.model).model)
        if (data := self.corpus.summary).labels:
            settings.task_type = "TOKEN_CLS" if data.tags_words else "SEQ_CLS"
        return adapted, self.blueprint.tokenizer

    def export(self, model: nn.Module, folder: Path, beam: int, adapter: bool = False) -> None:
        super().export(model, folder, beam, adapter)
        if adapter and (data := self.corpus.summary).labels:
            head = label_head.StoredHead(data.labels, data.tags_words)
            (folder / label_head.HEAD_FILE).write_bytes(msgspec.json.encode(head))

    @cached_property
    def _base(self) -> lora.Base:
        return lora.checked_base(self.corpus.folder)

    def _with_adapter(self, dtype: torch.dtype) -> Any:
        folder = self.corpus.folder if self.reads_frozen and self._base else None
        base = self.blueprint.frozen_model(self.config.model, folder, dtype)
        return lora.with_adapter(base, self.config.train.lora)

    def _adapted_copy(self, model: nn.Module) -> Any:
        """Copies the model and its adapter in fp32.

        Merging into bf16 would round off much of the adapter.
        """
        with own_random_state():
            adapted = self._with_adapter(torch.float32)
        lora.copy_adapter(model, adapted.get_base_model())
        return adapted.eval()


@contextmanager
def _fused_attention(model: Any) -> Iterator[None]:
    """Uses fused attention for a block.

    The playground's plain kind takes memory as length squared.
    """
    with quietly(), suppress(ValueError):  # some models have no other kind
        model.set_attn_implementation("sdpa")
    try:
        yield
    finally:
        model.set_attn_implementation("eager")


def _scoring_only(model: Any, wanted: Tensor) -> AbstractContextManager[object]:
    """Lets only the wanted positions reach the head, which is much of a small model's work."""

    def before_head(_head: object, inputs: tuple[Tensor]) -> Tensor:
        return pick(inputs[0], wanted)[None]

    def after_body(_body: object, _inputs: object, output: Any) -> None:
        output.last_hidden_state = pick(output[0], wanted)[None]

    # Some causal models call only a part of their body, and some BERTs only a part of their head.
    hook: AbstractContextManager[object] = (
        model.get_output_embeddings().register_forward_pre_hook(before_head)
        if model.can_generate()
        else model.base_model.register_forward_hook(after_body)
    )
    return hook
