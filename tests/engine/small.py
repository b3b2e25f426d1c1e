"""Runs small enough to train in a fraction of a second, and ways to watch them."""

import json
import random
import shutil

import safetensors.torch
import torch

from tx_tui.corpora.common.home import runs_dir
from tx_tui.corpora.prepare import prepare
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.settings import build_config
from tx_tui.engine.hosting.launch import claim
from tx_tui.engine.hosting.session import Session
from tx_tui.engine.logs.finding.discover import open_histories
from tx_tui.engine.runs.checkpoint_index import WEIGHTS, checkpoint_path
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.store.collection import create_run
from tx_tui.engine.tasks.task import make_task

TINY = {
    "width": 16,
    "heads": 2,
    "layers": 1,
    "feed_forward": 32,
    "batch_size": 8,
    "validation_size": 16,
    "device": "cpu",
    "precision": "fp32",
    "steps": 40,
}

_made = {}


def config(task="copy", **changes):
    return build_config(task, changes=TINY | changes)


def task_for(task="copy", **changes):
    settings = config(task, **changes)
    return make_task(settings, prepare(settings.data, task_info(task).kind))


def new_run(task="copy", **changes):
    return create_run(config(task, **changes))


def train(run, **plan):
    """In this thread, to the end."""
    Session(run, claim(run, **plan)).run()
    return run


def once(key, make):
    """A copy of the run that `make` returns, which is called once in a test process."""
    if key not in _made:
        run = make()
        store = runs_dir().parents[2] / f"made-{len(_made)}"  # beside the tests' own folders
        _made[key] = shutil.copytree(run.path, store)
        return run
    place = new_run().path
    shutil.rmtree(place)
    return RunFolder(shutil.copytree(_made[key], place))


def finished(task="copy", **changes):
    """Ask for it before patching anything that training uses, as other tests get it too."""
    return once((task, *changes.items()), lambda: train(new_run(task, **changes)))


def write_text(path, sentences=300):
    """Common short words, and rare long ones that a small vocabulary must spell in pieces."""
    draw = random.Random(0)
    common = ["et", "non", "est", "sed", "cum", "quod", "tibi", "mihi"]
    stems, endings = ["ama", "lauda", "porta", "narra", "voca"], ["bam", "bant", "mus", "tis", "re"]

    def word():
        rare = draw.choice(stems) + draw.choice(stems) + draw.choice(endings)
        return rare if draw.random() < 0.3 else draw.choice(common)

    lines = (" ".join(word() for _ in range(12)) + "." for _ in range(sentences))
    path.write_text("\n\n".join(lines))
    return str(path)


def curves(run):
    """All that a chart would show, but for the speed."""
    (history,) = open_histories([str(run.path)])
    history.load()
    return sorted(row for row in history.rows() if row[1] != "train/tokens_per_sec")


def curve(run, name):
    return [value for _, metric, value in curves(run) if metric == name]


def marks(run):
    lines = (line for line in run.events_path.read_text().splitlines() if '"mark"' in line)
    return [(mark["kind"], mark["text"]) for mark in map(json.loads, lines)]


def last_weights(run):
    step = run.checkpoints()[-1].step
    return safetensors.torch.load_file(checkpoint_path(run.checkpoints_dir, step) / WEIGHTS)


def assert_same(run, other):
    assert run.status().state == other.status().state == "finished", run.status().cause
    assert curves(run) == curves(other)
    torch.testing.assert_close(last_weights(run), last_weights(other), rtol=0, atol=0)
