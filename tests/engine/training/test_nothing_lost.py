"""What users and disks do to a run's folder costs no work that was saved."""

import errno
import io
import os
import shutil

import pytest

from tests.engine import small
from tests.waiting import wait_until
from tx_tui.corpora.errors import Caution, UserError
from tx_tui.engine import load, train
from tx_tui.engine.hosting.launch import EngineThread, claim
from tx_tui.engine.runs import checkpoint_index as index
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.inbox.commands import Pause, Stop
from tx_tui.engine.runs.store.collection import create_run, find_run
from tx_tui.engine.training.saving import checkpoints


def snapshot(path):
    return {each: each.read_bytes() for each in path.rglob("*") if each.is_file()}


def file_of(run, step, name):
    return index.checkpoint_path(run.checkpoints_dir, step) / name


@pytest.mark.parametrize("name", [index.WEIGHTS, index.OPTIMIZER, index.RECORD])
def test_a_file_that_cannot_be_read_is_named_and_nothing_changes(name, monkeypatch):
    run = small.finished()
    before, real_open = snapshot(run.path), io.open

    def refusing(path, *arguments, **options):
        if str(path).endswith(name):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real_open(path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(io, "open", refusing)
        with pytest.raises(UserError, match=rf"Can't read .*{name}: Permission denied"):
            small.train(run, steps=80)
        if name != index.OPTIMIZER:
            with pytest.raises(UserError, match=rf"Can't read .*{name}: Permission denied"):
                load(run.path)
    assert snapshot(run.path) == before


def test_damaged_checkpoints_are_set_aside_however_often():
    run = small.finished()
    for harm, steps in (b"first", 41), (b"second", 42):
        for step in [each.step for each in run.checkpoints() if each.step >= 40]:
            file_of(run, step, index.WEIGHTS).write_bytes(harm)
        assert small.train(run, steps=steps).status().state == "finished"
    aside = run.checkpoints_dir.glob(f"{checkpoints.SET_ASIDE}/*/{index.WEIGHTS}")
    assert {path.read_bytes() for path in aside} == {b"first", b"second"}
    assert ("note", "Set aside as checkpoints/set-aside/step-00000040") in small.marks(run)


@pytest.mark.parametrize("lr_factor", [1, 1e-6, 1.5], ids=["same", "worse", "better"])
def test_weights_without_their_optimiser_stay_usable(lr_factor, after_step):
    run = small.finished()
    assert run.status().best_step == 40
    weights, loss = file_of(run, 40, index.WEIGHTS).read_bytes(), run.status().best_scores
    file_of(run, 40, index.OPTIMIZER).unlink()

    after_step[25] = lambda _: run.mailbox.send(Stop())
    small.train(run, steps=41, lr_factor=lr_factor)
    assert (run.status().step, load(run.path).step) == (25, 40)
    assert file_of(run, 25, index.OPTIMIZER).exists()

    assert small.train(run).status().state == "finished"
    assert weights in snapshot(run.checkpoints_dir).values()
    at_40 = index.read_record(run.checkpoints_dir, 40)
    assert index.is_intact(run.checkpoints_dir, at_40, index.WEIGHTS)
    assert at_40.scores["val/loss"] <= loss["val/loss"]


@pytest.mark.parametrize("name", [index.WEIGHTS, index.RECORD])
def test_a_warning_names_the_step_that_answers_for_a_damaged_best(name):
    run = small.finished()
    file_of(run, 40, name).write_bytes(b"harm")
    with pytest.warns(Caution, match="damaged at step 40, so step 20 answers"):
        assert load(run.path).step == 20
    with pytest.raises(UserError, match=r"Step 40 .* is damaged"):
        load(run.path, step=40)


def test_a_run_opens_and_resumes_without_its_events():
    run = small.finished()
    run.events_path.unlink()
    assert load(run.name).step == 40
    assert small.curves(find_run(run.name)) == []
    assert small.train(run, steps=43).status().state == "finished"
    assert len(small.curve(run, "train/loss")) == 3


def paused(run, after_step):
    after_step[25] = lambda _: run.mailbox.send(Pause())
    engine = EngineThread(run, claim(run))
    wait_until(lambda: ("paused", "Paused") in small.marks(run))
    return engine


def test_an_engine_whose_folder_was_replaced_leaves_the_new_run_alone(after_step, tmp_path):
    new = small.new_run(seed=1)
    lease = claim(new)
    new.mailbox.send(Stop())
    run = small.new_run()
    engine = paused(run, after_step)
    shutil.rmtree(run.path)
    contents = sorted(snapshot(new.path).values())
    with lease.tracked():
        new.path.rename(run.path)
        wait_until(lambda: not engine.alive)
        assert lease.follow_move()
    assert sorted(snapshot(run.path).values()) == contents
    assert "deleted" in engine.journal.status.cause


@pytest.mark.parametrize("is_paused", [False, True])
def test_a_moved_run_is_saved_in_its_new_place_and_resumes(is_paused, after_step, tmp_path):
    run, moved = small.new_run(), RunFolder(tmp_path / "moved")
    if is_paused:
        engine = paused(run, after_step)
        run.path.rename(moved.path)
        wait_until(lambda: not engine.alive)
    else:
        after_step[25] = lambda _: run.path.rename(moved.path)
        small.train(run)
    assert not run.path.exists()
    assert not moved.is_live()
    assert (moved.status().state, moved.checkpoints()[-1].step) == ("stopped", 25)
    assert f"moved to {moved.path}" in moved.status().cause
    small.assert_same(small.train(moved), small.finished())


def test_a_failed_start_never_deletes_another_run_of_its_name(after_step, home):
    def replace(_):
        shutil.rmtree(home / "runs" / "mine")
        create_run(small.config(seed=7), "mine")

    after_step[5] = replace
    with pytest.raises(UserError, match="Its folder was deleted"):
        train("copy", name="mine", quiet=True, **small.TINY)
    assert find_run("mine").config().seed == 7


def test_a_file_name_that_is_not_utf8_is_stored_and_read_back(tmp_path):
    source = small.write_text(tmp_path / os.fsdecode(b"caf\xe9.txt"))
    run = small.new_run("cicero", data=source, context=16, steps=2)
    assert run.config().data.source == str(source)
    assert small.train(run).status().state == "finished", run.status().cause
