import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.distributions import Categorical, kl_divergence
from torch.nn import functional

from tx_tui.engine.models.attention import Softmax
from tx_tui.engine.models.dropout import Dropout
from tx_tui.engine.models.output import IGNORED, OutputLayer
from tx_tui.engine.models.positions import Rotary


def check_with_gradients(loss, expected, inputs, tolerance):
    ours, theirs = ([total, *torch.autograd.grad(total / 7, inputs)] for total in (loss, expected))
    for one, other in zip(ours, theirs, strict=True):
        assert (one - other).norm() < tolerance * other.norm()


@pytest.mark.parametrize("smoothing", [0, 0.1])
@pytest.mark.parametrize(("bf16", "tolerance"), [(False, 1e-5), (True, 2e-2)])
def test_the_chunked_loss_is_cross_entropy(smoothing, bf16, tolerance):
    torch.manual_seed(0)
    output = OutputLayer(8, 3000, tied_to=nn.Embedding(4000, 8))
    x = torch.randn(700, 8, requires_grad=True)
    targets = torch.randint(3000, (700,)).index_fill(0, torch.tensor([3, 698, 699]), IGNORED)
    with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
        loss = output.loss(x, targets, smoothing)
    assert "Chunked" in loss.grad_fn.name()
    scores = x @ output.weight[:3000].T + output.bias
    expected = functional.cross_entropy(scores, targets, reduction="sum", label_smoothing=smoothing)
    check_with_gradients(loss, expected, (x, output.weight, output.bias), tolerance)


@pytest.mark.parametrize("smoothing", [0, 0.1])
@pytest.mark.parametrize(("bf16", "tolerance"), [(False, 1e-5), (True, 2e-2)])
def test_the_chunked_loss_of_two_passes_is_r_drops(smoothing, bf16, tolerance):
    torch.manual_seed(0)
    output = OutputLayer(8, 3000, tied_to=nn.Embedding(4000, 8))
    x = (torch.randn(351, 8) + 0.3 * torch.randn(2, 351, 8)).requires_grad_()
    targets = torch.randint(3000, (351,)).index_fill(0, torch.tensor([3, 160, 350]), IGNORED)
    with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
        loss = output.loss_of_two_passes(x, targets, smoothing, 2.5)
    assert "Chunked" in loss.grad_fn.next_functions[0][0].name()
    kept = targets != IGNORED
    scores = x[:, kept] @ output.weight[:3000].T + output.bias
    first, second = (Categorical(logits=each) for each in scores)
    expected = 2.5 * (kl_divergence(first, second) + kl_divergence(second, first)).sum() + sum(
        functional.cross_entropy(each, targets[kept], reduction="sum", label_smoothing=smoothing)
        for each in scores
    )
    check_with_gradients(loss, expected / 2, (x, output.weight, output.bias), tolerance)


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_drops_its_share_everywhere_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    dropout, x = Dropout(rate), torch.ones(50_001, 4)
    result = dropout(x)
    assert (result == 0).float().mean(0).tolist() == pytest.approx([rate] * 4, abs=0.01)
    assert result.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])
    assert dropout.eval()(x) is x


def test_rotary_scores_depend_on_distance_alone():
    torch.manual_seed(0)
    rotary = Rotary(12, 8, base=100)
    queries, keys = (rotary(torch.randn(8).expand(12, 8)) for _ in range(2))
    scores = queries @ keys.T
    torch.testing.assert_close(scores[:-3, :-3], scores[3:, 3:])
    assert scores[0].std() > 0.1


def test_rotary_is_a_product_with_complex_numbers_forward_and_backward():
    torch.manual_seed(0)
    x = torch.randn(2, 5, 3, 8, requires_grad=True)
    heads = x.transpose(1, 2)  # as attention passes it: not contiguous
    angles = torch.outer(torch.arange(5.0), 30 ** -(torch.arange(4) / 4))
    turned = torch.complex(heads[..., :4], heads[..., 4:]) * torch.exp(1j * angles)
    expected = torch.cat([turned.real, turned.imag], dim=-1)
    weights = torch.randn(2, 3, 5, 8)
    ours, theirs = (
        (result, torch.autograd.grad(result, x, weights))
        for result in (Rotary(12, 8, base=30)(heads), expected)
    )
    torch.testing.assert_close(ours, theirs)


@given(st.integers(1, 40), st.sampled_from([torch.float32, torch.bfloat16]))
def test_a_padded_softmax_has_the_plain_ones_values_and_gradients(keys, dtype):
    scores, upstream = torch.randn(2, 3, keys, generator=torch.Generator().manual_seed(keys))
    results = []
    for softmax in Softmax().train(), nn.Softmax(dim=-1):
        leaf = scores.to(dtype).clone().requires_grad_()
        shares = softmax(leaf)
        results.append((shares, *torch.autograd.grad(shares, leaf, upstream.to(dtype))))
    torch.testing.assert_close(*results)
