"""Opens a `transformers` model for the playground. No code or pickle of its own is ever run."""

import copy
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import safetensors
import torch
import transformers

from tx_tui.corpora.common.printable import printable
from tx_tui.corpora.errors import Caution, UserError
from tx_tui.corpora.spec import Progress, no_progress
from tx_tui.engine.backbones.hf import label_head
from tx_tui.engine.backbones.hf.adapters.causal_lm import PretrainedCausalLM, SamplePrompts
from tx_tui.engine.backbones.hf.adapters.examples import SampleSources, SampleTexts
from tx_tui.engine.backbones.hf.adapters.labeller import PretrainedLabeller, SampleSentence
from tx_tui.engine.backbones.hf.adapters.masked_lm import PretrainedMaskedLM
from tx_tui.engine.backbones.hf.adapters.seq2seq import PretrainedSeq2Seq, decoder_prompt
from tx_tui.engine.backbones.hf.files import ADAPTER_WEIGHTS, base_of_adapter, model_folder
from tx_tui.engine.backbones.hf.languages import language_ids, set_languages
from tx_tui.engine.backbones.quiet import quietly
from tx_tui.engine.machine.system import usable_memory
from tx_tui.engine.models.random_state import own_random_state
from tx_tui.engine.probes.answering import Answerer

_OFFLINE: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
LOADING: dict[str, Any] = {
    "use_safetensors": True,
    "attn_implementation": "eager",  # the fused kernels keep their weights to themselves
    **_OFFLINE,
}
_WAY_OUT = "Try hf:google-bert/bert-base-multilingual-cased or hf:google-t5/t5-small."


def load_pretrained(
    name: str, progress: Progress = no_progress, pair: str | None = None
) -> Answerer:
    """Loads `hf:NAME`, `hf:NAME@REVISION` or a folder, to answer on the CPU in fp32."""
    name = printable(name)
    model, tokenizer = open_pretrained(name, progress)
    if is_adapted(model) and not model.active_peft_config.is_prompt_learning:
        model = model.get_base_model()  # the adapter's layers are inside it
    with quietly(), _loading(name):
        takes_pair = pair is not None and set_languages(model, tokenizer, pair)
        answerer = answerer_for(model, tokenizer, name)
    if pair is not None and not takes_pair:
        warnings.warn(f"{name} takes no languages, so --pair has no effect.", Caution, stacklevel=3)
    elif pair is None and (ids := language_ids(tokenizer)):
        prompt = decoder_prompt(model)
        target = next(
            (code for code, id in ids.items() if id in prompt), "a language of its choice"
        )
        text = (
            f"{name} takes every text for {tokenizer.src_lang}, and writes {target}. "
            "Name the two languages after it, as in --pair de-en."
        )
        warnings.warn(text, Caution, stacklevel=3)
    return answerer


def open_pretrained(
    name: str,
    progress: Progress,
    check: Callable[[Any], object] = lambda _config: None,
    weight_bytes: int = 4,
    dtype: torch.dtype | str = torch.float32,
    needs_head: bool = True,
) -> tuple[Any, Any]:
    """Returns the model and its tokenizer; for a folder that `peft` wrote, a `PeftModel`.

    Before any weights are fetched, `check` sees the config, and a model is refused if the memory
    does not hold `weight_bytes` for each of its weights. Unless it `needs_head`, it may lack one.
    """

    @cache
    def checked_config(folder: Path) -> Any:
        check(config := stored_config(folder, name))
        _check_memory(config, name, weight_bytes)
        return config

    with quietly():
        folder = model_folder(name, progress, checked_config)
        if base := base_of_adapter(folder):
            with _loading(name):
                head = label_head.stored_head(folder)
            model, tokenizer = open_pretrained(
                base, progress, check, weight_bytes, dtype, needs_head and not head
            )
            with _loading(name), own_random_state():
                model = label_head.with_head(model, head, seed=0) if head else model
                return _adapted(model, tokenizer, folder)
        progress("Loading the model", 0, 0)
        config = checked_config(folder)
        with _loading(name), own_random_state():
            return _model(folder, config, name, dtype, needs_head), stored_tokenizer(folder)


def open_tokenizer(name: str, progress: Progress) -> tuple[Any, Any]:
    """Returns the model's config and its tokenizer, without fetching its weights."""
    with quietly():
        folder = model_folder(name, progress, lambda _: None, with_weights=False)
        base = base_of_adapter(folder)
        config, tokenizer = (
            open_tokenizer(base, progress) if base else (stored_config(folder, name), None)
        )
        if not base or (folder / "tokenizer_config.json").is_file():
            with _loading(name):
                tokenizer = stored_tokenizer(folder)
    return config, tokenizer


def is_adapted(model: Any) -> bool:
    """Whether this is a `PeftModel`. Asking does not import `peft`, which is slow to load."""
    return hasattr(model, "active_peft_config")


