import shutil
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.engine import small
from tx_tui.corpora.common.home import cache_dir
from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.schema import Extension
from tx_tui.engine.config.scores import Score
from tx_tui.engine.runs import checkpoint_index as index
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.inbox.commands import Stop
from tx_tui.engine.runs.resuming import plan_resume
from tx_tui.engine.training.device import Hardware
from tx_tui.engine.training.saving.checkpoints import restore
from tx_tui.engine.training.trainer import Trainer


def stopped_at(step, run, after_step, **plan):
    after_step[step] = lambda _: run.mailbox.send(Stop())
    small.train(run, **plan)
    assert (run.status().state, run.status().step) == ("stopped", step)
    return run


def stopped_at_25(after_step):
    return small.once("stopped at 25", lambda: stopped_at(25, small.new_run(), after_step))


@pytest.mark.parametrize(
    ("task", "preset", "precision"),
    [
        ("copy", "quick", "bf16"),
        ("copy", "textbook", "fp32"),
        ("cicero", "best", "fp32"),
        ("cicero", "textbook", "bf16"),
    ],
)
def test_a_resumed_run_is_bit_for_bit_one_that_never_stopped(
    task, preset, precision, tmp_path, after_step
):
    settings = {"preset": preset, "precision": precision}
    if task == "cicero":
        settings |= {"data": small.write_text(tmp_path / "text.txt"), "context": 16}
    run = small.new_run(task, **settings)
    for step in 7, 20, 40:  # at 20 and 40, the stop comes before that step's validation
        stopped_at(step, run, after_step)
    small.assert_same(small.train(run), small.train(small.new_run(task, **settings)))
    assert [step for step, name, _ in small.curves(run) if name == "train/loss"] == [*range(1, 41)]


def test_a_copied_run_resumes_without_its_corpus_however_that_changed(tmp_path, home, after_step):
    settings = {"data": small.write_text(tmp_path / "text.txt"), "context": 16}
    unbroken = small.train(small.new_run("cicero", **settings))
    run = stopped_at(10, small.new_run("cicero", **settings), after_step)
    (tmp_path / "text.txt").write_text("Something else entirely.")
    cache_dir().unlink()
    moved = RunFolder(shutil.copytree(run.path, tmp_path / "elsewhere"))
    small.assert_same(small.train(moved), unbroken)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-40])


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[-9] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("file", [index.WEIGHTS, index.OPTIMIZER, index.RECORD])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(file, after_step, tmp_path):
    stopped, unbroken = stopped_at_25(after_step), small.finished()
    for harm in cut_short, flip_a_bit, Path.unlink:
        run = RunFolder(shutil.copytree(stopped.path, tmp_path / harm.__name__))
        harm(index.checkpoint_path(run.checkpoints_dir, 25) / file)
        small.assert_same(small.train(run), unbroken)
        assert ("note", "The newest checkpoint was damaged: back to step 20.") in small.marks(run)


def test_weights_are_kept_when_every_optimiser_state_is_damaged(after_step):
    run = stopped_at_25(after_step)
    before = small.curves(run)
    for path in run.checkpoints_dir.glob(f"*/{index.OPTIMIZER}"):
        cut_short(path)
    assert small.train(run).status().state == "finished"
    assert small.curves(run)[: len(before)] == before
    assert ("note", "The optimiser's state was damaged, so it starts afresh.") in small.marks(run)


def test_damaged_event_lines_and_status_do_not_stop_a_resume(after_step):
    run = stopped_at_25(after_step)
    with run.events_path.open("ab") as events:
        events.write(b'\0\0\xff\n{"event":"metrics","step":26,"ti')
    (run.path / "status.json").write_text("{")
    assert (run.status().state, run.status().step) == ("interrupted", 25)
    small.assert_same(small.train(run), small.finished())


def test_a_finished_run_is_extended_only_by_a_higher_total():
    run = small.finished()
    before = small.curves(run)
    for steps in None, 40, 30:
        with pytest.raises(UserError, match=r"has done 40 steps.*--steps 80"):
            small.train(run, steps=steps)
        assert run.status().state == "finished"
    small.train(run, steps=60)
    assert run.config().train.extensions == (Extension(40, 40),)
    assert small.curves(run)[: len(before)] == before
    rates = small.curve(run, "train/lr")
    assert len(rates) == 60
    assert max(rates[40:]) == pytest.approx(max(rates[:40]) / 2)


def test_an_fp16_run_moves_to_the_cpu():
    run = small.train(small.new_run(device="cuda", precision="fp16", steps=2), device="cpu")
    assert run.status().state == "finished"


def test_an_fp16_run_stays_so_on_another_card():
    run = small.new_run(device="cuda:0", precision="fp16")
    plan = {"steps": None, "lr_factor": 1, "device": "cuda:1", "nproc": None}
    plan_resume(run, run.config(), run.status(), **plan)
    assert (run.config().device, run.config().precision) == ("cuda:1", "fp16")


def test_fp16_keeps_its_loss_scale_after_steps_in_another_precision():
    run = small.finished()
    trainer = Trainer(small.task_for(), Hardware(torch.device("cpu"), "fp16"))
    assert restore(run.checkpoints_dir, trainer)[0].step == 40
    assert trainer.loss_scale == 2**12


def test_minutes_become_steps_once(after_step):
    config = small.config(minutes=0.01, steps=1)
    run = small.train(small.create_run(config))
    train = run.config().train
    assert (train.minutes, run.status().step) == (0, train.steps)
    twin = small.new_run(steps=train.steps, validations=train.validations)
    small.assert_same(run, small.train(twin))


def test_a_small_corpus_gets_a_short_run(tmp_path):
    text = small.write_text(tmp_path / "text.txt", sentences=200)
    run = small.train(small.new_run("cicero", data=text, steps=2000, max_epochs=1))
    assert run.status().state == "finished"
    assert run.status().step == run.config().train.steps < 100


def test_checkpoints_come_by_time_and_their_number_is_bounded():
    run = small.train(small.new_run(save_seconds=0, steps=30))
    steps = [checkpoint.step for checkpoint in run.checkpoints()]
    assert len(steps) == index.SPREAD
    assert {0, 29, 30} < set(steps)
    assert len(list(run.checkpoints_dir.glob(f"*/{index.OPTIMIZER}"))) == index.RESUMABLE


@given(st.lists(st.floats(0, 1), min_size=2, max_size=80))
def test_the_first_the_best_and_the_newest_two_are_always_kept(scores):
    kept = []
    for step, score in enumerate(scores):
        kept.append(index.Checkpoint(step=step, scores={"val/exact": score}))
        keep = index.steps_to_keep(kept, Score("val/exact", "max"))
        kept = [checkpoint for checkpoint in kept if checkpoint.step in keep]
    assert len(kept) <= index.SPREAD
    assert {0, len(scores) - 2, len(scores) - 1} <= keep
    assert index.best_first(kept, Score("val/exact", "max"))[0].scores["val/exact"] == max(
        scores[1:]
    )
