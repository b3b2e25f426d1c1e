import itertools
import math
import multiprocessing
import random
import shutil
import subprocess
import sys
import weakref

import pytest
import torch

from tests.engine import small
from tests.engine.config.fake_gpus import plug_in
from tests.waiting import wait_until
from tx_tui.corpora.errors import UserError
from tx_tui.engine.runs.checkpoint_index import WEIGHTS, is_intact
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.inbox.commands import Save
from tx_tui.engine.tasks.seq2seq.task import CopyTask
from tx_tui.engine.training import optimizer
from tx_tui.engine.training.device import Hardware
from tx_tui.engine.training.saving import background
from tx_tui.engine.training.trainer import Trainer


def wait_for_step(run, step):
    wait_until(lambda: run.status().step >= step)


def train_in_a_process(run, overlap):
    background.can_overlap = lambda _: overlap
    small.train(run)


@pytest.mark.slow
@pytest.mark.parametrize("overlap", [False, True])
@pytest.mark.parametrize("lives", [8, pytest.param(24, marks=pytest.mark.quality)])
def test_a_run_killed_at_random_moments_ends_like_one_left_alone(lives, overlap):
    # Forked from a server that has torch loaded, or each life would take seconds.
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload([__name__, "tx_tui.engine.training.start"])
    settings = {"steps": 7 * lives + 30, "dropout": 0.1}
    unbroken = small.train(small.new_run(**settings))
    run = small.new_run(save_seconds=0, **settings)
    shutil.copytree(unbroken.corpus_dir, run.corpus_dir)

    draw, kills, kills_in_a_save = random.Random(0), 0, 0
    while (kills < lives or not kills_in_a_save) and run.status().step < 7 * lives:
        process = processes.Process(target=train_in_a_process, args=(run, overlap))
        process.start()
        wait_until(lambda: run.status().state in ("preparing", "training"))
        if kills % 4:
            wait_until(lambda: run.status().state == "training")
            wait_for_step(run, run.status().step + draw.randrange(3))
        if kills % 4 == 1 or (kills % 4 and not kills_in_a_save):
            wait_until(lambda: any(run.checkpoints_dir.glob(".step-*")))
        process.kill()
        process.join()
        kills += 1
        kills_in_a_save += any(run.checkpoints_dir.glob(".step-*"))
        assert run.status().state == "interrupted"
        assert "killed" in run.status().cause
        assert all(is_intact(run.checkpoints_dir, kept, WEIGHTS) for kept in run.checkpoints())

    assert kills >= lives / 2
    assert kills_in_a_save
    small.assert_same(small.train(run), unbroken)
    assert not list(run.path.rglob("*.partial"))


def test_what_a_kill_left_of_an_attempts_record_is_cleared():
    run = small.new_run()
    (left := run.attempts_dir / "1" / ".end.json.0.partial").parent.mkdir(parents=True)
    left.touch()
    small.train(run)
    assert not left.exists()


FILL_THE_DISK = """
import shutil, sys
from pathlib import Path
from tests.engine import small
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.training.trainer import Trainer

source, disk = map(Path, sys.argv[1:])
real_step = Trainer.step
for name, room in ("events", 0), ("checkpoint", 16384):
    def step(trainer, number, *arguments, **options):
        if number == 25:
            (disk / "filler").write_bytes(bytes(max(0, shutil.disk_usage(disk).free - room)))
        return real_step(trainer, number, *arguments, **options)

    Trainer.step = step
    run = small.train(RunFolder(shutil.copytree(source, disk / name)))
    shutil.move(run.path, source.with_name(name))
    (disk / "filler").unlink()
"""


@pytest.mark.slow
def test_a_full_disk_is_named_and_costs_no_checkpoint(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mount = 'mount -t tmpfs -o size=8m tmpfs "$0" && exec "$@"'
    on_a_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, disk]
    if not shutil.which("unshare") or subprocess.run([*on_a_small_disk, "true"]).returncode:
        pytest.skip("a private tmpfs can't be mounted here")
    source = small.new_run()
    subprocess.run(
        [*on_a_small_disk, sys.executable, "-c", FILL_THE_DISK, source.path, disk], check=True
    )

    unbroken = small.finished()
    for name in "events", "checkpoint":
        run = RunFolder(source.path.with_name(name))
        assert (run.status().state, run.status().cause[:17]) == ("failed", "The disk is full.")
        assert [checkpoint.step for checkpoint in run.checkpoints()] == [0, 20]
        small.assert_same(small.train(run), unbroken)