def _adapted(model: Any, tokenizer: Any, folder: Path) -> tuple[Any, Any]:
    import peft

    if (folder / "tokenizer_config.json").is_file():
        tokenizer = stored_tokenizer(folder)
    if (folder / "generation_config.json").is_file():
        model.generation_config = transformers.GenerationConfig.from_pretrained(folder)
    with safetensors.safe_open(folder / ADAPTER_WEIGHTS, "pt") as stored:
        # Training may have added tokens. Then peft saves the whole of the grown table.
        table = model.get_input_embeddings()
        own_name = next(name for name, part in model.named_modules() if part is table)
        for key in stored.keys():  # noqa: SIM118 (it is no dictionary)
            if key.endswith((f"{own_name}.weight", f"{own_name}.base_layer.weight")):
                model.resize_token_embeddings(stored.get_slice(key).get_shape()[0])
    with warnings.catch_warnings():
        # An adapter for another model would otherwise load as none, and the base would answer.
        warnings.filterwarnings("error", ".*missing adapter keys")
        adapted = peft.PeftModel.from_pretrained(model, str(folder), torch_device="cpu")
    return adapted.eval(), tokenizer


def _check_memory(config: Any, name: str, weight_bytes: int) -> None:
    with _loading(name), torch.device("meta"):
        model = auto_class(config).from_config(copy.deepcopy(config), trust_remote_code=False)
    needed, memory = weight_bytes * model.num_parameters(), usable_memory().total
    if needed > memory:
        way_out = "Try a smaller model" + (", or --set lora=16." if weight_bytes > 4 else ".")
        raise UserError(
            f"{name} needs {needed / 1e9:,.1f} GB, and there are {memory / 1e9:,.1f} GB. {way_out}"
        )


def stored_tokenizer(folder: Path) -> Any:
    return transformers.AutoTokenizer.from_pretrained(folder, **_OFFLINE)


def stored_config(folder: Path, name: str) -> Any:
    with _loading(name):
        settings, _ = transformers.PreTrainedConfig.get_config_dict(folder, **_OFFLINE)
        kind = printable(str(settings.get("model_type", "untyped")))
        if kind not in transformers.CONFIG_MAPPING:
            raise UserError(
                f"{name} ({kind}) would need code of its own, which tx-tui never runs. {_WAY_OUT}"
            )
        if "transformers_weights" in settings:  # it could name a pickle
            raise UserError(f"{name} names a file of weights in its config. Remove that line.")
        config = transformers.AutoConfig.from_pretrained(folder, **_OFFLINE)
    if auto_class(config) is None:
        raise UserError(f"{name} ({kind}) neither fills masks nor writes text. {_WAY_OUT}")
    return config


def auto_class(config: Any) -> Any:
    """The class that loads the model with its head, or None. BERT's kin have both kinds of head."""
    kind = type(config)
    if config.is_encoder_decoder:
        known = kind in transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING
        return transformers.AutoModelForSeq2SeqLM if known else None
    if kind in transformers.MODEL_FOR_MASKED_LM_MAPPING and not getattr(
        config, "is_decoder", False
    ):
        return label_head.auto_class(config) or transformers.AutoModelForMaskedLM
    known = kind in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    return transformers.AutoModelForCausalLM if known else None


def _model(folder: Path, config: Any, name: str, dtype: torch.dtype | str, needs_head: bool) -> Any:
    model, report = auto_class(config).from_pretrained(
        folder, dtype=dtype, output_loading_info=True, **LOADING
    )
    body = "" if needs_head else f"{model.base_model_prefix}."
    if missing := [key for key in report["missing_keys"] if key.startswith(body)]:
        raise UserError(
            f"{name} has no weights for {min(missing)}, so it would guess at "
            f"random: it was saved for another task. {_WAY_OUT}"
        )
    return model.eval().requires_grad_(False)


def answerer_for(model: Any, tokenizer: Any, name: str) -> Answerer:
    """Wraps a model that is in memory so that it can be questioned, even in training, unchanged."""
    if model.config.is_encoder_decoder:
        seq2seq = PretrainedSeq2Seq(model, tokenizer)
        return Answerer(seq2seq, SampleSources(seq2seq))
    if model.can_generate():
        causal_lm = PretrainedCausalLM(model, tokenizer)
        return Answerer(causal_lm, SamplePrompts(causal_lm))
    if is_adapted(model):
        raise UserError(
            f"{name} has a tuned prompt, which tx-tui reads only in a model that writes. "
            "An adapter such as LoRA works in any."
        )
    if tokenizer.is_fast and label_head.auto_class(model.config):
        if model.config.problem_type == "regression":
            raise UserError(f"{name} gives a number, not a label. {_WAY_OUT}")
        labeller = PretrainedLabeller(model, tokenizer)
        return Answerer(labeller, SampleSentence(labeller))
    if tokenizer.mask_token_id is None or not tokenizer.is_fast:
        raise UserError(f"{name} has no mask token, or no tokenizer.json. {_WAY_OUT}")
    masked_lm = PretrainedMaskedLM(model, tokenizer)
    return Answerer(masked_lm, SampleTexts(masked_lm))


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # a damaged file can raise anything
        cause = printable(str(error).strip().partition("\n")[0])[:200].rstrip(".")
        raise UserError(
            f"Can't load {name} ({cause or type(error).__name__}). Fetch or export it again."
        ) from None
