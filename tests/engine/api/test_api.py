import inspect
import operator
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import tx_tui.engine
from tests.tui.cli.small_runs import TINY, small_run
from tests.tui.cli.test_training import once_training
from tx_tui.engine import Model, UnknownWordWarning, UserError, load, resume, train
from tx_tui.engine.runs.folder import RunFolder

SMALL = TINY | {"validation_size": 4}

# Whatever is here is promised to later releases: add to it, but change nothing.
SURFACE = {
    "train": "task preset name init_from quiet settings",
    "resume": "run steps lr_factor device quiet",
    "load": "run step device pair progress",
    "watch": "name model tokenizer optimizer settings steps generate resume",
    "TrainerCallback": "name tokenizer resume",
    "LightningLogger": "name tokenizer generate resume save_dir",
    "list_runs": "sweep",
    "read_settings": "run",
    "read_metrics": "runs profile",
    "report": "runs out rank",
    "pack": "run out",
    "Model.translate": "self text beam",
    "Model.generate": "self text tokens temperature top_k seed",
    "Model.fill_mask": "self text top",
    "Model.restore": "self text top library progress",
    "Model.find": "self text top library progress",
    "Model.chat": "self text history system base tokens temperature top_k seed",
    "Model.label": "self text",
    "Model.label_source": "self source columns encoding language progress",
    "Model.labels.fget": "self",
    "Model.embed": "self text word",
    "Model.scan": "self source top library columns encoding language leiden progress",
    "Model.tokenize": "self text",
    "Model.vector": "self word",
    "Model.vectors": "self",
    "Model.neighbors": "self word top",
    "Model.pca": "self words",
    "Model.attention": "self text",
    "Model.steps": "self text head",
    "Model.lens": "self text top",
    "Model.heads": "self rank text",
    "Model.without": "self heads",
    "Model.evaluate": "self split data columns encoding language leiden beam progress",
    "Model.export": "self folder adapter",
    "Model.export_embeddings": "self folder",
}


def test_the_surface():
    assert tx_tui.engine.__all__ == dir(tx_tui.engine)
    methods = [f"Model.{name}" for name in vars(Model) if not name.startswith("_")]
    names = [name.removesuffix(".fget") for name in SURFACE]
    classes = "Model", "UnknownWordWarning", "UserError"
    assert {*tx_tui.engine.__all__, *methods} == {*names, *classes}
    for name, parameters in SURFACE.items():
        function = operator.attrgetter(name)(tx_tui.engine)
        assert list(inspect.signature(function).parameters) == parameters.split()
        assert function.__doc__
    assert not hasattr(tx_tui.engine, "trian")


def test_importing_is_cheap():
    script = (
        "import sys, tx_tui.engine\n"
        "assert not {'numpy', 'msgspec'} & set(sys.modules)\n"
        "from tx_tui.engine import Model, list_runs, load, resume, train\n"
        "assert not {'torch', 'transformers', 'textual'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_train_resume_and_load(home, capsys):
    model = train("copy", name="mine", steps=4, quiet=True, **SMALL)
    assert model.name == "mine" and 0 < model.step <= 4
    assert capsys.readouterr() == ("", "")
    resume(home / "runs/mine", steps=np.int64(6), lr_factor=np.float32(0.5))
    assert "mine finished at step 6" in capsys.readouterr().err
    assert repr(load(home / "runs/mine", step=6)) == "Model(name='mine', step=6)"


def test_an_interrupt_saves_and_stops(home):
    run = RunFolder(home / "runs/long")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    once_training(run, lambda: os.kill(os.getpid(), signal.SIGINT))
    try:
        with pytest.raises(KeyboardInterrupt):
            train("copy", name="long", steps=1_000_000, **SMALL)
    finally:
        signal.signal(signal.SIGINT, before)
    assert run.status().state == "stopped" and not run.is_live()
    assert load("long").step == run.status().step > 0


def test_wrong_calls_raise_user_errors(home):
    with pytest.raises(UserError, match=r"Did you mean train\.steps"):
        train("copy", stepz=3)
    with pytest.raises(UserError, match="no run"):
        load("ghost")
    with pytest.raises(UserError, match="val or test"):
        load(small_run("copier", home)).evaluate("train")


def test_one_text_or_many(home):
    model = load(small_run("copier", home))
    texts = ["3 5 7", "", "1 2"]
    assert model.translate(iter(texts)) == [model.translate(text) for text in texts]


def test_vectors_neighbours_and_pca_agree_with_numpy(home):
    model = load(small_run("fable", home))
    words, table = model.vectors()
    leo = model.vector("Leo")
    np.testing.assert_allclose(leo, table[words.index("leo")], rtol=1e-6)

    cosines = table @ leo / np.linalg.norm(table, axis=1) / np.linalg.norm(leo)
    nearest = [words[index] for index in np.argsort(-cosines)[1:4]]
    assert [near.token for near in model.neighbors("leo", top=3)] == nearest

    rows = np.stack([model.vector(word) for word in words[:6]])
    variances = np.linalg.svd(rows - rows.mean(axis=0), compute_uv=False) ** 2
    assert model.pca(words[:6]).explained == pytest.approx(variances[:2] / variances.sum(), 1e-4)
    assert model.pca("leo bos ovis") == model.pca(["leo", "bos", "ovis"])


def test_an_unknown_word_warns_at_the_callers_line(home):
    model = load(small_run("old-fable", home))
    with pytest.warns(UnknownWordWarning) as caught:
        assert len(model.fill_mask("lupuz [MASK]")) == 1
    unseen, unspelt = (str(each.message) for each in caught)
    assert "mean lupus?" in unseen and "can't spell 50.0%" in unspelt
    assert {each.filename for each in caught} == {__file__}
    with pytest.warns(UnknownWordWarning), pytest.raises(UserError, match="no vector"):
        model.vector("lupuz")
