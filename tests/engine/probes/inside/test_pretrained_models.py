import copy

import numpy as np
import pytest
import torch
import transformers as hf

from tests.engine.probes import hf_models
from tests.engine.probes.inside.test_own_models import flat
from tx_tui.engine.backbones.hf.loading import answerer_for
from tx_tui.engine.runs import queries as q

SMALL = hf_models.ENCODER
PAIR = {"layers": 2, "attention_heads": 2, "ffn_dim": 16}
ENDS = {"pad_token_id": 0, "eos_token_id": 3, "decoder_start_token_id": 2}
# The settings, the list of layers, and the matrix in a layer that reads its heads.
CLASSES = {
    hf.BertForMaskedLM: (SMALL, "bert.encoder.layer", "attention.output.dense"),
    hf.MegatronBertForMaskedLM: (SMALL, "bert.encoder.layer", "attention.output.dense"),
    hf.GPT2LMHeadModel: (SMALL, "transformer.h", "attn.c_proj"),
    hf.LlamaForCausalLM: (SMALL | {"num_key_value_heads": 1}, "model.layers", "self_attn.o_proj"),
    hf.T5ForConditionalGeneration: (
        {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 2, "num_heads": 2, **ENDS},
        "decoder.block",
        "layer.1.EncDecAttention.o",
    ),
    hf.MarianMTModel: (
        {f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in PAIR.items()}
        | {"d_model": 16, "init_std": 0.5, **ENDS},
        "model.decoder.layers",
        "encoder_attn.out_proj",
    ),
}
TEXT = "Rome is the [MASK] of Italy"


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    return hf.AutoTokenizer.from_pretrained(hf_models.bert(tmp_path_factory.mktemp("bert")))


def build(kind, settings, tokenizer, attention="eager"):
    torch.manual_seed(0)
    config = kind.config_class(vocab_size=len(tokenizer), attn_implementation=attention, **settings)
    return kind(config).eval()


def asker(model, tokenizer):
    return answerer_for(model, tokenizer, "tiny").answer


@pytest.fixture(params=CLASSES, ids=lambda kind: kind.__name__)
def model(request, tokenizer):
    return build(request.param, CLASSES[request.param][0], tokenizer)


def test_a_head_that_is_off_is_one_that_nothing_reads(model, tokenizer):
    _, layers, reader = CLASSES[type(model)]
    plain, ask = copy.deepcopy(model), asker(model, tokenizer)
    weight = plain.get_submodule(f"{layers}.0.{reader}").weight.data
    (weight.T if "c_proj" in reader else weight)[:, 8:] = 0  # GPT-2 keeps it as [in, out]
    head = q.Head(ask(q.Attend(TEXT)).maps[-1].kind, 0, 1)
    whole = ask(q.Lens(TEXT))
    found = ask(q.Without((head,), q.Lens(TEXT)))
    assert flat(found) == pytest.approx(flat(asker(plain, tokenizer)(q.Lens(TEXT))), abs=1e-5)
    assert found.layers != whole.layers and ask(q.Lens(TEXT)) == whole
    ranked = ask(q.RankHeads(TEXT))
    assert not ranked.on_validation and head in [each.head for each in ranked.heads]


def test_the_lens_is_the_model_cut_short(model, tokenizer):
    short = copy.deepcopy(model)
    del short.get_submodule(CLASSES[type(model)][1])[1]
    settings = short.config
    setattr(
        settings, "num_decoder_layers" if settings.is_encoder_decoder else "num_hidden_layers", 1
    )
    first, last = asker(model, tokenizer)(q.Lens(TEXT, 3)).layers
    (expected,) = asker(short, tokenizer)(q.Lens(TEXT, 3)).layers
    assert flat(first) == pytest.approx(flat(expected), abs=1e-5) and first != last


