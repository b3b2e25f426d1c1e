"""Our GPTs as the `transformers` classes of the same shape."""

import torch
import transformers

from tx_tui.engine.backbones.own.to_hf import NORM_EPS, Converted, renamed, stack_shape
from tx_tui.engine.config.schema import ModelConfig
from tx_tui.engine.models.gpt import Gpt2, Llama


def gpt2(model: Gpt2, config: ModelConfig) -> Converted:
    weights = renamed(model, "transformer.", {"embedding": "wte", "positions": "wpe"})
    weights["lm_head.weight"] = model.output.weight
    biased = renamed(model, "transformer.", {"norm": "ln_f"})
    names = {
        "attention_norm": "ln_1",
        "attention.qkv": "attn.c_attn",
        "attention.out": "attn.c_proj",
        "feed_forward_norm": "ln_2",
        "feed_forward.up": "mlp.c_fc",
        "feed_forward.down": "mlp.c_proj",
    }
    for depth, layer in enumerate(model.layers):
        biased |= renamed(layer, f"transformer.h.{depth}.", names)
    for name, weight in biased.items():
        weights[name] = weight.t()  # they keep a matrix as [in, out]
        weights[name.removesuffix("weight") + "bias"] = torch.zeros(len(weight))
    hf_config = transformers.GPT2Config(
        vocab_size=model.embedding.num_embeddings,
        n_positions=config.context,
        n_embd=config.width,
        n_layer=config.layers,
        n_head=config.heads,
        n_inner=config.feed_forward,
        activation_function="gelu",
        resid_pdrop=config.dropout,
        embd_pdrop=config.dropout,
        attn_pdrop=config.inner_dropout,
        layer_norm_epsilon=NORM_EPS,
        tie_word_embeddings=config.tie_embeddings,
        pad_token_id=model.special.pad,
        bos_token_id=None,
        eos_token_id=None,
    )
    return transformers.GPT2LMHeadModel(hf_config), weights


def llama(model: Llama, config: ModelConfig) -> Converted:
    weights = renamed(model, "model.", {"embedding": "embed_tokens", "norm": "norm"})
    weights["lm_head.weight"] = model.output.weight
    names = {
        "attention_norm": "input_layernorm",
        "attention.qkv": "self_attn.q_proj+self_attn.k_proj+self_attn.v_proj",
        "attention.out": "self_attn.o_proj",
        "feed_forward_norm": "post_attention_layernorm",
        "feed_forward.up": "mlp.gate_proj+mlp.up_proj",
        "feed_forward.down": "mlp.down_proj",
    }
    for depth, layer in enumerate(model.layers):
        weights |= renamed(layer, f"model.layers.{depth}.", names)
    hf_config = transformers.LlamaConfig(
        **stack_shape(model, config),
        rope_parameters={"rope_type": "default", "rope_theta": config.rotary_base},
        rms_norm_eps=NORM_EPS,
        attention_dropout=config.inner_dropout,
        bos_token_id=None,
        eos_token_id=None,
    )
    return transformers.LlamaForCausalLM(hf_config), weights
