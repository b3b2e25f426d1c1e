"""The task of docs/architecture.md, installed as a package of its own."""

import os
import re
import tomllib
from pathlib import Path

import pytest
import transformers

from tx_tui.engine.config import presets
from tx_tui.engine.runs.store.collection import list_runs
from tx_tui.tui.cli.main import run as command_line

PAGE = Path(__file__).resolve().parents[2] / "docs/architecture.md"


@pytest.fixture
def installed(tmp_path, monkeypatch):
    files = dict(re.findall(r"^```\w+\n# (\S+)\n(.*?)^```", PAGE.read_text("utf-8"), re.M | re.S))
    groups = tomllib.loads(files.pop("pyproject.toml"))["project"]["entry-points"]
    site = tmp_path / "site"
    metadata = site / "smudge-1.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: smudge\nVersion: 1\n")
    ((group, entries),) = groups.items()
    lines = [f"[{group}]", *(f"{name} = {value}" for name, value in entries.items())]
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    for name, source in files.items():
        (site / name).write_text(source)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    monkeypatch.syspath_prepend(site)
    monkeypatch.setattr(presets, "_plugins", presets._plugins.__wrapped__)  # past the cache


@pytest.mark.slow
def test_one_spec_gives_a_lesson_training_a_playground_and_an_export(installed, terminal, tmp_path):
    app = terminal(size=(160, 48))
    app.sees("More", "Smudge")
    app.send("\x1b[B" * 4)
    app.sees("Enter lists the other lessons")
    app.send("\r")
    app.until(lambda: re.search(r"Smudge +Copy what is hard to read.*about ", app.text))
    titles = re.findall(r"^\W{1,5}(\w+).* about \d", app.text, re.M)
    app.send("\x1b[B" * (titles.index("Smudge") - titles.index("Copy")))
    app.send("\r")
    app.sees("finished", "Translate", "Attention")
    (run,) = list_runs()
    assert (run.config().task, run.status().best_step) == ("smudge", 60)

    app.send("4")
    app.sees("[UNK]")  # the batch on show is the task's own
    app.send("q")
    assert app.ends() == 0

    assert command_line(["export", run.name, str(tmp_path / "out")]) == 0
    exported = transformers.AutoConfig.from_pretrained(tmp_path / "out")
    assert (exported.is_encoder_decoder, exported.d_model) == (True, 32)
