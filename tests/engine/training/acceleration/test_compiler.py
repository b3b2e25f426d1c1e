import functools

import pytest
import torch

from tests.engine import small
from tx_tui.engine.hosting.launch import EngineThread, claim


@pytest.fixture
def compile_with(monkeypatch):
    yield lambda backend: monkeypatch.setattr(
        torch, "compile", functools.partial(torch.compile, backend=backend)
    )
    torch.compiler.reset()


def train_in_a_thread(**settings):
    run = small.new_run(steps=6, **settings)
    EngineThread(run, claim(run)).wait()
    assert run.status().state == "finished", run.status().cause
    return run


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["eager", pytest.param("inductor", marks=pytest.mark.quality)])
@pytest.mark.parametrize("task", ["cicero", "gpt", pytest.param("copy", marks=pytest.mark.quality)])
def test_compiled_steps_follow_eager_ones(task, backend, compile_with, tmp_path):
    compilations = []

    def counting(graph, inputs):
        compilations.append(torch.is_grad_enabled())
        return torch._dynamo.lookup_backend(backend)(graph, inputs)

    compile_with(counting)
    settings = {"task": task, "eps": 1e-4}
    if task != "copy":
        settings["data"] = small.write_text(tmp_path / "text.txt")
    run, eager = train_in_a_thread(compile=True, **settings), train_in_a_thread(**settings)
    for name in "train/loss", "train/grad_norm", "val/loss":
        assert small.curve(run, name) == pytest.approx(small.curve(eager, name), rel=1e-3)
    assert set(compilations) == {True}, "training is compiled, and validation is not"
    assert "note" not in dict(small.marks(run))


def test_a_compiler_that_fails_is_left_out_with_a_note(compile_with):
    def broken(graph, inputs):
        raise OSError("no C++ compiler")

    compile_with(broken)
    run = train_in_a_thread(compile=True)
    small.assert_same(run, train_in_a_thread())
    (note,) = (text for kind, text in small.marks(run) if kind == "note")
    assert note.startswith("Training goes on uncompiled: ")
