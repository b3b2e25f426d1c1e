import pytest

from tests.engine.logs.made_up import history_of, points
from tx_tui.engine import pack, report
from tx_tui.engine.config.presets import preset_config
from tx_tui.engine.experiments.comparison import Comparison
from tx_tui.engine.experiments.report.page import write_report
from tx_tui.engine.logs.history import History
from tx_tui.engine.runs import attempts
from tx_tui.engine.runs.store.collection import create_run, find_run
from tx_tui.engine.watching.script_runs import script_config


def scripts(*arguments, with_options=True):
    commands = (["python", "t.py", *line.split()] for line in arguments)
    configs = (script_config(command, with_options=with_options) for command in commands)
    return [History.of_run(create_run(one, f"t{at}")) for at, one in enumerate(configs)]


@pytest.mark.parametrize("with_options", [True, False])
@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("good.yaml", "bad.yaml"),
        ("-m big", "-m small"),
        ("--method_name a", "--method_name b"),
        ("--name a", "--name b"),
        ("--data_dir a", "--data_dir b"),
        ("--layers 8 4", "--layers 8 2"),
        ("--set a --set c", "--set b --set c"),
        ("--teacher_run_id a", "--teacher_run_id b"),
        ("resume.output_dir=a", "resume.output_dir=b"),
        ("+model/size=a", "+model/size=b"),
        ("--amp", ""),
        ("--amp good.yaml", "--amp bad.yaml"),
    ],
)
def test_any_other_difference_keeps_runs_apart(one, other, with_options):
    histories = scripts(f"{one} --seed 1", f"{other} --seed 2", with_options=with_options)
    comparison = Comparison(histories)
    assert len(comparison.variants()) == 2 and not comparison.seed_note()


@pytest.mark.parametrize("with_options", [True, False])
@pytest.mark.parametrize(
    "line",
    [
        "a.yaml --seed {}",
        "--random-seed={} -m big",
        "seed={0} --output-dir o{0}",
        "seed={0} a-seed{0}",
        "++trainer.seed={0} hydra.run.dir=o{0} --wandb_run_name r{0}",
    ],
)
def test_seeds_are_averaged_and_that_is_said(line, with_options):
    comparison = Comparison(scripts(*map(line.format, (1, 2, 3)), with_options=with_options))
    assert len(comparison.variants()) == 1 and "seed" in comparison.seed_note().partition(" in ")[2]


def test_a_config_that_was_edited_keeps_runs_apart_also_in_packs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs = []
    for seed, rate in enumerate([1, 1, 2]):
        (tmp_path / "private.yaml").write_text(f"lr: {rate}")
        config = script_config(["python", "t.py", "private.yaml", f"--seed={seed}"])
        runs.append(create_run(config, f"t{seed}"))
    packs = [find_run(pack(run.path, tmp_path / f"{run.name}.zip")) for run in runs]
    for each in runs, packs:
        variants = Comparison([*map(History.of_run, each)]).variants()
        assert [len(variant.histories) for variant in variants] == [2, 1]
    page = report(*(run.path for run in runs), out=tmp_path / "report.html").read_text()
    for text in page, (packs[0].path / "config.json").read_text():
        assert "private" not in text and runs[0].script().checksum[1:] not in text


@pytest.mark.parametrize(
    "source", ["os.environ['DEPTH']", 'os.getenv("DEPTH", 4)', "${DEPTH:-4}", "${oc.env:DEPTH}"]
)
def test_a_variable_that_the_script_reads_keeps_runs_apart(tmp_path, monkeypatch, source):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.py").write_text(f"{source} $SLURM_JOB_ID $SEED $OUT_DIR $HF_TOKEN")
    runs = []
    for seed, depth in enumerate("448"):
        monkeypatch.setenv("DEPTH", depth)
        for name in "SLURM_JOB_ID", "SEED", "OUT_DIR", "HF_TOKEN", "UNREAD":
            monkeypatch.setenv(name, f"value{seed}")
        runs.append(create_run(script_config(["python", "t.py", f"--seed={seed}"]), f"t{seed}"))
    variants = Comparison([*map(History.of_run, runs)]).variants()
    assert [len(variant.histories) for variant in variants] == [2, 1]


def test_another_commit_keeps_runs_apart(tmp_path, monkeypatch):
    histories = scripts("--seed 1", "--seed 2", "--seed 3")
    for history, commit in zip(histories, ["decade", "decade", "facade"], strict=True):
        monkeypatch.setattr(attempts, "_git_state", lambda _, commit=commit: (commit, False))
        attempts.Attempt(history.run, 1).record_start([], "")
    assert [len(variant.histories) for variant in Comparison(histories).variants()] == [2, 1]
    write_report(histories, path := tmp_path / "report.html")
    assert "facade" not in path.read_text()


def test_one_seed_twice_means_that_something_unknown_differs():
    assert len(Comparison(scripts("--seed 1", "--seed 1", "--seed 2")).variants()) == 3


def test_the_words_that_differ_show_on_the_screen_and_not_in_a_report(tmp_path):
    histories = scripts(*(f"{word} -v --seed {seed}" for word in ("plum", "pear") for seed in "12"))
    comparison = Comparison(histories)
    assert [own["command"] for own in comparison.settings.values()] == ["plum"] * 2 + ["pear"] * 2
    assert [variant.name for variant in comparison.variants()] == ["t0+t1", "t2+t3"]
    write_report(histories, path := tmp_path / "report.html")
    assert "plum" not in path.read_text()


def test_a_loss_per_character_does_not_compare_with_one_per_token():
    gpt, bert = (History.of_run(create_run(preset_config(task), task)) for task in ("gpt", "mlm"))
    plain, by_character = (history_of(points(name, [2])) for name in ("val_loss", "val_char_loss"))
    for pair in [gpt, bert], [gpt, plain], [bert, by_character]:
        assert "don't compare" in (said := Comparison(pair).caveat(pair)) and "character" in said
