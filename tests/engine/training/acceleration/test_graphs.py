"""All of the graphed step that needs no card. `test_cuda.py` has the rest."""

import copy

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

from tests.engine import small
from tests.engine.training.acceleration.tape import TapeRecorder
from tx_tui.engine.runs.inbox import commands
from tx_tui.engine.tasks.task import on_device, round_up
from tx_tui.engine.training.acceleration import graphs
from tx_tui.engine.training.device import Hardware
from tx_tui.engine.training.graph_check import check_graphs
from tx_tui.engine.training.trainer import Trainer

CPU = Hardware(torch.device("cpu"), "fp32")


class Eager(TapeRecorder):
    """Pads as for a graph, and runs the Python of every step."""

    def capture(self, work):
        return work


@pytest.fixture
def record_with(monkeypatch):
    def install(recorder):
        monkeypatch.setattr(graphs, "recorder_for", lambda device: recorder)
        return recorder

    return install


@pytest.fixture(params=["copy", "cicero", "gpt"])
def settings(request, tmp_path):
    text = {"data": small.write_text(tmp_path / "text.txt"), "context": 16}
    data = {} if request.param == "copy" else text
    return {"task": request.param} | data


def history(trainer, steps=6):
    """With a new rate at every step."""
    results = [trainer.step(step, 0.02 / step) for step in range(1, steps + 1)]
    return results, trainer.model.state_dict(), trainer.optimizer.state


def notes(run):
    return [text for kind, text in small.marks(run) if kind == "note"]


def test_sizes_are_rounded_up_by_under_a_quarter_to_four_in_each_doubling():
    assert all(size <= round_up(size) < 1.25 * size for size in range(1, 5000))
    assert {round_up(size) for size in range(65, 129)} == {80, 96, 112, 128}


def test_padding_for_a_graph_changes_neither_loss_nor_gradients(settings):
    task = small.task_for(**settings, batch_size=37, label_smoothing=0.1)
    model, batch = task.new_model(), task.batch(1)
    results = []
    for collate in task.collate, task.collate_for_graph:
        loss = task.loss(model, on_device(model, *collate(batch))) / batch.predictions
        results.append([loss, *torch.autograd.grad(loss, list(model.parameters()))])
    torch.testing.assert_close(*results)


def test_batches_of_like_length_come_in_few_shapes():
    task = small.task_for(batch_size=512, batch_tokens=500)
    batches = [task.batch(step) for step in range(1, 200)]
    plain, padded = (
        {tuple(array.shape for array in collate(batch)) for batch in batches}
        for collate in (task.collate, task.collate_for_graph)
    )
    assert len(padded) <= 10 < len(plain)


