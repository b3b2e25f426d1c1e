"""Each of our models as the `transformers` class of the same shape: mostly a renaming."""

from collections.abc import Callable, Mapping, Sequence
from pkgutil import resolve_name
from typing import Any, cast

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional

from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.presets import architecture_of
from tx_tui.engine.config.schema import ModelConfig
from tx_tui.engine.models.bert import Bert, ModernBert, NotebookBert
from tx_tui.engine.models.encoder_decoder import EncoderDecoder
from tx_tui.engine.models.gpt import Gpt
from tx_tui.engine.models.output import OutputLayer
from tx_tui.engine.models.random_state import own_random_state

Weights = dict[str, Tensor]
Converted = tuple[transformers.PreTrainedModel, Weights]

NEVER = -1e4  # the score of a token that our model can't predict; it fits fp16
NORM_EPS = 1e-5  # torch's default, which our models keep


def hf_model(
    model: nn.Module, config: ModelConfig, labels: Sequence[str] = ()
) -> transformers.PreTrainedModel:
    """Converts a model. Its logits are ours, and about `NEVER` for tokens beyond our output.

    With `labels`, the model is a BERT that scores those.
    """
    own = getattr(model, "own_positions", config.positions)
    if config.positions not in ("auto", own):
        raise UserError(
            f"transformers has no class for {config.architecture} with {config.positions} "
            f"positions. Train with model.positions={own}, or export only the --embeddings."
        )
    with own_random_state(), torch.no_grad():
        convert: Callable[..., Converted] = resolve_name(architecture_of(config).to_hf)
        hf, weights = convert(model, config)
        if labels:
            hf, weights = _with_labels(cast(Bert, model), hf.config, weights, labels)
        hf.load_state_dict(weights)
    hf.eval()
    return hf


def _with_labels(model: Bert, config: Any, weights: Weights, labels: Sequence[str]) -> Converted:
    """Gives a converted masked language model the head for labels."""
    config.id2label = dict(enumerate(labels))
    config.label2id = {label: index for index, label in enumerate(labels)}
    config.tie_word_embeddings = False
    names = {"output": "classifier"}
    if isinstance(model, NotebookBert):
        names["norm"] = "bert.encoder.ln"
        names |= {"head.0": "bert.pooler.dense"} if model.labels_texts else {}
    auto: Any = transformers.AutoModelForTokenClassification
    if model.labels_texts:
        auto = transformers.AutoModelForSequenceClassification
    hf = auto.from_config(config)
    weights = weights | renamed(model, "", names)
    return hf, {name: weights[name] for name in hf.state_dict()}


def renamed(module: nn.Module, prefix: str, names: Mapping[str, str]) -> Weights:
    """Renames a module's weights by `names`, ours to theirs.

    `a+b+c` cuts a fused product in parts.
    """
    weights = {}
    for ours, theirs in names.items():
        parts = theirs.split("+")
        for kind, tensor in module.get_submodule(ours).named_parameters():
            for part, piece in zip(parts, tensor.chunk(len(parts)), strict=True):
                weights[f"{prefix}{part}.{kind}"] = piece
    return weights


def _padded(table: Tensor, rows: int) -> Tensor:
    return functional.pad(table, (0, 0, 0, rows - len(table)))


def _whole_output(output: OutputLayer, size: int) -> tuple[Tensor, Tensor]:
    bias = functional.pad(output.bias, (0, size - output.size), value=NEVER)
    return _padded(output.weight, size), bias


def stack_shape(model: Bert | Gpt, config: ModelConfig) -> dict[str, Any]:
    """Returns the model's sizes, under the names that most configs of `transformers` share."""
    return {
        "vocab_size": model.embedding.num_embeddings,
        "hidden_size": config.width,
        "intermediate_size": config.feed_forward,
        "num_hidden_layers": config.layers,
        "num_attention_heads": config.heads,
        "max_position_embeddings": config.context,
        "tie_word_embeddings": config.tie_embeddings,
        "pad_token_id": model.special.pad,
    }


def megatron_bert(model: NotebookBert, config: ModelConfig) -> Converted:
    size, width = model.embedding.num_embeddings, config.width
    tables = {"embedding": "word_embeddings", "positions": "position_embeddings"}
    weights = renamed(model, "bert.embeddings.", tables)
    weights["bert.embeddings.token_type_embeddings.weight"] = torch.zeros(1, width)
    names = {
        "attention_norm": "attention.ln",
        "attention.qkv": "attention.self.query+attention.self.key+attention.self.value",
        "attention.out": "attention.output.dense",
        "feed_forward_norm": "ln",
        "feed_forward.up": "intermediate.dense",
        "feed_forward.down": "output.dense",
    }
    for depth, layer in enumerate(model.layers):
        prefix = f"bert.encoder.layer.{depth}."
        weights |= renamed(layer, prefix, names)
        for part in ("query", "key", "value"):
            weights[f"{prefix}attention.self.{part}.bias"] = torch.zeros(width)
        # They divide the scores by √head size, and the notebook by √width.
        query = f"{prefix}attention.self.query.weight"
        weights[query] = weights[query] * config.heads**-0.5

    # Their head has a dense layer, a ReLU and a second norm, which must all do nothing. No
    # normalised value is below -√width, so lifted by more it passes the ReLU, and the second
    # norm takes the lift away again.
    output, bias = _whole_output(model.output, size)
    weights |= {
        "bert.encoder.ln.weight": torch.ones(width),
        "bert.encoder.ln.bias": torch.zeros(width),
        "cls.predictions.transform.dense.weight": torch.eye(width),
        "cls.predictions.transform.dense.bias": torch.full((width,), width**0.5 + 1),
        "cls.predictions.transform.LayerNorm.weight": model.norm.weight * (1 + NORM_EPS) ** 0.5,
        "cls.predictions.transform.LayerNorm.bias": model.norm.bias,
        "cls.predictions.decoder.weight": output,
        "cls.predictions.decoder.bias": bias,
        "cls.predictions.bias": bias,
    }
    hf_config = transformers.MegatronBertConfig(
        **stack_shape(model, config),
        hidden_act="relu",
        hidden_dropout_prob=config.dropout,
        attention_probs_dropout_prob=config.inner_dropout,
        type_vocab_size=1,
        layer_norm_eps=NORM_EPS,
    )
    return transformers.MegatronBertForMaskedLM(hf_config), weights


