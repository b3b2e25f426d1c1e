"""Tiny models on made-up corpora, trained just enough to have opinions."""

import random
from dataclasses import dataclass

import pytest
import torch
from msgspec.structs import replace

from tx_tui.corpora.prepare import prepare
from tx_tui.engine.config.presets import preset_config, task_info
from tx_tui.engine.probes.answering import Answerer
from tx_tui.engine.tasks.task import make_task

NOUNS = {"Hund": "dog", "Bär": "bear", "Vogel": "bird", "Fisch": "fish", "Löwe": "lion"}
VERBS = {"sieht": "sees", "hört": "hears", "ruft": "calls", "überholt": "overtakes"}
WHO = ["marcus", "quintus", "tullia", "atticus", "mátto", "brutus", "terentia", "tiro"]
WHAT = ["librum", "epistulam", "villam", "pecuniam", "navem", "statuam"]
DOES = ["misit", "vendidit", "emit", "laudat", "exspectat"]


@dataclass
class Tiny:
    task: object
    model: torch.nn.Module
    answerer: Answerer

    def ask(self, query, step=None):
        return self.answerer.answer(query, step)

    def vector(self, word):
        ids = self.task.tokenizer.encode(word)
        return self.model.embedding.weight.detach()[ids].mean(dim=0).numpy()


def tiny(folder, task_name, preset, source, steps=0, **data):
    config = preset_config(task_name, preset, source and str(source))
    config = replace(
        config,
        data=replace(config.data, **data),
        model=replace(config.model, width=32, heads=2, layers=2, feed_forward=32, context=32),
        train=replace(config.train, batch_size=24, pad_rate=0.5),
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TX_TUI_HOME", str(folder))
        task = make_task(config, prepare(config.data, task_info(task_name).kind))
    torch.manual_seed(0)
    model = task.new_model()
    optimizer = torch.optim.Adam(model.parameters(), 5e-3)
    for step in range(1, steps + 1):
        optimizer.zero_grad()
        task.batch_loss(model, task.batch(step)).backward()
        optimizer.step()
    return Tiny(task, model.eval(), task.answerer(model))


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """Has `letters.txt` and `pairs.tsv`."""
    folder, draw = tmp_path_factory.mktemp("probes"), random.Random(0).choice
    sentences = (f"{draw(WHO)} et {draw(WHO)} {draw(WHAT)} {draw(DOES)}." for _ in range(500))
    (folder / "letters.txt").write_text("\n\n".join(sentences), "utf-8")
    rows = [
        f"Der {a} {verb} den {b}.\tThe {NOUNS[a]} {VERBS[verb]} the {NOUNS[b]}."
        for a in NOUNS
        for verb in VERBS
        for b in NOUNS
    ]
    (folder / "pairs.tsv").write_text("\n".join(["de\ten", *rows]), "utf-8")
    return folder


@pytest.fixture(scope="session")
def guesser(folder):
    """Its vocabulary is so small that some words are in pieces."""
    return tiny(folder, "cicero", "quick", folder / "letters.txt", steps=20, vocab_size=90)


@pytest.fixture(scope="session")
def ending_guesser(folder):
    """Of a word in pieces it guesses the last, as runs of format 1 do."""
    source = folder / "letters.txt"
    return tiny(folder, "cicero", "quick", source, steps=5, vocab_size=90, word_ends=False)


@pytest.fixture(scope="session")
def word_guesser(folder):
    return tiny(folder, "cicero", "textbook", folder / "letters.txt")


@pytest.fixture(scope="session")
def translator(folder):
    return tiny(folder, "translate", "quick", folder / "pairs.tsv", steps=60, vocab_size=90)


@pytest.fixture(scope="session")
def word_translator(folder):
    return tiny(folder, "translate", "textbook", folder / "pairs.tsv")


@pytest.fixture(params=["guesser", "word_guesser", "translator", "word_translator"])
def each_model(request):
    return request.getfixturevalue(request.param)