def test_a_step_needs_no_value_of_a_tensor(settings):
    """Fake tensors raise if one is read, or if a shape depends on one."""
    trainer = Trainer(small.task_for(**settings, dropout=0.1), CPU)
    if settings["task"] == "cicero":
        assert len(trainer.optimizer.state["momentum.affixes"]), "shared affixes are covered"
    before = copy.deepcopy(trainer.model.state_dict())
    tensors = on_device(trainer.model, *trainer.task.collate_for_graph(trainer.task.batch(1)))
    with FakeTensorMode(allow_non_fake_inputs=True) as mode:
        trainer._whole_step([*map(mode.from_tensor, tensors), torch.ones(2)])
    torch.testing.assert_close(trainer.model.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize("accumulate", [1, 3])
def test_replays_follow_new_batches_rates_and_dropout(settings, accumulate, record_with):
    task = small.task_for(**settings, accumulate=accumulate, dropout=0.1, average=1, steps=12)
    record_with(Eager())
    expected = history(Trainer(task, CPU), steps=12)
    recorder = record_with(TapeRecorder())
    trainer = Trainer(task, CPU)
    torch.testing.assert_close(history(trainer, steps=12), expected, rtol=0, atol=0)
    assert recorder.replays == 12 * accumulate
    assert recorder.captures == trainer.graphs.count < recorder.replays


def test_in_fp16_the_host_still_skips_an_overflow(record_with):
    recorder = record_with(TapeRecorder())
    trainer = Trainer(small.task_for(), Hardware(torch.device("cpu"), "fp16"))
    trainer.loss_scale = 2.0**30
    before = copy.deepcopy(trainer.model.state_dict())
    trainer.step(1, 0.02)
    torch.testing.assert_close(trainer.model.state_dict(), before, atol=0, rtol=0)
    assert (trainer.loss_scale, recorder.captures, trainer.setbacks) == (2.0**29, 0, [])
    for step in range(2, 20):
        trainer.step(step, 0.02)
    assert recorder.replays > recorder.captures > 0
    assert not trainer.setbacks


class FailsHalfWay(TapeRecorder):
    def capture(self, work):
        work()
        raise RuntimeError("CUDA error: operation not permitted\nand more lines")


class ReplaysNothing(TapeRecorder):
    def replay(self, tape):
        pass


class LosesItsLastKernels(TapeRecorder):
    def replay(self, tape):
        del tape.calls[len(tape.calls) * 9 // 10 :]
        tape.replay()


class RunsOutOfMemory(TapeRecorder):
    def warm_up(self, work):
        work()
        raise torch.OutOfMemoryError


@pytest.mark.parametrize("accumulate", [1, 2])
@pytest.mark.parametrize(
    ("recorder", "cause"),
    [
        (FailsHalfWay, "the capture failed (CUDA error: operation not permitted)"),
        (ReplaysNothing, "a replay and an eager step gave different losses"),
        (LosesItsLastKernels, "a replay and an eager step gave different"),
        (RunsOutOfMemory, "there is too little memory for them"),
    ],
)
def test_a_graph_that_fails_leaves_the_weights_unharmed(recorder, cause, accumulate, record_with):
    task = small.task_for(accumulate=accumulate, eps=1e-4)
    expected = history(Trainer(task, CPU), steps=2)
    record_with(recorder())
    trainer = Trainer(task, CPU)
    torch.testing.assert_close(history(trainer, steps=2), expected, rtol=1e-3, atol=1e-4)
    (note,) = trainer.setbacks
    assert note.startswith(f"Training goes on without CUDA graphs: {cause}")


def test_a_run_says_once_that_it_goes_on_without_graphs(record_with):
    record_with(FailsHalfWay())
    run = small.train(small.new_run(steps=4))
    assert run.status().state == "finished"
    assert ["without CUDA graphs" in note for note in notes(run)] == [True]


def test_the_setting_turns_graphs_off(record_with):
    recorder = record_with(TapeRecorder())
    history(Trainer(small.task_for(graphs=False), CPU), steps=1)
    assert not recorder.captures


def test_validation_a_changed_rate_and_a_resume_fit_between_replays(record_with, after_step):
    def lived_through(recorder, stop):
        record_with(recorder)
        run = small.new_run(dropout=0.1, steps=16)
        after_step[4] = lambda _: run.mailbox.send(commands.ScaleLearningRate(0.5))
        after_step[7] = lambda _: run.mailbox.send(commands.Validate())
        if stop:
            after_step[10] = lambda _: run.mailbox.send(commands.Stop())
            assert small.train(run).status().step == 10
        return small.train(run)

    run = lived_through(TapeRecorder(), stop=True)
    small.assert_same(run, lived_through(Eager(), stop=False))
    assert not notes(run)


def test_a_batch_that_is_split_between_replays_gives_the_same_steps(record_with):
    task = small.task_for(eps=1e-4)
    expected, _, _ = history(Trainer(task, CPU), steps=4)
    record_with(TapeRecorder())
    trainer = Trainer(task, CPU)
    results, _, _ = history(trainer, steps=2)
    trainer.micro_batches = 2
    results += [trainer.step(step, 0.02 / step) for step in (3, 4)]
    torch.testing.assert_close(results, expected, rtol=1e-3, atol=1e-4)
    assert not trainer.setbacks


@pytest.mark.parametrize(
    ("recorder", "verdict"),
    [(TapeRecorder, "a replay agrees"), (ReplaysNothing, "NOT USED: a replay and an eager step")],
)
def test_doctor_tells_whether_graphs_work(recorder, verdict, record_with):
    record_with(recorder())
    assert check_graphs(CPU).startswith(verdict)