@pytest.mark.parametrize("poison", [math.nan, 1e30], ids=["nan", "finite but overflowing"])
@pytest.mark.parametrize("save_at_once", [False, True])
def test_nan_never_reaches_a_checkpoint_and_a_lower_rate_goes_back(
    poison, save_at_once, after_step
):
    planned, run = small.curve(small.finished(), "train/lr"), small.new_run()

    def spoil(trainer):
        trainer.model.embedding.weight.data[5:] *= poison
        if save_at_once:
            run.mailbox.send(Save())

    after_step[25] = spoil
    status = small.train(run).status()
    assert (status.state, status.diverged) == ("failed", True)
    assert "lower learning rate" in status.cause
    assert run.checkpoints()[-1].step == 20

    assert small.train(run, lr_factor=0.25).status().state == "finished"
    assert small.curve(run, "train/lr") == pytest.approx(
        planned[:20] + [r / 4 for r in planned[20:]]
    )
    assert all(math.isfinite(value) for *_, value in small.curves(run))


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("grad_norm", math.inf, "The gradient norm turned infinite at step 12."),
        ("grad_norm", math.nan, "The gradient norm turned NaN at step 12."),
        ("loss", math.inf, "The loss turned infinite at step 12."),
    ],
)
def test_the_first_value_that_is_not_finite_halts_the_run(field, value, words, monkeypatch):
    real_step = Trainer.step

    def step(trainer, number, *arguments, **options):
        result = real_step(trainer, number, *arguments, **options)
        return result._replace(**{field: torch.tensor(value)}) if number >= 12 else result

    monkeypatch.setattr(Trainer, "step", step)
    run = small.train(small.new_run())
    assert run.status().cause.startswith(words)
    assert (run.status().step, len(small.curve(run, "train/loss"))) == (12, 12)
    assert [checkpoint.step for checkpoint in run.checkpoints()] == [0]


@pytest.fixture
def room_for(monkeypatch):
    def limit(rows):
        real_loss, held = CopyTask.loss, weakref.WeakSet()

        def loss(task, model, tensors):
            assert not held, "the failed attempt's tensors are still alive"
            result = real_loss(task, model, tensors)
            if len(tensors[0]) > rows and model.training:
                held.add(result)
                torch.empty(2**60, dtype=torch.uint8)  # the allocator's own refusal
            return result

        monkeypatch.setattr(CopyTask, "loss", loss)

    return limit


def test_out_of_memory_splits_the_batch_and_says_so(room_for):
    expected = small.train(small.new_run(accumulate=4, steps=8))
    room_for(3)
    run = small.train(small.new_run(steps=8))
    small.assert_same(run, expected)
    assert ("note", "Out of memory: each batch now runs in 4 micro-batches") in small.marks(run)


def test_out_of_memory_on_one_sequence_ends_the_run(room_for):
    room_for(0)
    assert "even on one sequence" in small.train(small.new_run()).status().cause


def test_out_of_memory_in_an_update_costs_no_exactness(monkeypatch):
    expected, calls, real = small.finished(), itertools.count(), optimizer.orthogonalize

    def orthogonalize(matrices):
        if next(calls) == 80:
            raise MemoryError
        return real(matrices)

    monkeypatch.setattr(optimizer, "orthogonalize", orthogonalize)
    run = small.train(small.new_run())
    assert "Out of memory in the update" in run.status().cause
    small.assert_same(small.train(run), expected)


def test_what_cannot_fit_is_refused_before_it_is_built(monkeypatch):
    with pytest.raises(UserError, match=r"GB.*Lower model\.width"):
        small.config(width=16384, layers=128)
    monkeypatch.setattr(Hardware, "free_memory", lambda _: 10_000)
    monkeypatch.setattr(CopyTask, "new_model", None)
    assert "Lower model.width" in small.train(small.new_run()).status().cause


def test_a_batch_too_large_for_memory_is_split_in_advance(monkeypatch):
    monkeypatch.setattr(Hardware, "free_memory", lambda _: 400_000)
    run = small.train(small.new_run(steps=2))
    assert run.status().state == "finished"
    assert run.checkpoints()[-1].accumulate > 1
    assert any("To fit in memory" in text for _, text in small.marks(run))


@pytest.mark.parametrize(("device", "notes"), [("auto", 1), ("cpu", 0)])
def test_a_gpu_that_cannot_be_used_is_noted_at_the_start(monkeypatch, tmp_path, device, notes):
    plug_in(monkeypatch, tmp_path, ["T4"], driver=None)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    run = small.train(small.new_run(steps=1, device=device))
    assert sum("driver doesn't answer" in text for _, text in small.marks(run)) == notes


def test_a_bug_ends_the_run_with_its_cause_and_a_log(after_step):
    after_step[3] = lambda _: 1 / 0
    run = small.train(small.new_run())
    assert run.status().state == "failed"
    assert run.status().cause.startswith("ZeroDivisionError: division by zero")
    assert "Traceback" in run.log_path.read_text()
    assert not run.is_live()


def test_an_engine_that_was_replaced_writes_nothing_more(after_step):
    run, seen = small.new_run(), []

    def snapshot():
        return {
            path: path.read_bytes()
            for path in run.path.rglob("*.json*")
            if "lock" not in path.parts
        }

    def replace(_):
        (run.lock_dir / "2").mkdir()
        seen.append(snapshot())

    after_step[25] = replace
    small.train(run)
    assert [snapshot()] == seen


def test_a_missing_device_is_refused_before_the_data_is_prepared():
    run = small.train(small.new_run(device="cuda:99"))
    assert run.status().state == "failed"
    assert "auto" in run.status().cause
    assert not run.corpus_dir.exists()
