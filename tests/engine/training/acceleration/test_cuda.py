import gc
import threading

import pytest
import torch

from tests.engine import small
from tests.waiting import wait_until
from tx_tui.engine import load
from tx_tui.engine.hosting.launch import EngineThread, claim
from tx_tui.engine.runs.inbox import commands
from tx_tui.engine.training.device import choose_hardware
from tx_tui.engine.training.graph_check import check_graphs
from tx_tui.engine.training.saving import background
from tx_tui.engine.training.saving.checkpointer import Checkpointer
from tx_tui.engine.training.trainer import Trainer
from tx_tui.engine.training.weights import load_model

pytestmark = [
    pytest.mark.cuda,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device"),
]


@pytest.fixture(params=["copy", "cicero", "gpt"])
def settings(request, tmp_path):
    data = {"data": small.write_text(tmp_path / "text.txt")} if request.param != "copy" else {}
    return {"task": request.param, "width": 32} | data


@pytest.mark.parametrize("precision", ["fp32", "auto", "fp16"])
def test_the_engine_thread_trains_on_a_card_as_on_the_cpu(settings, precision):
    run = small.new_run(**settings, device="cuda", precision=precision)
    EngineThread(run, claim(run)).wait()
    assert run.status().state == "finished", run.status().cause
    expected = small.curve(small.train(small.new_run(**settings)), "val/loss")
    assert small.curve(run, "val/loss") == pytest.approx(expected, rel=0.1)


def test_a_checkpoint_moves_between_card_and_cpu(settings):
    run = small.train(small.new_run(**settings, device="cuda"))
    for steps, device in (60, "cpu"), (80, "cuda"):
        status = small.train(run, steps=steps, device=device).status()
        assert (status.state, status.step, status.device.partition(":")[0]) == (
            "finished",
            steps,
            device,
        )
    assert not [text for kind, text in small.marks(run) if kind == "note"]


@pytest.mark.parametrize("precision", ["fp32", "auto", "fp16"])
@pytest.mark.parametrize("accumulate", [1, 2])
def test_graphs_train_as_eager_steps_do(settings, precision, accumulate):
    hardware = choose_hardware("cuda", precision)
    hardware.activate()
    graphed, eager = (
        Trainer(small.task_for(**settings, accumulate=accumulate, graphs=graphs), hardware)
        for graphs in (True, False)
    )
    for step in range(1, 21):
        losses = [trainer.step(step, 0.01 / step).loss.item() for trainer in (graphed, eager)]
        assert losses[0] == pytest.approx(losses[1], rel=0.02)
    assert graphed.graphs.count
    if settings["task"] == "cicero":  # which shares affixes
        moments = [trainer.optimizer.state["variance.affixes"] for trainer in (graphed, eager)]
        assert moments[0].dist(moments[1]) < 0.1 * moments[1].norm()
    assert not graphed.setbacks


def test_a_run_with_dropout_resumes_between_replays(settings, after_step):
    whole, halves = (small.new_run(**settings, device="cuda", dropout=0.2) for _ in range(2))
    after_step[15] = lambda _: halves.mailbox.send(commands.Stop())
    assert small.train(halves).status().step == 15
    losses = [small.curve(small.train(run), "train/loss") for run in (whole, halves)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)
    assert "note" not in dict(small.marks(halves))


def test_training_goes_on_after_a_capture_that_cuda_refuses(settings, monkeypatch):
    task = small.task_for(**settings, dropout=0.1)
    loss = task.loss
    monkeypatch.setattr(task, "loss", lambda *inputs: (total := loss(*inputs)) + 0 * total.item())
    trainer = Trainer(task, choose_hardware("cuda"))
    losses = [trainer.step(step, 0.01).loss.item() for step in range(1, 41)]
    assert "the capture failed" in trainer.graphs.failure
    assert losses[-1] < losses[0]


