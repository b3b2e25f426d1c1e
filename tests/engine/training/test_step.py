import copy

import pytest
import torch
from torch import nn
from torch.distributions import Categorical, kl_divergence

from tests.engine import small
from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.schema import TrainConfig
from tx_tui.engine.models.output import IGNORED, OutputLayer
from tx_tui.engine.training.device import Hardware, check_cards, choose_hardware
from tx_tui.engine.training.optimizer import Optimizer, orthogonalize
from tx_tui.engine.training.trainer import Trainer

CPU = Hardware(torch.device("cpu"), "fp32")


def travel(model, step, steps=4):
    """How far the weights move under fixed gradients."""
    before = nn.utils.parameters_to_vector(model.parameters()).detach()
    generator = torch.Generator().manual_seed(1)
    for _ in range(steps):
        for parameter in model.parameters():
            parameter.grad = torch.randn(parameter.shape, generator=generator)
        step()
    return nn.utils.parameters_to_vector(model.parameters()).detach() - before


def test_adamw_is_torchs():
    train = TrainConfig(steps=1, batch_size=1, lr=1, optimizer="adamw", weight_decay=0.3, eps=0.01)
    model = nn.Sequential(nn.Embedding(9, 4), nn.Linear(4, 6))
    twin, ours = copy.deepcopy(model), Optimizer(model, train, torch.float32)
    stock = torch.optim.AdamW(twin.parameters(), 0.01, (0.9, 0.98), 0.01, 0.3, foreach=False)
    torch.testing.assert_close(travel(model, lambda: ours.step(0.01)), travel(twin, stock.step))


def test_an_eager_step_does_not_round_its_rate():
    trainer = Trainer(small.task_for(optimizer="adamw", beta1=0.9, clip=0, weight_decay=0), CPU)
    twin = copy.deepcopy(trainer.model)
    reference = torch.optim.AdamW(twin.parameters(), betas=(0.9, 0.98), weight_decay=0, fused=True)
    for step in range(1, 12):
        batch = trainer.task.batch(step)
        reference.param_groups[0]["lr"] = rate = 0.01 / step
        reference.zero_grad()
        (trainer.task.batch_loss(twin, batch) * (1 / batch.predictions)).backward()
        reference.step()
        trainer.step(step, rate)
    torch.testing.assert_close(trainer.model.state_dict(), twin.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("momentum", [0.95, 0.5])
def test_muon_is_torchs_up_to_its_bf16(dtype, momentum):
    torch.manual_seed(0)
    train = TrainConfig(steps=1, batch_size=1, lr=1, weight_decay=0.3, momentum=momentum)
    model = nn.Sequential(
        *(nn.Linear(*size, bias=False) for size in [(16, 48), (48, 16), (16, 64)])
    )
    twin, ours = copy.deepcopy(model), Optimizer(model, train, dtype)
    stock = torch.optim.Muon(twin.parameters(), 0.01, 0.3, momentum, adjust_lr_fn="match_rms_adamw")
    expected = travel(twin, stock.step)
    assert (travel(model, lambda: ours.step(0.01)) - expected).norm() < 0.04 * expected.norm()


def test_orthogonalizing_evens_out_singular_values():
    torch.manual_seed(0)
    matrices = torch.randn(3, 16, 40) * torch.logspace(-1, 0, 16)[:, None]
    values = torch.linalg.svdvals(orthogonalize(matrices))
    assert 0.6 < values.min() <= values.max() < 1.25
    assert not orthogonalize(torch.zeros(1, 2, 3)).any()


@pytest.mark.parametrize("micro_batches", [3, 100])
def test_gradient_accumulation_gives_the_step_of_the_whole(micro_batches):
    whole, split = (Trainer(small.task_for(accumulate=n), CPU) for n in (1, micro_batches))
    for step in 1, 2, 3:
        torch.testing.assert_close(
            split.step(step, 0.01), whole.step(step, 0.01), atol=1e-4, rtol=1e-4
        )


def test_the_gradient_norm_is_logged_before_clipping():
    trainer = Trainer(small.task_for(clip=0.001), CPU)
    twin, batch = copy.deepcopy(trainer.model), trainer.task.batch(1)
    (trainer.task.batch_loss(twin, batch) / batch.tokens).backward()
    expected = torch.cat([parameter.grad.flatten() for parameter in twin.parameters()]).norm()
    torch.testing.assert_close(trainer.step(1, 0.01).grad_norm, expected)


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_every_precision_learns(precision):
    trainer = Trainer(small.task_for(), Hardware(torch.device("cpu"), precision))
    losses = [trainer.step(step, 0.02).loss for step in range(1, 81)]
    assert sum(losses[-5:]) / 5 < trainer.task.frequency_loss() - 0.2


def test_fp16_skips_a_step_that_overflows_and_lowers_its_scale():
    trainer = Trainer(small.task_for(), Hardware(torch.device("cpu"), "fp16"))
    trainer.loss_scale = 2.0**30
    before = copy.deepcopy(trainer.model.state_dict())
    assert trainer.step(1, 0.02).loss.isfinite()
    assert trainer.loss_scale == 2.0**29
    torch.testing.assert_close(trainer.model.state_dict(), before, atol=0, rtol=0)


@pytest.mark.parametrize("name", ["copy", "cicero"])
def test_a_step_reads_nothing_back_from_its_device(name, tmp_path, monkeypatch):
    """Meta tensors have no values to read, and refuse to meet a tensor left on the CPU."""
    data = {"data": small.write_text(tmp_path / "text.txt")} if name == "cicero" else {}
    trainer = Trainer(
        small.task_for(name, dropout=0.1, average=1, **data), Hardware(torch.device("meta"), "fp32")
    )
    kernels = torch.library.Library("aten", "IMPL")  # for as long as this name lives
    kernels.impl("_fused_adamw_.tensor_lr", lambda *_, **__: None, "Meta")
    result = trainer.step(1, 0.01)
    assert result.loss.is_meta
    assert result.grad_norm.is_meta


@pytest.fixture
def cards(monkeypatch):
    def install(capability, used):
        properties = type("Card", (), {"total_memory": 100})
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(used))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(used))
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: properties)
        monkeypatch.setattr(torch.cuda, "device_memory_used", used.__getitem__)

    return install


