"""Rules of the source tree that no linter holds."""

import ast
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).resolve().parents[1]
SOURCES = [path for top in ("corpora", "engine", "tui") for path in (ROOT / top).rglob("*.py")]


def dotted_names(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Attribute):
            yield ast.unparse(node)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@pytest.fixture(scope="module")
def private_names():
    def is_private(name):
        library, *parts = name.partition("(")[0].split(".")
        hidden = any(part.startswith("_") and not part.endswith("__") for part in parts)
        return library in ("torch", "nn", "textual") and hidden

    return {(path, name) for path in SOURCES for name in dotted_names(path) if is_private(name)}


def test_only_the_optimiser_calls_private_functions_of_torch_or_textual(private_names):
    assert {path.name for path, _ in private_names} == {"optimizer.py"}


def test_the_private_functions_are_still_there(private_names):
    assert [name for _, name in private_names if not hasattr(torch, name.split(".")[1])] == []


def test_no_source_folder_is_crowded():
    def entries(folder):
        return [path for path in folder.iterdir() if not path.name.startswith(("_", ".", "py."))]

    folders = {path.parent for path in SOURCES}
    assert [folder for folder in folders if len(entries(folder)) > 15] == []
