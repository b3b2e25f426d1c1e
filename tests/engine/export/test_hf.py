import pytest
import torch
from msgspec.structs import replace

from tx_tui.corpora.tokenization.tokenizer import BOS, EOS, PAD
from tx_tui.engine.backbones.own.to_hf import hf_model
from tx_tui.engine.config.presets import PRESETS, TASKS, preset_config
from tx_tui.engine.models.bert import ModernBert, NotebookBert
from tx_tui.engine.models.encoder_decoder import EncoderDecoder
from tx_tui.engine.models.gpt import Gpt, Gpt2, Llama

VOCABULARY, OUTPUTS = 90, 70
CLASSES = {
    "notebook-bert": (NotebookBert, "MegatronBertForMaskedLM"),
    "modern-bert": (ModernBert, "ModernBertForMaskedLM"),
    "encoder-decoder": (EncoderDecoder, "PegasusForConditionalGeneration"),
    "gpt2": (Gpt2, "GPT2LMHeadModel"),
    "llama": (Llama, "LlamaForCausalLM"),
}
SHAPES = {
    preset_config(task, preset, source).model: f"{task}-{preset}-{source}"
    for task, source in [*((task, None) for task in TASKS), ("translate", "numbers")]
    for preset in PRESETS
}


def shaken_model(config):
    """Fresh norms are 1 and fresh biases 0, which would hide a mix-up among them."""
    torch.manual_seed(0)
    build = CLASSES[config.architecture][0]
    model = build(config, VOCABULARY, VOCABULARY if issubclass(build, Gpt) else OUTPUTS).eval()
    for weight in model.requires_grad_(False).parameters():
        weight += torch.randn_like(weight) * (0.2 if weight.dim() == 1 else 0.02)
    return model


@torch.no_grad()
def assert_same_logits(config):
    model = shaken_model(config)
    hf = hf_model(model, config)
    assert type(hf).__name__ == CLASSES[config.architecture][1]
    ids = torch.randint(5, VOCABULARY, (2, min(config.context, 64)))
    ids[1, 6], ids[1, 7:] = EOS, PAD
    if config.architecture == "encoder-decoder":
        target = torch.randint(5, OUTPUTS, (2, 9)).index_fill(1, torch.tensor(0), BOS)
        ours, theirs = model(ids, target), hf(ids, ids != PAD, decoder_input_ids=target).logits
    elif isinstance(model, Gpt):
        ours, theirs = model(ids), hf(ids).logits
    else:
        ours, theirs = model(ids)[ids != PAD], hf(ids, ids != PAD).logits[ids != PAD]
    assert ours.std() > 0.1
    torch.testing.assert_close(theirs[..., : model.output.size], ours, atol=1e-4, rtol=0)
    assert theirs.shape[-1] == VOCABULARY
    assert not theirs.softmax(-1)[..., model.output.size :].any()


@pytest.mark.parametrize("config", SHAPES, ids=SHAPES.get)
def test_every_preset_loads_into_an_hf_class_with_equal_logits(config):
    assert_same_logits(replace(config, layers=min(config.layers, 2)))  # the rest are alike


@pytest.mark.parametrize("tied", [True, False])
@pytest.mark.parametrize("architecture", CLASSES)
def test_so_do_changed_settings(architecture, tied):
    shape = {"width": 24, "heads": 3, "layers": 4, "feed_forward": 20, "context": 12}
    config = preset_config("copy").model
    assert_same_logits(replace(config, architecture=architecture, tie_embeddings=tied, **shape))


def test_converting_leaves_the_callers_random_numbers_alone():
    config = preset_config("copy").model
    model = shaken_model(config)
    before = torch.get_rng_state()
    hf_model(model, config)
    assert torch.equal(torch.get_rng_state(), before)
