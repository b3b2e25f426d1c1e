"""Each file operation of a start, a save and a resume fails in turn, and nothing is lost."""

import builtins
import errno
import io
import os
import random
import shutil
import sys
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import pytest

from tests.engine import small
from tx_tui.corpora.common.home import runs_dir
from tx_tui.corpora.errors import UserError
from tx_tui.engine.hosting.foreground import claim_earlier, claim_new
from tx_tui.engine.hosting.session import Session
from tx_tui.engine.runs.checkpoint_index import WEIGHTS, checkpoint_path, is_intact
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.tasks.seq2seq.task import CopyTask
from tx_tui.engine.training.saving.checkpointer import Checkpointer
from tx_tui.engine.training.trainer import Trainer

FAULTS = ["ENOSPC", "EACCES", "EIO", "gone"]
ON_PATHS = ["open", "mkdir", "rename", "replace", "unlink", "rmdir", "listdir", "scandir", "chmod"]
SETTINGS = small.TINY | {"steps": 2, "validations": 1, "batch_size": 2, "validation_size": 2}
NAME = "mine"


@pytest.fixture(autouse=True)
def only_the_files(monkeypatch):
    """Scoring would take most of the time."""
    scored = SimpleNamespace(scores=defaultdict(lambda: 1.0, loss=1.0))
    monkeypatch.setattr(CopyTask, "evaluate", lambda *_: scored)
    monkeypatch.setattr(Trainer, "is_sound", lambda *_: True)
    monkeypatch.setattr(Checkpointer, "_head_scores", lambda *_: {})


@contextmanager
def file_operations(before):
    """Calls `before(what)` ahead of each one among the runs, with its name and its caller."""
    home = str(runs_dir())

    def watch(name, real):
        def watched(target=".", *arguments, **options):
            if name == "fsync" or str(target).startswith(home):
                frame = sys._getframe(1)
                while "engine" not in frame.f_globals["__name__"]:
                    frame = frame.f_back
                before((name, frame.f_code.co_name))
            return real(target, *arguments, **options)

        return watched

    with pytest.MonkeyPatch.context() as patch:
        for module, names in (os, [*ON_PATHS, "fsync"]), (io, ["open"]), (builtins, ["open"]):
            for name in names:
                patch.setattr(module, name, watch(name, getattr(module, name)))
        yield


def start():
    Session(*claim_new("copy", None, NAME, SETTINGS)).run()


def resume(path=NAME):
    Session(*claim_earlier(path, steps=4, lr_factor=1, device=None, nproc=None)).run()


def good_weights(run):
    kept = run.checkpoints()
    return {c.step: c.sha256[WEIGHTS] for c in kept if is_intact(run.checkpoints_dir, c, WEIGHTS)}


class Trial:
    """A scenario that can be played again and again from the same folder."""

    def __init__(self, scenario, scratch):
        self.run, self.away = RunFolder(runs_dir() / NAME), RunFolder(scratch / "away")
        self.action, self.source = start if scenario == "start" else resume, scratch / "source"
        self.source.mkdir()
        if scenario != "start":
            start()
            if scenario == "resume after damage":
                (checkpoint_path(self.run.checkpoints_dir, 2) / WEIGHTS).write_bytes(b"harm")
            shutil.copytree(runs_dir(), self.source, dirs_exist_ok=True)
        self.before, self.operations = good_weights(self.run), Counter()
        with file_operations(lambda what: self.operations.update([what])):
            self.action()
        self.expected = good_weights(self.run)

    def play(self, what, turn, fault):
        for folder in runs_dir(), self.away.path:
            shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(self.source, runs_dir())
        seen = Counter()

        def fail(operation):
            seen[operation] += 1
            if (operation, seen[operation]) != (what, turn):
                return
            if fault != "gone":
                raise OSError(getattr(errno, fault), os.strerror(getattr(errno, fault)))
            with suppress(FileNotFoundError):
                self.run.path.rename(self.away.path)

        with file_operations(fail), suppress(UserError):
            self.action()

    def check(self):
        run = self.away if self.away.path.exists() else self.run
        assert run is self.run or not self.run.path.exists(), "the old place was written to"
        assert good_weights(run).items() >= self.before.items()
        assert "has the details" not in run.status().cause, "it was taken for a bug"
        for owner in run.lock_dir.glob("*/owner.json"):
            owner.unlink()  # a lease that could not be released ends with its process
        if not run.path.exists():
            start()
        elif run.status().state != "finished" or run.status().step < max(self.expected):
            small.train(run, steps=max(self.expected))
        assert run.status().state == "finished", run.status().cause
        assert good_weights(run).items() >= self.expected.items()  # a move saves one more

    def assert_survives(self, what, turn, fault):
        try:
            self.play(what, turn, fault)
            self.check()
        except Exception as error:
            error.add_note(f"{fault} at turn {turn} of {what}")
            raise


@pytest.mark.slow
def test_each_kind_of_file_operation_can_fail(tmp_path_factory):
    draw, tried = random.Random(0), set()
    for scenario in "resume after damage", "start":  # the first has more to lose
        shutil.rmtree(runs_dir(), ignore_errors=True)
        trial = Trial(scenario, tmp_path_factory.mktemp("trial"))
        assert len(trial.operations) > 25
        for what in sorted(trial.operations.keys() - tried):
            trial.assert_survives(
                what, draw.randint(1, trial.operations[what]), draw.choice(FAULTS)
            )
        tried |= trial.operations.keys()


@pytest.mark.quality
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("scenario", ["start", "resume", "resume after damage"])
def test_every_file_operation_can_fail_in_every_way(scenario, fault, tmp_path):
    trial = Trial(scenario, tmp_path)
    for what, count in sorted(trial.operations.items()):
        for turn in range(1, count + 1):
            trial.assert_survives(what, turn, fault)
