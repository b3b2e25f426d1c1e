import itertools
import json
import re
import stat
import zipfile

import pandas as pd
import pytest
from bs4 import BeautifulSoup

from tx_tui.engine import list_runs, load, read_metrics, read_settings, report
from tx_tui.engine.experiments import packing
from tx_tui.engine.experiments.answers import SavedAnswer, StyledText, save_answer
from tx_tui.engine.runs.store.collection import create_run, find_run
from tx_tui.engine.watching.script_runs import script_config

MARKUP = '</pre></title><script>x</script><img src="x"> &amp; [MASK]'


def files_in(folder):
    return {path for path in folder.rglob("*") if "cache" not in path.parts}


def test_a_pack_answers_and_replays_as_its_run_does(tx, trained, tmp_path, monkeypatch):
    run = find_run(trained("fable"))
    monkeypatch.setattr(packing, "TARGET_BYTES", 0)  # all but the best in half precision
    assert tx("pack", "fable", "for class.zip").code == 0
    with zipfile.ZipFile("for class.zip") as archive:
        assert json.loads(archive.read("config.json"))["data"]["source"].startswith(
            "fable.txt (hidden-"
        )
        assert not [name for name in archive.namelist() if "optimizer" in name]
    before = files_in(tmp_path)
    for command, *rest in ["fill-mask", "canis [MASK]", "--json"], ["metrics"], ["eval"]:
        ours, packed = (tx(command, name, *rest) for name in ("fable", "for class.zip"))
        assert packed.code == 0 and packed.out == ours.out, packed.err
    assert files_in(tmp_path) == before
    early, exact = (load(name, step=0).vector("canis") for name in ("for class.zip", run.path))
    assert early == pytest.approx(exact, rel=1e-3, abs=1e-4) and (early != exact).any()

    assert "higher total" in tx("resume", "for class.zip").refusal()
    assert files_in(tmp_path) == before
    assert tx("resume", "for class.zip", "--steps", "62").code == 0
    assert (find_run("for class").status().step, find_run("for class.zip").status().step) == (
        62,
        60,
    )


def link(name):
    member = zipfile.ZipInfo(name)
    member.external_attr = stat.S_IFLNK << 16
    return member


@pytest.mark.parametrize(
    ("member", "size", "cause"),
    [
        ("../../../../outside.json", 1, "no plain file"),
        ("corpus/../../outside.json", 1, "no plain file"),
        ("lock/1/owner.json", 1, "no plain file"),
        ("corpus/code.py", 1, "no plain file"),
        (link("corpus/linked.json"), 1, "no plain file"),
        ("corpus/zeros.json", 60_000_000, "would unpack to 6"),
    ],
)
def test_a_pack_with_anything_else_in_it_is_refused(tx, trained, tmp_path, member, size, cause):
    tx("pack", trained("copier"), "odd.zip")
    with zipfile.ZipFile("odd.zip", "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(member, bytes(size))
    before = files_in(tmp_path)
    assert cause in tx("metrics", "odd.zip").refusal()
    assert files_in(tmp_path) == before


def test_other_files_are_neither_opened_as_packs_nor_overwritten(tx, trained, tmp_path):
    (tmp_path / "mine.zip").write_text("mine")
    assert "no zip file" in tx("eval", "mine.zip").refusal()
    assert "not a pack" in tx("pack", trained("copier"), "mine.zip").refusal()
    assert "not a report" in tx("report", "copier", "--out", "mine.zip").refusal()
    assert (tmp_path / "mine.zip").read_text() == "mine"
    assert [tx("pack", "copier", "again.zip").code for _ in range(2)] == [0, 0]


def test_a_report_has_it_all_in_one_file_and_keeps_text_as_text(tx, trained, tmp_path):
    run = find_run(trained("copier"))
    answer = SavedAnswer(view="Translate", question=MARKUP, step=7, lines=[[StyledText(MARKUP)]])
    assert [save_answer(run, answer) for _ in range(2)] == [1, 1]
    unsafe = {"view": "", "question": "", "step": 1, "lines": [], "ground": "url(x)"}
    run.answers_path.write_text(f"{run.answers_path.read_text()}\n{json.dumps(unsafe)}")
    (tmp_path / "<b>.csv").write_text("step,loss,<img src=x>\n1,2,1e308\n2,nan,-1e308\n")
    (tmp_path / "config.json").write_text(json.dumps({"note": MARKUP, "api_key": "hunter2"}))

    assert tx("report", "copier", trained("fable"), "<b>.csv", "--out", "r.html").code == 0
    text = (tmp_path / "r.html").read_text()
    page = BeautifulSoup(text, "lxml")
    assert not page.select("script, img, link, [src], [href]")
    assert not any(
        word in text for word in ("http:", "https:", "url(", "hunter2", str(tmp_path.parent))
    )
    assert page.pre.text == f"{MARKUP}\n" and len(page.select("figure polyline")) > 10
    exact = f"{run.status().best_scores['val/exact']:.1%}"
    for fact in exact, "<b>.csv", "<img src=x>", "the tasks differ", "Licence", "train.lr":
        assert fact in page.text


def test_a_scripts_pack_and_report_name_no_folder_and_no_secret(tx, tmp_path):
    options = ["--data=/home/private/a.txt", "--db=s3://me:private@host/b", "--api_key=private"]
    create_run(script_config(["train.py", *options, "--model=gpt2"]), "mine")
    assert tx("pack", "mine", "mine.zip").code == 0
    packed = read_settings("mine.zip")
    assert packed.pop("model") == "gpt2" and "private" not in repr(packed)
    assert len(set(packed.values())) == 3
    assert "Run 'mine' is a script" in tx("resume", "mine.zip").refusal()
    page = report("mine", out=tmp_path / "mine.html").read_text()
    assert "gpt2" in page and "private" not in page


def test_the_names_of_curves_in_a_report_have_no_folder_and_no_secret(tmp_path):
    for text, seed in itertools.product("ab", (1, 2)):
        (folder := tmp_path / "logs" / f"{text}{seed}").mkdir(parents=True)
        settings = {"text": f"/home/private/{text}.txt", "api-key": f"private-{text}", "seed": seed}
        (folder / "config.json").write_text(json.dumps(settings))
        (folder / "metrics.csv").write_text("step,loss\n1,2\n2,1\n")
    page = report(tmp_path / "logs", out=tmp_path / "r.html").read_text()
    assert len(set(re.findall(r"<td>(text=.hidden[^<]*)</td><td>2</td>", page))) == 2
    assert "private" not in page


def test_pandas_takes_runs_settings_and_metrics(trained):
    run = find_run(trained("copier"))
    runs = pd.DataFrame(list_runs()).set_index("name")
    assert runs.loc["copier", "train.lr"] == read_settings("copier")["train.lr"] == 0.02
    assert runs.loc["copier", "val/exact"] == run.status().best_scores["val/exact"]
    metrics = pd.DataFrame(read_metrics(run.path)).pivot(
        index="step", columns="name", values="value"
    )
    best = run.status()
    assert metrics.loc[best.best_step, "val/loss"] == best.best_scores["val/loss"]
