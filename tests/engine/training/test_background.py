"""Validating and saving beside the steps, as on a GPU, ends like doing so between them."""

import errno
import math
import os
import shutil
import threading
import weakref
from types import SimpleNamespace

import pytest
import torch
from msgspec.structs import replace

from tests.engine import small
from tests.engine.training.acceleration.tape import TapeRecorder
from tests.waiting import wait_until
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.inbox import commands
from tx_tui.engine.runs.journal import Journal
from tx_tui.engine.tasks.seq2seq.task import CopyTask
from tx_tui.engine.training.acceleration import graphs
from tx_tui.engine.training.device import Hardware
from tx_tui.engine.training.saving import background, checkpoints
from tx_tui.engine.training.saving.checkpointer import Checkpointer
from tx_tui.engine.training.trainer import Trainer


@pytest.fixture
def overlap(monkeypatch):
    """Each job is held back until the loop has gone on as far as it can, and waits for it."""

    def begin():
        seen = SimpleNamespace(jobs=[], copies=weakref.WeakSet(), waiting=threading.Event())
        engine, real_run = threading.current_thread(), Checkpointer.run
        real_working_on, real_close = Journal.working_on, background.Background.close

        def run(checkpointer, state, record, *more):
            if threading.current_thread() is not engine:
                seen.waiting.clear()
                wait_until(seen.waiting.is_set)
                seen.jobs.append((record.step, checkpointer._journal.status.step))
                seen.copies.add(state.model)
            real_run(checkpointer, state, record, *more)

        def working_on(*arguments):
            real_working_on(*arguments)
            seen.waiting.set()

        def close(self):
            wait_until(lambda: seen.waiting.set() or not self.is_busy())
            real_close(self)

        monkeypatch.setattr(background, "can_overlap", lambda _: True)
        monkeypatch.setattr(background.Background, "close", close)
        monkeypatch.setattr(Checkpointer, "run", run)
        monkeypatch.setattr(Journal, "working_on", working_on)
        return seen

    return begin


def outcome(run):
    status = run.status()
    return {
        "status": (status.state, status.step, status.diverged, status.best_step),
        "cause": status.cause.replace(run.name, "RUN"),
        "checkpoints": [replace(each, seconds=0) for each in run.checkpoints()],
        "curves": repr(small.curves(run)),  # so that NaN equals NaN
        "marks": small.marks(run),
    }


@pytest.mark.parametrize("task", ["copy", "cicero", "gpt"])
@pytest.mark.slow
def test_scores_checkpoints_and_weights_are_the_same_to_the_bit(task, overlap, tmp_path):
    settings = {"task": task, "steps": 60, "dropout": 0.1, "average": 0.5}
    if task != "copy":
        settings |= {"data": small.write_text(tmp_path / "text.txt"), "context": 16}
    expected = small.train(small.new_run(**settings))
    seen = overlap()
    run = small.train(small.new_run(**settings))
    assert seen.jobs == [(20, 40), (40, 60)]
    assert not seen.copies, "a copy of the model outlives its job"
    assert outcome(run) == outcome(expected)
    small.assert_same(run, expected)


def test_a_timed_save_does_not_wait_for_the_one_before(overlap):
    expected, seen = small.finished(), overlap()
    run = small.train(small.new_run(save_seconds=0))
    assert seen.jobs == [(1, 20), (20, 40)]
    small.assert_same(run, expected)


@pytest.mark.slow
def test_a_crash_at_any_write_of_a_job_resumes_exactly(overlap, monkeypatch, tmp_path):
    expected, crashed = small.finished(), []
    seen, run = overlap(), small.new_run()

    def crash(_):
        if seen.jobs and None not in crashed:
            copy = shutil.copytree(run.path, tmp_path / f"crash-{len(crashed)}", ignore=unfinished)
            crashed.append(RunFolder(copy))
            if len(run.checkpoints()) == 2:
                crashed.append(None)

    unfinished = shutil.ignore_patterns(".status*", "inbox")  # the loop is still writing these
    monkeypatch.setattr(os, "fsync", crash)
    small.train(run)
    monkeypatch.setattr(background, "can_overlap", lambda _: False)
    assert {len(each.checkpoints()) for each in crashed[:-1]} == {1, 2}
    for each in crashed[:-1]:
        small.assert_same(small.train(each), expected)


def test_a_stop_cancels_the_validation_and_goes_back_to_its_step(overlap, after_step):
    whole, expected, run = small.finished(), small.new_run(), small.new_run()
    after_step[20] = lambda _: expected.mailbox.send(commands.Stop())
    small.train(expected)
    seen = overlap()
    after_step[25] = lambda _: run.mailbox.send(commands.Stop())
    small.train(run)
    assert seen.jobs == [(20, 25)]
    assert outcome(run) == outcome(expected)
    small.assert_same(small.train(run), whole)


