import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from tx_tui.engine.config.presets import preset_config
from tx_tui.engine.config.schema import ModelConfig
from tx_tui.engine.models.gpt import Gpt2, Llama
from tx_tui.engine.models.norms import EPS, RMSNorm

SIZE, CONTEXT = 30, 12
CONFIG = ModelConfig(architecture="", width=16, heads=2, layers=2, feed_forward=24, context=CONTEXT)
IDS = torch.randint(SIZE, (3, CONTEXT), generator=torch.Generator().manual_seed(0))


@pytest.fixture(scope="module", params=[Gpt2, Llama])
def model(request):
    torch.manual_seed(0)
    model = request.param(CONFIG, SIZE, SIZE)
    for weight in model.parameters():
        weight.data += 0.3 * torch.randn_like(weight)
    return model


@given(place=st.integers(0, CONTEXT - 1), training=st.booleans())
def test_no_position_sees_its_future_and_each_sees_its_past(model, place, training):
    changed = IDS.clone()
    changed[:, place] = (changed[:, place] + 1) % SIZE
    model.train(training)
    moved = (model(changed) - model(IDS)).abs().amax(dim=(0, 2))
    assert not moved[:place].any()
    assert (moved[place:] > 1e-4).all()


@given(cuts=st.sets(st.integers(1, CONTEXT - 1)), training=st.booleans())
def test_reading_in_parts_with_a_cache_gives_the_same_scores(model, cuts, training):
    model.train(training)
    cache = model.new_cache()
    parts = [
        model.output(model.decode(part, cache)) for part in IDS.tensor_split(sorted(cuts), dim=1)
    ]
    torch.testing.assert_close(torch.cat(parts, dim=1), model(IDS), atol=1e-5, rtol=1e-5)


def test_fused_attention_has_the_gradients_of_the_plain_products(model):
    fused, plain = (
        torch.autograd.grad(
            model.train(mode).loss(IDS, None, IDS.flip(1).flatten(), 0), [*model.parameters()]
        )
        for mode in (True, False)
    )
    torch.testing.assert_close(fused, plain, atol=1e-4, rtol=1e-4)


def test_rms_norm_and_its_gradients_are_torchs():
    torch.manual_seed(0)
    norm, x = RMSNorm(8), torch.randn(2, 5, 8, requires_grad=True)
    norm.weight.data.normal_()
    ours, theirs = norm(x), functional.rms_norm(x, [8], norm.weight, EPS)
    torch.testing.assert_close(ours, theirs)
    grad = torch.randn_like(x)
    torch.testing.assert_close(
        *(torch.autograd.grad(result, [x, norm.weight], grad) for result in (ours, theirs))
    )


def test_the_textbook_model_has_as_many_parameters_as_nanogpts():
    with torch.device("meta"):
        model = Gpt2(preset_config("gpt", "textbook").model, 65, 65)
    assert sum(weight.numel() for weight in model.parameters()) == 10_745_088
