from pkgutil import resolve_name

import pytest
import torch

from tx_tui.corpora.errors import UserError
from tx_tui.engine.backbones.own.to_hf import hf_model
from tx_tui.engine.config.presets import architecture_of
from tx_tui.engine.config.schema import ModelConfig
from tx_tui.engine.models.bert import ModernBert
from tx_tui.engine.models.encoder_decoder import DecoderCache, EncoderDecoder
from tx_tui.engine.models.gpt import Gpt

OWN = {
    "notebook-bert": "learned",
    "modern-bert": "rotary",
    "encoder-decoder": "sinusoidal",
    "gpt2": "learned",
    "llama": "rotary",
}
IDS = torch.tensor([[5, 6, 7, 8, 9]])


def build(architecture, positions):
    shape = {"width": 16, "heads": 2, "layers": 1, "feed_forward": 16, "context": 12}
    config = ModelConfig(architecture=architecture, positions=positions, **shape)
    torch.manual_seed(0)
    return resolve_name(architecture_of(config).model)(config, 20, 20).eval(), config


def last(model, ids):
    return (model(ids, ids) if isinstance(model, EncoderDecoder) else model(ids))[0, -1]


@pytest.mark.parametrize("positions", ["learned", "sinusoidal", "rotary"])
@pytest.mark.parametrize("architecture", OWN)
def test_each_model_takes_each_kind_of_positions(architecture, positions):
    model, config = build(architecture, positions)
    tables = [name for name, _ in model.named_parameters() if "positions" in name]
    assert len(tables) == (positions == "learned")
    turns = any(type(module).__name__ == "Rotary" for module in model.modules())
    assert turns == (positions == "rotary")
    # One layer without positions could not tell these apart.
    assert (last(model, IDS) - last(model, IDS[:, [1, 0, 2, 3, 4]])).abs().max() > 1e-6

    if positions == OWN[architecture]:
        assert torch.equal(last(model, IDS), last(build(architecture, "auto")[0], IDS))
    else:
        with pytest.raises(UserError, match=f"no class for {architecture} with {positions}"):
            hf_model(model, config)

    if isinstance(model, Gpt):
        cache = model.new_cache()
        stepwise = [model.output(model.decode(id[None], cache)) for id in IDS.T]
        torch.testing.assert_close(stepwise[-1][0, -1], last(model, IDS))
    elif isinstance(model, EncoderDecoder):
        cache = DecoderCache(1)
        stepwise = [model.decode(id[None], *model.encode(IDS), cache) for id in IDS.T]
        torch.testing.assert_close(model.output(stepwise[-1])[0, -1], last(model, IDS))


@pytest.mark.parametrize(("width", "base"), [(12, 30), (192, 30), (96, 10_000)])
def test_with_locality_each_head_starts_with_that_score_for_its_own_neighbour(width, base):
    shape = {"width": width, "heads": 6, "layers": 1, "feed_forward": 16, "context": 12}
    config = ModelConfig(architecture="modern-bert", rotary_base=base, locality=5, **shape)
    attention = ModernBert(config, 20, 20).layers[0].attention
    seen = []
    attention.hooks.scores.register_forward_hook(lambda *call: seen.append(call[-1]))
    attention.eval()(torch.zeros(1, 9, width), None)

    peaks, keys = seen[0][0, :, 4].max(dim=-1)
    assert peaks.tolist() == pytest.approx([5, 5, 0, 5, 5, 0], abs=1e-4)
    assert (keys[peaks > 1] - 4).tolist() == [-1, 1, -2, 2]
    assert not seen[0][0, 2::3].any()
