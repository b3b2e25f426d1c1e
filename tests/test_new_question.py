"""A question is added by new files alone."""

import subprocess
import sys

import pytest

FILES = {
    "engine.runs.queries": """
from tx_tui.engine.runs.queries.base import Answer, Query

class Count(Query, frozen=True):
    text: str

class Counted(Answer, frozen=True):
    tokens: int
""",
    "engine.probes": """
from tx_tui.engine.probes.adapters.base import Seq2Seq
from tx_tui.engine.runs.queries.count import Count, Counted

@Seq2Seq.answers(Count, when=lambda model: model.context > 1)
def count(model, query, context):
    return Counted(len(model.row(model.typed(query.text))))
""",
    "tui.widgets.playground.views": """
from tx_tui.engine.runs.queries.count import Count
from tx_tui.tui.widgets.playground.views.base import View
from tx_tui.tui.widgets.playground.views.shared import InputSpec, TabSpec

class CountView(View):
    TITLE, NEEDS, TAB = "Count", Count, TabSpec(0, "Count", "N")
    INPUT = InputSpec("counted", "a text", lambda _: ("3 5 7", None))

    def question(self, side):
        return Count(self.pin.text)
""",
    "tui.cli.commands": """
from tx_tui.tui.cli.registry import Door, command

@command("count", Door.WATCH)
def count():
    "Count the tokens."
""",
}

# Each folder is joined to its package, as if the file lay in there.
SCRIPT = """
import importlib.machinery, sys

class Joining(importlib.machinery.PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name.removeprefix("tx_tui.") in sys.argv[1:]:
            spec = super().find_spec(name, path, target)
            spec.submodule_search_locations.append(name.removeprefix("tx_tui."))
            return spec

sys.meta_path.insert(0, Joining)

from tx_tui.tui.cli.main import run
run(["--help"])
assert not {"torch", "textual"} & set(sys.modules)
from tx_tui.tui.widgets.playground.tabs import make_tabs
assert "torch" not in sys.modules

import msgspec
from tx_tui.engine import train
from tx_tui.engine.runs.queries import Introduce, Question, Reply

answerer = train("copy", steps=1)._answerer
view = make_tabs(answerer.answer(Introduce()))[0].view
view.sync()
query = view.question(view.own)
sent = msgspec.json.encode(Reply(Question("slot", query), answerer.answer(query), 1))
print(msgspec.json.decode(sent, type=Reply).answer)
"""


@pytest.mark.slow
def test_four_new_files_give_a_query_its_answer_its_tab_and_its_command(tmp_path):
    for package, source in FILES.items():
        (tmp_path / package).mkdir()
        (tmp_path / package / "count.py").write_text(source)
    command = [sys.executable, "-c", SCRIPT, *FILES]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.endswith("Counted(tokens=3, unspelt=0.0)\n"), done.stderr
    (door,) = (part for part in done.stdout.split("\n\n") if "Count the tokens" in part)
    assert door.startswith("Watch your own training")
