"""The manual's examples run, page by page and in order, with a tiny model and few steps."""

import itertools
import re
import shlex
from pathlib import Path

import pytest

from tests.tui.cli.small_runs import TINY
from tx_tui.engine.hosting import foreground
from tx_tui.engine.hosting.launch import claim, stop_run
from tx_tui.engine.hosting.origins import new_config
from tx_tui.engine.runs.store.collection import list_runs
from tx_tui.engine.tasks.seq2seq.task import sample_pairs
from tx_tui.tui.cli.main import run

ROOT = Path(__file__).resolve().parents[2]
STEPS = 2
PYTHON_PAGES = ("api.md", "sharing.md")
# What needs other hardware or a download is only checked for its options.
ELSEWHERE = re.compile(r"cuda|mps|--nproc|hf:|hub:|https?:|--install-completion")
DOWNLOADED = re.compile(r"cicero|mlm|gpt|atticus|multi30k|train translate(?!.*numbers)")


def examples(page):
    """Each is the arguments of a command, or Python source."""
    for language, block in re.findall(
        r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S
    ):
        if language == "python" and page.name in PYTHON_PAGES:
            yield block
        elif language == "sh":
            for line in re.findall(r"^(?:\S*/)?tx-tui( .*|$)", block.replace("\\\n", " "), re.M):
                words = shlex.split(line, comments=True)
                yield list(itertools.takewhile(lambda word: word not in (">", "|", "&"), words))


MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [page for page in MANUAL if [*examples(page)]]


@pytest.fixture
def shortened(monkeypatch):
    def small_config(task, preset, changes):
        as_written = new_config(task, preset, changes)
        short = {"steps": STEPS, "minutes": 0, "validations": 1, "validation_size": 8}
        if as_written.data.source == "cicero":  # all his works take ten times as long to prepare
            short["data"] = "atticus"
        return new_config(task, preset, {**changes, **TINY, **short})

    def short_claim(folder, steps=None, **options):
        return claim(folder, steps=steps and folder.status().step + STEPS, **options)

    def few_pairs(pairs, limit):
        return sample_pairs(pairs, limit or 8)

    monkeypatch.setattr("tx_tui.engine.tasks.seq2seq.task.sample_pairs", few_pairs)
    monkeypatch.setattr(foreground, "new_config", small_config)
    monkeypatch.setattr(foreground, "claim", short_claim)
    yield
    for folder in list_runs():
        stop_run(folder)


@pytest.fixture
def no_app(monkeypatch):
    """The app has tests of its own. Here, what it would show must be readable."""

    def read(histories, **_):
        for history in histories:
            history.load()

    monkeypatch.setattr("tx_tui.tui.cli.screen.has_screen", lambda: True)
    monkeypatch.setattr("tx_tui.tui.cli.commands.training.has_screen", lambda: False)
    monkeypatch.setattr("tx_tui.tui.app.run_app", read)


def test_the_examples_are_found():
    assert {"api.md", "commands.md", "sharing.md"} <= {page.name for page in PAGES}
    assert ["translate", "first", "3 5 7", "--beam", "1"] in examples(ROOT / "docs/commands.md")


def prose(page):
    return re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    broken = []
    for page in [*MANUAL, *ROOT.glob("engine/tasks/*/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
    readme = prose(MANUAL[0])
    assert [page.name for page in MANUAL[1:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::tx_tui.engine.UnknownWordWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_runs(page, request, shortened, no_app, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    variables = {}
    for example in examples(page):
        text = example if isinstance(example, str) else " ".join(example)
        if DOWNLOADED.search(text):
            request.getfixturevalue("mirror")
        if isinstance(example, str):
            exec(compile(example, page.name, "exec"), variables)
        else:
            capsys.readouterr()
            code = run(example + ["--help"] * bool(ELSEWHERE.search(text)))
            assert code == 0, f"tx-tui {text}: {capsys.readouterr().err}"