def modern_bert(model: ModernBert, config: ModelConfig) -> Converted:
    size = model.embedding.num_embeddings
    names = {
        "embedding": "model.embeddings.tok_embeddings",
        "embedding_norm": "model.embeddings.norm",
        "norm": "model.final_norm",
        "head.0": "head.dense",
        "head.2": "head.norm",
    }
    weights = renamed(model, "", names)
    weights["decoder.weight"], weights["decoder.bias"] = _whole_output(model.output, size)
    names = {
        "attention_norm": "attn_norm",
        "attention.qkv": "attn.Wqkv",
        "attention.out": "attn.Wo",
        "feed_forward_norm": "mlp_norm",
        "feed_forward.up": "mlp.Wi",
        "feed_forward.down": "mlp.Wo",
    }
    for depth, layer in enumerate(model.layers):
        weights |= renamed(layer, f"model.layers.{depth}.", names)
        if config.locality:  # their one switch also gives the heads' output a bias
            weights[f"model.layers.{depth}.attn.Wo.bias"] = torch.zeros(config.width)
    hf_config = transformers.ModernBertConfig(
        **stack_shape(model, config),
        attention_bias=config.locality > 0,
        layer_types=["full_attention"] * config.layers,
        rope_parameters={  # no layer slides, but transformers 5.0 wants both
            kind: {"rope_type": "default", "rope_theta": config.rotary_base}
            for kind in ("full_attention", "sliding_attention")
        },
        hidden_activation="silu",
        classifier_activation="gelu",
        classifier_pooling="mean",  # there is no first token that stands for the text
        norm_eps=NORM_EPS,
        embedding_dropout=config.dropout,
        attention_dropout=config.inner_dropout,
        mlp_dropout=config.inner_dropout,
        bos_token_id=model.special.bos,
        eos_token_id=model.special.eos,
        cls_token_id=model.special.bos,
        sep_token_id=model.special.eos,
    )
    return transformers.ModernBertForMaskedLM(hf_config), weights


def pegasus(model: EncoderDecoder, config: ModelConfig) -> Converted:
    size = model.embedding.num_embeddings
    output, bias = _whole_output(model.output, size)
    weights = {
        "model.shared.weight": model.embedding.weight,
        "model.encoder.embed_tokens.weight": model.embedding.weight,
        "model.decoder.embed_tokens.weight": _padded(model.target_embedding.weight, size),
        "lm_head.weight": output,
        "final_logits_bias": bias[None],
    }
    encoder_names = {
        "attention_norm": "self_attn_layer_norm",
        "attention.qkv": "self_attn.q_proj+self_attn.k_proj+self_attn.v_proj",
        "attention.out": "self_attn.out_proj",
        "feed_forward_norm": "final_layer_norm",
        "feed_forward.up": "fc1",
        "feed_forward.down": "fc2",
    }
    decoder_names = encoder_names | {
        "cross_attention_norm": "encoder_attn_layer_norm",
        "cross_attention.query": "encoder_attn.q_proj",
        "cross_attention.key_value": "encoder_attn.k_proj+encoder_attn.v_proj",
        "cross_attention.out": "encoder_attn.out_proj",
    }
    for stack, names in ("encoder", encoder_names), ("decoder", decoder_names):
        weights[f"model.{stack}.embed_positions.weight"] = model.positions
        weights |= renamed(model, f"model.{stack}.", {f"{stack}_norm": "layer_norm"})
        for depth, layer in enumerate(model.get_submodule(stack).children()):
            weights |= renamed(layer, f"model.{stack}.layers.{depth}.", names)
    hf_config = transformers.PegasusConfig(
        vocab_size=size,
        d_model=config.width,
        max_position_embeddings=config.context,
        encoder_layers=config.layers,
        decoder_layers=config.layers,
        encoder_ffn_dim=config.feed_forward,
        decoder_ffn_dim=config.feed_forward,
        encoder_attention_heads=config.heads,
        decoder_attention_heads=config.heads,
        activation_function="relu",
        scale_embedding=True,
        dropout=config.dropout,
        attention_dropout=config.inner_dropout,
        activation_dropout=config.inner_dropout,
        tie_word_embeddings=config.tie_embeddings,
        pad_token_id=model.special.pad,
        decoder_start_token_id=model.special.bos,
        eos_token_id=model.special.eos,
        forced_eos_token_id=None,
    )
    return transformers.PegasusForConditionalGeneration(hf_config), weights
