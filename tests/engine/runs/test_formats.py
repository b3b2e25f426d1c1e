"""Runs that earlier releases stored open, answer and resume. Ours stopped at step 20 of 40."""

import json
import shutil
from pathlib import Path

import pytest

from tests.engine.small import curve, curves, train
from tx_tui.engine import UserError, list_runs, load, read_metrics, read_settings, resume
from tx_tui.engine.config.schema import FORMAT
from tx_tui.engine.config.settings import differences, with_changes
from tx_tui.engine.experiments.sweeps.launch import claim_sweep
from tx_tui.engine.hosting.origins import new_config
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.store.collection import find_run
from tx_tui.engine.runs.store.sweeps import find_sweep

FIXTURES = Path(__file__).parents[2] / "fixtures"
FIRST = FIXTURES / "format-1"
STORED = sorted(path.parent for path in FIXTURES.glob("format-*/*/corpus"))
# The loss on the whole validation split at steps 0 and 20, by the release that stored the run.
EVALUATED = {
    "gpt": (1.39721, 1.20805),
    "modern-bert": (2.74792, 2.74472),
    "notebook-bert": (4.92804, 3.59379),
    "translator": (2.70062, 2.35917),
    "tuned-bert": (4.53865, 4.15703),
    "tuned-gpt2": (2.1897, 1.80977),
    "tuned-t5": (6.08345, 5.13522),
}
# What the release that stored a run gave when it resumed it: the training loss at steps 21 and
# 40, and the last validation loss.
RESUMED = {
    "gpt": (1.15254, 1.11176, 1.20149),
    "gpt.zip": (1.15254, 1.10968, 1.19883),
    "modern-bert": (2.78502, 2.86476, 2.74387),
    "notebook-bert": (3.69558, 3.41828, 3.38182),
    "rates-1": (1.07324, 1.07642, 1.16787),
    "rates-2": (0.88632, 0.82129, 0.92840),
    "translator": (2.41970, 2.40363, 2.28638),
    "tuned-bert": (3.49142, 3.26822, 3.87083),
    "tuned-gpt2": (1.56251, 1.46937, 1.72036),
    "tuned-t5": (5.32990, 5.08075, 4.95385),
}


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


def assert_resumed_as(name, run):
    assert run.status().state == "finished", run.status().cause
    losses = curve(run, "train/loss")
    reached = losses[20], losses[39], curve(run, "val/loss")[-1]
    assert reached == pytest.approx(RESUMED[name], rel=1e-3)


def test_every_format_and_model_has_a_stored_run():
    for version in range(1, FORMAT + 1):
        runs = [RunFolder(path) for path in STORED if path.parent.name == f"format-{version}"]
        kinds = {run.config().model.architecture for run in runs}
        assert kinds >= {"encoder-decoder", "modern-bert", "notebook-bert", "llama"}
        assert kinds >= {
            "pretrained-masked-lm",
            "pretrained-causal-lm",
            "pretrained-encoder-decoder",
        }


def test_it_opens_whole(run):
    stored = logged(run)
    assert (run.status().state, run.status().step) == ("stopped", 20)
    assert {(step, name): value for step, name, value in curves(run)} == pytest.approx(stored)
    losses = [load(run.path, step=step).evaluate(beam=1)["loss"] for step in (0, 20)]
    assert losses == pytest.approx(EVALUATED[run.name], abs=1e-4)


def test_it_resumes(run):
    before = curves(run)
    resume(run.path, quiet=True)
    after = curves(run)
    assert_resumed_as(run.name, run)
    assert [row for row in after if row[0] <= 20] == before
    assert [step for step, name, _ in after if name == "train/loss"] == [*range(1, 41)]
    assert "damaged" not in run.events_path.read_text()


def test_a_run_with_other_tasks_settings_resumes_and_is_a_start_for_others(home):
    """The first release stored these for `--set mask_rate=0.3 --pair la-en`, with a warning."""
    run = RunFolder(shutil.copytree(FIRST / "gpt", home / "runs" / "gpt"))
    run.write_config(with_changes(run.config(), {"train.mask_rate": 0.3, "data.pair": "la-en"}))
    assert read_settings("gpt")["train.mask_rate"] == 0.3
    resume("gpt", quiet=True)
    assert_resumed_as("gpt", run)
    assert new_config("gpt", None, {"from": "gpt"}).init_from == "gpt"
    assert not {"train.mask_rate", "data.pair"} & {*differences(run.config())}


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("gpt", "tP\n two queens Paris\n on"),
        ("gpt.zip", "tP\n two queens Paris\n on"),
        ("tuned-gpt2", ".......slate"),
    ],
)
def test_a_gpt_writes_what_it_wrote(name, written, tmp_path):
    path = shutil.copytree(FIRST, tmp_path / "stored") / name
    assert load(path).generate("The red", tokens=8, temperature=0) == written


def test_a_fine_tuned_bert_guesses_what_it_guessed(tmp_path):
    model = load(shutil.copytree(FIRST / "tuned-bert", tmp_path / "bert"))
    guess = model.fill_mask("The red [MASK] sat")[0][0]
    assert (guess.token, guess.p) == ("dog", pytest.approx(0.14189, abs=1e-4))


def test_a_pack_opens_and_trains_on():
    assert curves(find_run(FIRST / "gpt.zip")) == curves(RunFolder(FIRST / "gpt"))
    assert_resumed_as("gpt.zip", find_run(resume(FIRST / "gpt.zip", steps=40, quiet=True).name))


def test_a_scripts_run_opens_whole(home):
    shutil.copytree(FIRST / "script", home / "runs" / "script")
    (row,) = list_runs()
    assert (row["state"], row["step"], row["exit_code"]) == ("finished", 10, 0)
    assert (row["best_step"], row["val/loss"]) == (10, 0.5)
    assert read_settings("script").items() >= {"seed": 1, "optimizer": "adamw"}.items()
    losses = [row["value"] for row in read_metrics("script") if row["name"] == "train/loss"]
    assert losses == pytest.approx([4 / step for step in range(1, 11)])
    assert find_run("script").output_path.read_text().endswith("step 10 done\n")


def test_a_sweep_opens_and_resumes(home, monkeypatch):
    """It starts from the run `gpt`. Its first run has stopped, and its second has not begun."""
    shutil.copytree(FIRST / "sweep", home / "runs")
    shutil.copytree(FIRST / "gpt", home / "runs" / "gpt")
    monkeypatch.chdir(FIRST / "sweep")  # where its text is
    rows = {row["name"]: (row["train.lr"], row["step"]) for row in list_runs(sweep="rates")}
    assert rows == {"rates-1": (0.003, 20), "rates-2": (0.01, 0)}
    sweep = find_sweep("rates")
    claim_sweep(sweep).release()
    assert [run.name for run in sweep.members().values()] == ["rates-1", "rates-2"]
    for run in sweep.members().values():
        assert_resumed_as(run.name, train(run))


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
