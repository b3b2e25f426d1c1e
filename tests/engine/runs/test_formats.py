"""Runs that earlier releases stored open, answer and resume. They stopped at step 20 of 40."""

import json
import shutil
from pathlib import Path

import pytest

from tests.engine.small import curves
from tx_tui.engine import UserError, load, resume
from tx_tui.engine.config.schema import FORMAT
from tx_tui.engine.runs.folder import RunFolder

FIXTURES = Path(__file__).parents[2] / "fixtures"
STORED = sorted(FIXTURES.glob("format-*/*/"))


@pytest.fixture(params=STORED, ids=lambda path: f"{path.parent.name}/{path.name}")
def run(request, tmp_path):
    return RunFolder(shutil.copytree(request.param, tmp_path / request.param.name))


def logged(run):
    events = map(json.loads, run.events_path.read_text().splitlines())
    return {
        (event["step"], name): value
        for event in events
        for name, value in event.get("values", {}).items()
        if name != "train/tokens_per_sec"
    }


def test_every_format_and_model_has_a_stored_run():
    for version in range(1, FORMAT + 1):
        runs = [RunFolder(path) for path in FIXTURES.glob(f"format-{version}/*/")]
        kinds = {run.config().model.architecture for run in runs}
        assert kinds >= {"encoder-decoder", "modern-bert", "notebook-bert"}


def test_it_opens_whole(run):
    stored = logged(run)
    assert (run.status().state, run.status().step) == ("stopped", 20)
    assert {(step, name): value for step, name, value in curves(run)} == pytest.approx(stored)
    for step in 0, 20:
        loss = load(run.path, step=step).evaluate(beam=1)["loss"]
        assert loss == pytest.approx(stored[step, "val/loss"], abs=1e-4)


def test_it_resumes(run):
    before = curves(run)
    resume(run.path, quiet=True)
    after = curves(run)
    assert run.status().state == "finished"
    assert [row for row in after if row[0] <= 20] == before
    assert [step for step, name, _ in after if name == "train/loss"] == [*range(1, 41)]
    assert "damaged" not in run.events_path.read_text()
    assert logged(run)[40, "val/loss"] < logged(run)[20, "val/loss"]


@pytest.mark.parametrize("use", [load, resume])
def test_a_newer_format_is_refused_and_left_alone(use, tmp_path):
    path = shutil.copytree(STORED[0], tmp_path / "newer")
    (path / "config.json").write_text(json.dumps({"format": FORMAT + 1, "unheard_of": True}))

    def files():
        return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}

    before = files()
    with pytest.raises(UserError, match=f"format {FORMAT + 1}.*Upgrade tx-tui"):
        use(path)
    assert files() == before
