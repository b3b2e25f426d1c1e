"""What `tx-tui-watch` runs must do with its own few dependencies. `.ci/client` tries its wheel."""

import ast
import re
import subprocess
import sys
import tomllib
from pathlib import Path

from tests.engine.watching.loops import logged

ROOT = Path(__file__).resolve().parents[3]
CLIENT = tomllib.loads((ROOT / "packaging/watch/pyproject.toml").read_text())["project"]
OWN = {re.match(r"\w+", each)[0] for each in CLIENT["dependencies"]}
WITH_TRANSFORMERS = {"torch", "transformers", "numpy", "regex", "tokenizers", "safetensors"}
WITH_TRANSFORMERS |= {"huggingface_hub", "tqdm", "yaml", "jinja2"}

SCRIPT = """
import sys

class Nothing:
    def find_spec(self, name, path, target=None):
        if path is None and name not in {*sys.stdlib_module_names, *sys.argv, "tx_tui"}:
            print(name)
            raise ModuleNotFoundError(name=name)

sys.meta_path.insert(0, Nothing())
from tx_tui.engine import watch

for step in 1, 2:
    with watch("light", settings={"width": 8}, resume=True, generate=str.upper) as run:
        run.log(step, {"train": {"loss": 1 / step}, "sample": "text"})
"""


def test_it_has_few_dependencies_and_bounds_none():
    whole = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert CLIENT["version"] == whole["version"]
    assert len(OWN) <= 5 and not OWN & WITH_TRANSFORMERS
    assert not re.search("[<~]|==", str(CLIENT["dependencies"]))


def test_logging_needs_nothing_else():
    done = subprocess.run([sys.executable, "-c", SCRIPT, *OWN], capture_output=True, text=True)
    assert done.stderr == 2 * "tx-tui: Watch this run: tx-tui open light\n"
    assert not WITH_TRANSFORMERS & set(done.stdout.split())  # they were not even tried
    assert logged("light", "train/loss") == {1: 1, 2: 0.5}


def libraries_at_import(modules):
    """Returns each library that importing them loads, with a module that asks for it."""
    found = {}
    for module in (queue := list(modules)):
        path = ROOT.joinpath(*module.split(".")[1:])
        path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
        for node in ast.parse(path.read_text("utf-8")).body if path.exists() else ():
            if isinstance(node, ast.ImportFrom):
                names = [node.module, *(f"{node.module}.{each.name}" for each in node.names)]
            else:
                names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
            for name in names:
                if not name.startswith("tx_tui"):
                    found[name.partition(".")[0]] = module
                elif name not in queue:
                    queue.append(name)
    return {name: module for name, module in found.items() if name not in sys.stdlib_module_names}


def test_a_question_loads_only_what_comes_with_transformers():
    """Any other library must be imported inside the function that uses it."""
    paths = [
        *(ROOT / "engine/probes").rglob("*.py"),
        *(ROOT / f"engine/watching/inside/{name}.py" for name in ("callback", "live_model")),
        ROOT / "engine/backbones/hf/loading.py",
    ]
    found = libraries_at_import(
        ".".join(["tx_tui", *path.relative_to(ROOT).with_suffix("").parts]) for path in paths
    )
    assert "transformers" in found
    assert {name: found[name] for name in found.keys() - OWN - WITH_TRANSFORMERS} == {}
