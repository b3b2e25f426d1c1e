import copy
import io
import itertools
from types import SimpleNamespace

import pytest
import torch
from torch import nn

from tests.engine.watching.loops import history_of, regression, step_once
from tx_tui.engine import watch
from tx_tui.engine.training.profiling import profiler
from tx_tui.engine.training.profiling.layers import LayerSizes, parameters_by_layer
from tx_tui.engine.watching.inside import watched_run


def _block():
    return nn.Sequential(nn.Linear(2, 2), nn.ReLU())


@pytest.mark.parametrize("stack", [nn.ModuleList, lambda blocks: nn.Sequential(*blocks)])
def test_a_layer_is_a_block_of_a_stack_or_a_part_beside_it(stack):
    body = nn.ModuleDict({"wte": nn.Embedding(2, 2), "h": stack([_block(), _block()])})
    model = nn.ModuleDict({"body": body, "tied": nn.Linear(2, 2, bias=False), "head": _block()})
    model.tied.weight = body.wte.weight
    assert list(parameters_by_layer(model)) == ["body.wte", "body.h.0", "body.h.1", "head"]


def test_sizes_match_the_whole_tensors():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(256, 256), nn.Linear(256, 2))
    model(torch.randn(64, 256)).square().mean().backward()
    before = copy.deepcopy(model)
    sizes = LayerSizes(parameters_by_layer(model))
    torch.optim.SGD(model.parameters(), lr=0.5).step()
    found = sizes.read()
    for name in "01":
        gradient = torch.cat([each.grad.flatten() for each in model[int(name)].parameters()]).norm()
        weights = nn.utils.parameters_to_vector(before[int(name)].parameters()).norm().item()
        assert found[f"gradient/{name}"] == pytest.approx(gradient.item(), rel=1e-4)
        assert found[f"update/{name}"] == pytest.approx(0.5 * gradient.item() / weights, rel=0.05)


@pytest.fixture
def clock(monkeypatch):
    """Time passes only when a test says so."""
    time = SimpleNamespace(now=0.0)
    time.perf_counter = lambda: time.now
    monkeypatch.setattr(profiler, "time", time)
    return time


def test_a_watched_step_divides_into_its_phases_over_micro_batches(clock):
    def spend(seconds):
        clock.now += seconds

    class Slow(nn.Linear):
        def forward(self, inputs):
            spend(2)
            outputs = super().forward(inputs)
            outputs.register_hook(lambda _: spend(3))
            return outputs

    class SlowSGD(torch.optim.SGD):
        def step(self):
            spend(5)

    model = Slow(2, 2)
    optimizer = SlowSGD(model.parameters())
    with watch("timed", model=model, optimizer=optimizer) as run:
        for step in (1, 2):
            for _ in range(2):
                spend(1)
                model(torch.ones(2)).sum().backward()
            optimizer.step()
            run.log(step)
    history = history_of("timed", profile=True)
    phases = [
        history.latest(f"step_ms/{name}") for name in ("data", "forward", "backward", "update")
    ]
    assert phases == [2000, 4000, 6000, 5000]


def test_time_that_cannot_be_seen_is_not_called_data(clock):
    model, optimizer = regression()
    with watch("unseen", model=model, optimizer=optimizer) as run:
        for step in (1, 2):
            clock.now += 1
            model.forward(torch.ones(4)).backward()  # as compiled code does, this skips hooks
            optimizer.step()
            run.log(step)
    history = history_of("unseen", profile=True)
    assert (history.latest("step_ms/other"), history.latest("step_ms/data")) == (1000, None)


def test_sampling_keeps_to_its_share_of_the_time(clock, monkeypatch):
    def read(_):
        clock.now += 0.01
        return {}

    monkeypatch.setattr(LayerSizes, "read", read)
    sampler, samples = profiler.Profiler(nn.Linear(1, 1)), 0
    for _ in itertools.repeat(None, 10_000):
        samples += sampler.begin_step()
        clock.now += 0.01
        sampler.before_update()
        sampler.end_step()
    assert 0.002 < samples * 0.01 / clock.now < 0.003


def _traces(model):
    torch.save(model, file := io.BytesIO())
    parts = [*model.modules(), *model.parameters()]
    hooks = [each._post_accumulate_grad_hooks for each in model.parameters()]
    return file.getvalue(), [repr(vars(part)) for part in parts], hooks


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_model_holds_nothing_of_ours_between_sampled_steps(clock, monkeypatch):
    monkeypatch.setattr(watched_run, "_LISTENING_SECONDS", 0)
    model, optimizer = regression()
    optimizer.param_groups[0]["lr"] = 0
    torch.jit.script(model)  # it leaves marks of its own
    before, inputs = _traces(model), torch.ones(4)
    with watch("saved", model=model, optimizer=optimizer) as run:
        for step in range(1, 6):  # the second and the fifth are sampled
            clock.now += 1
            step_once(model, optimizer)
            run.log(step)
            assert _traces(model) == before
            for twin in copy.deepcopy(model), torch.jit.script(model):
                assert twin(inputs).shape == (1,)
    assert len(history_of("saved", profile=True).series["step_ms/forward"]) == 2
    assert "__call__" not in vars(type(model))