@pytest.mark.parametrize(
    ("capability", "precision"),
    [((9, 0), "bf16"), ((8, 6), "bf16"), ((7, 5), "fp16"), ((6, 1), "fp32")],
)
def test_auto_takes_the_freest_card_in_the_precision_it_really_has(cards, capability, precision):
    cards(capability, used=[90, 10, 50])
    assert choose_hardware("auto") == Hardware(torch.device("cuda:1"), precision)
    with pytest.raises(UserError, match="cuda:0 to cuda:2"):
        choose_hardware("cuda:3")


def test_more_ranks_than_cards_are_refused(cards):
    cards((8, 0), used=[0, 0, 0])
    check_cards("auto", 3)
    check_cards("cpu", 9)
    with pytest.raises(UserError, match="--nproc 3 or fewer"):
        check_cards("auto", 4)
    with pytest.raises(UserError, match="--nproc 2 or fewer"):
        check_cards("cuda:1", 3)


def test_a_run_ends_on_the_mean_of_its_last_weights():
    plain, averaged = (Trainer(small.task_for(steps=8, average=share), CPU) for share in (0, 0.5))
    weights = []
    for step in range(1, 9):
        assert averaged.step(step, 0.02) == plain.step(step, 0.02)
        weights.append(nn.utils.parameters_to_vector(plain.model.parameters()))
    final = nn.utils.parameters_to_vector(averaged.model.parameters())
    torch.testing.assert_close(final, torch.stack(weights[4:]).mean(dim=0))


def test_the_consistency_loss_is_r_drops():
    torch.manual_seed(0)
    output, x = OutputLayer(4, 9, None), torch.randn(2, 6, 4)
    targets = torch.tensor([1, 8, IGNORED, 3, 0, IGNORED])
    kept = targets != IGNORED
    first, second = (Categorical(logits=output(each[kept])) for each in x)
    divergence = kl_divergence(first, second) + kl_divergence(second, first)
    likelihood = first.log_prob(targets[kept]) + second.log_prob(targets[kept])
    expected = (3 * divergence - likelihood).sum() / 2
    torch.testing.assert_close(output.loss_of_two_passes(x, targets, 0, 3), expected)


@pytest.mark.parametrize("dropout", [0, 0.3])
def test_two_passes_disagree_only_by_their_dropout(dropout):
    weak, strong = (
        Trainer(small.task_for(dropout=dropout, consistency=weight), CPU).step(1, 0.01).loss.item()
        for weight in (0.001 if dropout else 0, 5)
    )
    assert strong > weak + 0.1 if dropout else strong == pytest.approx(weak)