def test_a_command_waits_for_the_job(overlap, after_step):
    def commanded():
        run = small.new_run()
        orders = commands.ScaleLearningRate(0.5), commands.Pause(), commands.Continue()
        after_step[25] = lambda _: [run.mailbox.send(each) for each in orders]
        return small.train(run)

    expected, seen = commanded(), overlap()
    assert outcome(commanded()) == outcome(expected)
    assert seen.jobs == [(20, 25)]


def test_a_command_changes_nothing_while_the_run_may_go_back(overlap, after_step):
    run, orders = small.new_run(), (commands.ScaleLearningRate(0.5), commands.Stop())
    overlap()
    after_step[25] = lambda _: [run.mailbox.send(each) for each in orders]
    assert (small.train(run).status().step, run.config().train.lr_scale) == (20, 1)


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), "The disk is full."),
        (ZeroDivisionError("a bug"), "ZeroDivisionError: a bug."),
        (math.nan, "The validation loss turned NaN at step 20."),
    ],
)
@pytest.mark.slow
def test_trouble_in_a_job_ends_the_run_as_it_does_in_line(trouble, cause, overlap, after_step):
    def spoilt():
        real = CopyTask.evaluate, checkpoints._write_tensors

        def evaluate(*arguments):
            result = real[0](*arguments)
            return type(result)(result.scores | {"loss": trouble}, result.examples)

        def write_tensors(*arguments):
            real[1](*arguments)
            raise trouble

        fault = (checkpoints, "_write_tensors", write_tensors)
        if trouble is math.nan:
            fault = (CopyTask, "evaluate", evaluate)
        with pytest.MonkeyPatch.context() as patch:
            after_step[5] = lambda _: patch.setattr(*fault)
            return small.train(small.new_run())

    whole, expected, seen = small.finished(), spoilt(), overlap()
    run = spoilt()
    assert seen.jobs == [(20, 40)]
    assert run.status().cause.startswith(cause)
    assert outcome(run) == outcome(expected)
    small.assert_same(small.train(run), whole)


@pytest.mark.parametrize(
    "harm", [lambda trainer: trainer.model.embedding.weight.data.mul_(math.nan), lambda _: 1 / 0]
)
def test_a_step_that_fails_lets_the_job_save_its_checkpoint(harm, overlap, after_step):
    whole, seen = small.finished(), overlap()
    after_step[25] = harm
    run = small.train(small.new_run())
    assert (run.status().state, run.status().best_step, len(seen.jobs)) == ("failed", 20, 1)
    small.assert_same(small.train(run), whole)


def test_a_job_saves_where_its_folder_was_moved(overlap, after_step, tmp_path):
    whole, run, moved = small.finished(), small.new_run(), RunFolder(tmp_path / "moved")
    overlap()
    after_step[25] = lambda _: run.path.rename(moved.path)
    small.train(run)
    assert not run.path.exists()
    assert (moved.status().state, moved.checkpoints()[-1].step) == ("stopped", 20)
    small.assert_same(small.train(moved), whole)


def test_a_capture_waits_for_the_job(overlap, after_step, monkeypatch):
    recorder, seen, jobs_by_then = TapeRecorder(), overlap(), []
    monkeypatch.setattr(graphs, "recorder_for", lambda _: recorder)
    monkeypatch.setattr(CopyTask, "batch", lambda task, _, real=CopyTask.batch: real(task, 1))
    run = small.new_run()
    monkeypatch.setattr(
        recorder, "warm_up", lambda work: (jobs_by_then.append(len(run.checkpoints())), work())
    )
    after_step[25] = lambda trainer: setattr(trainer, "micro_batches", 2)  # so the shapes change
    assert small.train(run).status().state == "finished"
    assert seen.jobs == [(20, 25)]
    assert jobs_by_then[:2] == [1, 2]


def test_without_memory_for_a_copy_the_work_is_done_in_line(overlap, monkeypatch):
    expected, seen = small.finished(), overlap()
    monkeypatch.setattr(
        background, "copy", SimpleNamespace(deepcopy=lambda _: torch.empty(2**60, dtype=torch.int8))
    )
    small.assert_same(small.train(small.new_run()), expected)
    assert not seen.jobs


@pytest.mark.parametrize(
    ("graphed", "free", "overlaps"),
    [(True, 10**9, True), (True, 10**5, False), (False, 10**9, False)],
)
def test_only_replays_with_memory_to_spare_overlap(graphed, free, overlaps, monkeypatch):
    monkeypatch.setattr(graphs, "recorder_for", lambda _: TapeRecorder() if graphed else None)
    monkeypatch.setattr(Hardware, "free_memory", lambda _: free)
    trainer = Trainer(small.task_for(), Hardware(torch.device("cpu"), "fp32"))
    assert background.can_overlap(trainer) == overlaps
