"""What is done, and what is put off, on the way to the first chart."""

import json
import subprocess
import sys

import pytest

from tests.engine.logs.made_up import run_with
from tx_tui.engine.runs.events import Metrics

# The real way in, without a terminal. It ends at the first frame that has the board in it.
LAUNCH = """
import functools, json, os, sys
from textual.app import App
from textual.widget import Widget
from tx_tui.tui.cli import main, screen

def report(widget, crop, paint=Widget.render_lines):
    strips = paint(widget, crop)
    if type(widget).__name__.endswith("Board"):
        frame = "".join(strip.text for strip in strips)
        os.write(1, json.dumps([frame, list(sys.modules)]).encode())
        os._exit(0)
    return strips

Widget.render_lines, screen.has_screen = report, lambda: True
App.run = functools.partialmethod(App.run, headless=True)
main.main()
"""
LIBRARIES = {"torch", "transformers", "tokenizers", "datasets", "nltk", "pandas", "pyarrow"}
LIBRARIES |= {"tensorboard", "httpx", "yaml", "typer", "pygments", "markdown_it"}
OF_OURS = ("widgets.playground", "dialogs", "preview", "catalog", "run_table", "screens.start")
OF_OURS += ("watching", "printed.")


@pytest.mark.parametrize("is_ours", [True, False])
def test_the_first_frame_has_the_chart_and_waits_for_nothing_else(is_ours, tmp_path):
    if is_ours:
        target = run_with(*(Metrics(n, n, n, {"train/loss": 9 - n}) for n in range(5))).path
        (target / "corpus").mkdir()
    else:
        (target := tmp_path / "metrics.csv").write_text("step,loss\n1,3\n2,2\n3,1\n")
    printed = subprocess.check_output([sys.executable, "-c", LAUNCH, "open", target])
    frame, modules = json.loads(printed)
    assert any("⠁" <= character <= "⣿" for character in frame)
    assert not LIBRARIES.intersection(modules)
    ours = [name for name in modules if name.startswith("tx_tui")]
    assert not [name for name in ours if any(part in name for part in OF_OURS)]