def test_the_stages_are_those_of_the_models_own_pass(model, tokenizer):
    ask = asker(model, tokenizer)
    for attention in ask(q.Attend(TEXT)).maps[3::4]:
        head = q.Head(attention.kind, 1, 1)
        stages = ask(q.StepThrough(TEXT, head)).stages
        x = {stage.name: np.array(stage.values, float) for stage in stages}
        table = model.get_input_embeddings().weight.detach().numpy()
        assert x["Token vectors"] == pytest.approx(table[x["Tokens"][:, 0].astype(int)], abs=1e-5)
        has_table = model.config.model_type not in ("t5", "llama")
        assert bool(stages[2].shape) == has_table
        if model.config.model_type != "t5":
            assert x["Scores"] == pytest.approx(x["Queries"] @ x["Keys"].T / 8**0.5, abs=1e-3)
        elif head.kind != "cross":
            assert "distance" in stages[7].does
        powers = np.exp(x["Scores"]) * ~np.isnan(x["Masked scores"])
        assert x["Weights"] == pytest.approx(powers / powers.sum(1, keepdims=True), abs=1e-4)
        assert x["Weights"] == pytest.approx(np.array(attention.weights), abs=1e-5)
        assert x["Mixed"] == pytest.approx(x["Weights"] @ x["Values"], abs=1e-3)


def test_a_head_is_switched_off_in_the_fused_kernel_too(tokenizer):
    question = q.Without((q.Head("encoder", 0, 1),), q.FillMask(TEXT))
    eager, fused = (
        asker(build(hf.BertForMaskedLM, SMALL, tokenizer, attention), tokenizer)(question)
        for attention in ("eager", "sdpa")
    )
    assert eager.masks and flat(fused) == pytest.approx(flat(eager), abs=1e-5)


def test_a_class_that_cannot_be_opened_says_so(tokenizer):
    ask = asker(build(hf.AlbertForMaskedLM, SMALL, tokenizer), tokenizer)
    off = q.Without((q.Head("encoder", 0, 0),), q.FillMask(TEXT))
    for question in (q.Lens(TEXT), q.StepThrough(TEXT), q.RankHeads(TEXT), off):
        assert "can't open the layers of AlbertForMaskedLM" in ask(question).reason
    assert ask(q.FillMask(TEXT)).masks


def test_a_hybrid_models_heads_have_the_numbers_of_their_own_layers(tokenizer):
    kinds = ["conv", "full_attention", "conv", "full_attention"]
    settings = SMALL | {"num_hidden_layers": 4, "num_key_value_heads": 1, "layer_types": kinds}
    model = build(hf.Lfm2ForCausalLM, settings, tokenizer)
    plain, ask = copy.deepcopy(model), asker(model, tokenizer)
    assert {each.layer for each in ask(q.Attend(TEXT)).maps} == {1, 3}
    assert {each.head.layer for each in ask(q.ScoreHeads()).heads} == {1, 3}
    heads = ask(q.StepThrough(TEXT)).heads
    plain.model.layers[3].self_attn.out_proj.weight.data.zero_()
    off = ask(q.Without(tuple(head for head in heads if head.layer == 3), q.Lens(TEXT)))
    assert off.final == pytest.approx(asker(plain, tokenizer)(q.Lens(TEXT)).final)
    assert off.final != pytest.approx(ask(q.Lens(TEXT)).final)
    assert "layers 2, 4" in ask(q.StepThrough(TEXT, q.Head("decoder", 0, 0))).reason


def test_writing_on_does_not_copy_the_embedding_table(tokenizer, monkeypatch):
    answerer = answerer_for(build(hf.GPT2LMHeadModel, SMALL, tokenizer).bfloat16(), tokenizer, "")
    query = q.Generate("Rome", 2, 0, 0, 0, written=(5, 6, 7))
    first = answerer.answer(query)
    monkeypatch.setattr(answerer._model, "embeddings", None)
    assert answerer.answer(query).tokens == first.tokens
