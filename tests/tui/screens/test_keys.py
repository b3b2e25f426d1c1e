"""One key has one meaning, and the palette has every action, on every screen and in every view."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path

import pytest
import typer
from textual.actions import parse
from textual.binding import Binding
from textual.dom import DOMNode
from textual.screen import ModalScreen, Screen

from tests.engine.logs.made_up import log
from tests.tui.driving import untrained_run, using, watching
from tests.tui.widgets.playground.fakes import WORDS, FakeClient
from tx_tui.corpora.common.discovery import descendants, import_all
from tx_tui.engine.experiments.sweeps.grid import plan_sweep
from tx_tui.engine.experiments.sweeps.launch import claim_sweep, create_sweep
from tx_tui.engine.logs.finding.discover import LogFinder
from tx_tui.engine.runs import queries as q
from tx_tui.engine.runs.events import Metrics
from tx_tui.engine.runs.status import Status
from tx_tui.engine.watching.script_runs import claim_script, script_config
from tx_tui.engine.watching.texts import encode_text
from tx_tui.tui import app as _app  # noqa: F401
from tx_tui.tui.cli import parser
from tx_tui.tui.screens.new_run import NewRun
from tx_tui.tui.screens.pretrained import PretrainedScreen
from tx_tui.tui.shell.command_palette import commands_of
from tx_tui.tui.shell.keys import own_keys, shown_nodes
from tx_tui.tui.widgets.dialogs import Dialog
from tx_tui.tui.widgets.playground import controller
from tx_tui.tui.widgets.playground.views.base import View
from tx_tui.tui.widgets.start.draft import RunDraft
from tx_tui.tui.widgets.start.lessons import LESSONS

import_all("tx_tui.tui.screens")
import_all("tx_tui.tui.widgets")

CLASSES = [cls for cls in descendants(DOMNode) if cls.__module__.startswith("tx_tui.")]
VIEWS = {cls for cls in CLASSES if issubclass(cls, View) and {"TITLE", "HELP"} <= set(vars(cls))}
# These move, open or leave whatever has the focus.
GENERIC = re.compile(r"(shift\+)?(left|right|up|down|tab)|page(up|down)|enter|escape")
# The words of the palette's entry for each command.
ENTRIES = {
    "train": "Start training",
    "resume": "Resume",
    "sweep": "Sweep",
    "settings": "List the settings",
    "translate": ": Translate",
    "fill-mask": ": Guesses",
    "generate": ": Generate",
    "chat": "Show Chat",
    "neighbors": ": Neighbours",
    "pca": ": PCA",
    "attention": ": One head",
    "label": "Label",
    "steps": ": Steps",
    "lens": ": Lens",
    "heads": ": All heads",
    "restore": "Study: Restore",
    "scan": "Study: Scan",
    "find": "Study: Find",
    "tokenize": "Tokenize",
    "data list": "Data: list",
    "data fetch": "Data: download",
    "data show": "Data: show",
    "data preview": "Preview the data",
    "run": "script",
    "open": " log",
    "metrics": "metrics as CSV",
    "runs": "Filter the runs",
    "show": "run's page",
    "stop": "Save and stop training",
    "eval": "Evaluate",
    "export": "Export the model",
    "report": "Write a report",
    "pack": "Pack the run",
    "doctor": "Doctor",
}


class AnyModel(FakeClient):
    """Has every view, and answers in none."""

    def answer(self, query, step):
        if isinstance(query, q.Introduce):
            names = tuple(view.NEEDS.__name__ for view in VIEWS)
            return q.ModelInfo(names, "si vales", None, "fero", WORDS)
        return q.Refusal("Not now.")


def declared(cls):
    return list(Binding.make_bindings(vars(cls).get("BINDINGS", ())))


def letter_meanings():
    meanings = defaultdict(set)
    for binding in (one for cls in CLASSES if not issubclass(cls, Dialog) for one in declared(cls)):
        if len(binding.key) == 1 and binding.key.isalpha() and binding.description:
            meanings[binding.key].add(binding.description.lower())
    return meanings


def test_a_letter_has_one_meaning_everywhere_and_a_row_in_the_manual():
    meanings = letter_meanings()
    assert {key: words for key, words in meanings.items() if len(words) > 1} == {}
    manual = (Path(__file__).parents[3] / "docs/app.md").read_text("utf-8")
    rows = (line.split("|")[1] for line in manual.splitlines() if line.startswith("| `"))
    assert sorted(re.findall(r"`([A-Za-z])`", " ".join(rows))) == sorted(meanings)


@pytest.mark.parametrize("cls", [cls for cls in CLASSES if not issubclass(cls, Dialog)])
def test_every_action_is_declared_for_the_palette(cls):
    """The palette lists the bindings that have a description, and the keyless actions."""
    offered = [one.action for other in CLASSES for one in declared(other) if one.description]
    own = {parse(action)[1] for action in offered if action.startswith("screen.")}
    for base in cls.__mro__:
        listed = [one for one in declared(base) if one.description or base not in CLASSES]
        own |= {parse(one.action)[1] for one in [*listed, *vars(base).get("KEYLESS", ())]}
    actions = {name.removeprefix("action_") for name in vars(cls) if name.startswith("action_")}
    # `charts`, `show` and `down` hand a key on, and `explain` says why a key does nothing.
    assert actions - own <= {"charts", "show", "down", "explain"}


class Walk:
    def __init__(self):
        self.titles, self.screens = set(), set()

    async def look(self, user):
        await user.pilot.pause(0)
        screen = user.app.screen
        commands = list(commands_of(screen))
        self.titles |= {command.title for command in commands}
        self.screens.add(type(screen).__name__)
        meanings = defaultdict(set)
        for key in (key for node in shown_nodes(screen) for key in own_keys(node)):
            for binding in key.bindings:
                if not GENERIC.fullmatch(binding.key):
                    meanings[binding.key].add(key.binding.description.lower())
        assert {key: words for key, words in meanings.items() if len(words) > 1} == {}
        in_palette = {label for command in commands for label in command.help.split()}
        for node, binding, *_ in screen.active_bindings.values():
            is_ours = any(binding in declared(cls) for cls in type(node).__mro__ if cls in CLASSES)
            if is_ours and binding.description and binding.key != "ctrl+p":
                assert user.app.get_key_display(binding) in in_palette, binding
        await user.until(lambda: re.search(r"help  \S+ quit", user.lines[-1]))

    async def through_panels(self, user):
        for panel in user.app.screen.focus_chain:
            user.app.screen.set_focus(panel)
            await self.look(user)


def charted(run):
    for step in range(3):
        log(run, Metrics(step, step, step, {"train/loss": 3.0 - step, "val/loss": 4.0 - step}))
    return run


async def test_no_screen_or_view_has_a_key_twice_and_the_palette_has_every_command(monkeypatch):
    monkeypatch.setattr(controller, "QueryClient", AnyModel)
    walk = Walk()
    run, other = (charted(untrained_run(name)) for name in ("one", "other"))
    async with watching(run) as user:
        screen = user.app.screen
        await user.until(lambda: screen.playground and len(screen.playground.tabs) > 1)
        visited = set()
        for at, tab in enumerate(screen.playground.tabs):
            for place, view in enumerate(tab.views):
                screen.playground.show_view(at, place)
                visited.add(type(view))
                await walk.look(user)
        assert visited == VIEWS
        for state in "preparing", "training", "paused", "finished":
            monkeypatch.setattr(screen, "_read_status", partial(Status, state=state))
            screen.refresh_status()
            await walk.through_panels(user)
        await user.press("escape")
        await user.sees("other")
        await walk.through_panels(user)
        user.app.push_screen(NewRun(RunDraft(LESSONS[0])))
        await user.sees("quick")
        await walk.through_panels(user)

        user.app.open_runs([run, other])
        await user.sees("2 runs")
        await walk.through_panels(user)

        script, _ = claim_script(script_config(["python", "train.py"]), "mine", "mine")
        script.write_status(Status(state="training", abilities=("pause", "rate")))
        script.output_path.write_text("printed\n")
        script.texts_path.write_bytes(encode_text(1, "sample", "words"))
        user.app.open_runs([charted(script)])
        await user.sees("printed", "words")
        await walk.through_panels(user)

        user.app.open_sweep(made_sweep())
        await user.sees("grid")
        await walk.through_panels(user)

        user.app.push_screen(PretrainedScreen("hf:bert"))
        await user.sees("Not now.")
        await walk.through_panels(user)

    screens = [
        cls for cls in CLASSES if issubclass(cls, Screen) and not issubclass(cls, ModalScreen)
    ]
    bases = {"PlaygroundScreen", "RunControls", "Dashboard"}
    assert walk.screens == {cls.__name__ for cls in screens} - bases
    assert set(ENTRIES) == set(command_names(typer.main.get_command(parser.app)))
    titles = "\n".join(walk.titles)
    assert [name for name, words in ENTRIES.items() if words not in titles] == []


def made_sweep():
    sweep = create_sweep("grid", plan_sweep("grid", "copy", None, {}, {}, seeds=2))
    claim_sweep(sweep).release()
    for run in sweep.members().values():
        charted(run)
    return sweep


def command_names(group):
    for name, command in group.commands.items():
        below = list(command_names(command)) if hasattr(command, "commands") else [""]
        yield from (f"{name} {word}".strip() for word in below)


@pytest.mark.parametrize(
    ("task", "metric", "header", "sentence"),
    [
        ("cicero", "val/top1", "last val top-1 25.0% (best 50.0%)", "Top-1 is how often"),
        ("copy", "val/exact", "last val exact 25.0% (best 50.0%)", "Exact is the share"),
        ("translate", "val/bleu", "last validation BLEU 0.2 (best 0.5)", "BLEU counts"),
        ("gpt", "val/loss", "last validation loss 0.250 (best 0.500)", "Loss is how surprised"),
    ],
)
async def test_the_header_names_its_score_and_help_explains_it_after_a_few_keys(
    task, metric, header, sentence, monkeypatch
):
    monkeypatch.setattr(controller, "QueryClient", AnyModel)
    run = untrained_run("run", task, best_scores={metric: 0.5})
    log(run, Metrics(10, 10, 1, {metric: 0.25}))
    async with watching(run) as user:
        await user.sees(header, "Not now.")
        await user.press("question_mark")
        await user.sees("Type another question", "Quit", sentence, "never trains")
        assert user.text.index("Quit") < user.text.index(sentence)


async def test_the_palette_writes_the_csv_that_the_command_prints(tmp_path, capsys):
    (source := tmp_path / "log.csv").write_text("step,loss,=odd\n1,2.5,1\n2,0.1,\n")
    finder = LogFinder([str(source)])
    async with using(histories=finder.histories, finder=finder) as user:
        await user.sees("step 2")
        await user.command("Export the metrics")
        await user.fill(str(source))
        await user.press("enter")
        await user.sees("exists")
        await user.fill(str(tmp_path / "out.csv"))
        await user.press("enter")
    capsys.readouterr()
    assert parser.parse_and_run(["metrics", str(source)]) == 0
    assert (tmp_path / "out.csv").read_text() == capsys.readouterr().out


async def test_the_palette_runs_a_command_and_shows_why_it_failed():
    async with using() as user:
        await user.command("Data: download")
        await user.fill("--[/b]")
        await user.press("enter")
        await user.sees("tx-tui data fetch -- '--[/b]'", "tx-tui: ", "Failed.")