@pytest.mark.parametrize("precision", ["auto", "fp16"])
def test_a_job_beside_the_replays_scores_and_saves_the_step_that_it_was_given(
    settings, precision, monkeypatch
):
    streams, real_run = {}, Checkpointer.run

    def recorded(checkpointer, state, record, *more):
        streams[record.step] = torch.cuda.current_stream()
        real_run(checkpointer, state, record, *more)

    monkeypatch.setattr(Checkpointer, "run", recorded)
    settings |= {"device": "cuda", "precision": precision, "steps": 200, "dropout": 0.1}
    run = small.train(small.new_run(**settings))
    assert run.status().state == "finished", run.status().cause
    assert streams[0] == streams[200] != streams[100]
    assert "note" not in dict(small.marks(run))

    stored = load_model(run, 100)
    scores = stored.task.evaluate(stored.model, "val", small.TINY["validation_size"]).scores
    assert stored.checkpoint.scores["val/loss"] == pytest.approx(scores["loss"], rel=0.02)


def test_a_job_runs_while_the_steps_stream_is_busy_and_sees_all_that_came_before():
    hardware = choose_hardware("cuda")
    hardware.activate()
    trainer, sums, stepped = Trainer(small.task_for(), hardware), [], threading.Event()
    weight, jobs = trainer.model.embedding.weight.data, background.Background(trainer, None)

    def job(state, _):
        wait_until(stepped.is_set)
        sums.append(state.model.embedding.weight.sum().item())

    for value in 1, 2:  # the first turn loads the kernels, which waits for the whole card
        stepped.clear()
        torch.cuda._sleep(10**9)  # cycles, so the copy is still queued when the job starts
        weight.fill_(value)
        assert jobs.start(job)
        weight.fill_(0)
        torch.cuda._sleep(5 * 10**9)
        stepped.set()
        jobs.result()
    assert not torch.cuda.current_stream().query()
    assert sums == [weight.numel(), 2 * weight.numel()]
    jobs.close()


def test_a_collection_in_a_capture_finds_no_graph_of_an_earlier_trainer(monkeypatch):
    hardware, task = choose_hardware("cuda"), small.task_for()
    Trainer(task, hardware).step(1, 0.01)
    loss = task.loss

    def collecting(*inputs):
        if torch.cuda.is_current_stream_capturing():
            gc.collect()
        return loss(*inputs)

    monkeypatch.setattr(task, "loss", collecting)
    trainer = Trainer(task, hardware)
    trainer.step(1, 0.01)
    assert (trainer.graphs.count, trainer.setbacks) == (1, [])


def test_a_batch_of_a_real_size_is_captured_and_replayed_without_a_wait(settings):
    """Above 3,072 tokens, the gradient of an embedding comes from other kernels."""
    hardware = choose_hardware("cuda")
    if hardware.precision == "fp16":
        pytest.skip("in fp16 each update waits for the card")
    hardware.activate()
    task = small.task_for(**settings, batch_size=512, dropout=0.1, inner_dropout=0.1, average=1)
    batch = task.batch(1)
    assert task.collate_for_graph(batch)[0].size > 3072
    task.batch = lambda _: batch
    trainer = Trainer(task, hardware)
    trainer.step(1, 0.01)
    torch.cuda.set_sync_debug_mode("error")
    try:
        trainer.step(2, 0.01)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert (trainer.graphs.count, trainer.setbacks) == (1, [])


def test_doctor_finds_that_graphs_work():
    assert check_graphs(choose_hardware("cuda")) == "a replay agrees with an eager step"


def test_a_stored_run_scores_the_same_on_a_card(settings):
    run = small.train(small.new_run(**settings))
    on_cpu, on_card = (load(run.path, device=name).evaluate(beam=1) for name in ("cpu", "cuda"))
    assert on_card["loss"] == pytest.approx(on_cpu["loss"], rel=1e-2)
    for name in on_cpu.keys() & {"top1", "top5", "exact"}:
        assert on_card[name] == pytest.approx(on_cpu[name], abs=0.02)
