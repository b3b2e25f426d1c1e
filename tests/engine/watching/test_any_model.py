"""`generate=`, texts and nested values, and Lightning's logger."""

import json
import random

import pytest
import torch

from tests.engine.watching.loops import history_of, logged, regression, step_once
from tx_tui.engine import watch
from tx_tui.engine.runs import queries
from tx_tui.engine.runs.inbox import commands
from tx_tui.engine.runs.store.collection import find_run, list_runs
from tx_tui.engine.watching.texts import MAX_CHARACTERS, LoggedTexts
from tx_tui.tui.cli.main import run as cli


def ask(run, query):
    mailbox = find_run(run.name).mailbox
    mailbox.ask("viewer", queries.Question("slot", query))
    run.log(0)
    (reply,) = mailbox.take_replies("viewer")
    return reply.answer


def writing(text, seed=0, written=""):
    return queries.Generate(text, 80, 1, 0, seed, tuple(map(ord, written)))


def test_a_function_writes_by_its_seed_and_leaves_training_as_it_was():
    def generate(prompt):
        assert not (model.training or torch.is_grad_enabled())
        return f"{prompt} {torch.randint(10**6, ())} {random.random()}"

    model, optimizer = regression()
    expected = [step_once(model, optimizer).item() for _ in range(3)]
    model, optimizer = regression()
    texts, losses = [], []
    with watch("mine", model=model, generate=generate) as run:
        assert ask(run, queries.Introduce()).answers(queries.Generate)
        for seed in 1, 2, 1:
            texts.append(ask(run, writing("To be", seed)).text)
            losses.append(step_once(model, optimizer).item())
        assert "`generate` function alone" in ask(run, queries.Neighbors("a")).reason
    assert losses == expected
    assert texts[0] == texts[2] != texts[1] and texts[0].startswith(" ")


def test_a_function_goes_on_from_its_text():
    with watch("mine", generate=lambda prompt: prompt[::-1]) as run:
        assert ask(run, writing("ab", written="ἀ\n")).text == "\nἀba"


@pytest.mark.parametrize(
    ("generate", "reason"),
    [
        (lambda _: 1 / 0, "ZeroDivisionError"),
        (lambda _: [1, 2], "returned a list"),
        (lambda _: __import__("not_installed.part"), "needs not_installed. Install it"),
    ],
)
def test_a_function_that_fails_is_a_refusal(generate, reason):
    with watch("mine", generate=generate) as run:
        assert reason in ask(run, writing("a")).reason


def test_texts_are_kept_by_step_and_dictionaries_are_flattened(capfd):
    with watch("mine") as run:
        for step in 1, 2, 3:
            run.log(step, {"val": {"loss": step, "de": {"bleu": torch.ones(1), "say": "1.5"}}})
    with watch("mine", resume=True) as run:
        run.log(2, {"loss": 1, "val/de/say": "\udcff\n", "long": "x" * 10**5})
    assert logged("mine", "val/de/bleu") == {1: 1, 2: 1}
    assert "val/de/say" not in history_of("mine").series
    texts = LoggedTexts(find_run("mine").texts_path)
    texts.load()
    assert texts.by_step == {
        1: {"val/de/say": "1.5"},
        2: {"val/de/say": "\\udcff\n", "long": "x" * MAX_CHARACTERS + "…"},
    }
    assert cli(["metrics", "mine", "--texts"]) == 0
    first = capfd.readouterr().out.splitlines()[0]
    assert json.loads(first) == {"step": 1, "name": "val/de/say", "text": "1.5"}


def test_lightning_is_stopped_with_a_save_resumed_and_tested_in_one_run(tmp_path, monkeypatch):
    import lightning

    from tx_tui.engine import LightningLogger

    class Model(lightning.LightningModule):
        def __init__(self, width=1):
            super().__init__()
            self.save_hyperparameters()
            self.layer = torch.nn.Linear(width, 1)

        def training_step(self, batch, _):
            if self.global_step == 3:
                find_run("lit").mailbox.send(commands.Stop())
            self.log("train_loss", 1 / (self.global_step + 1))
            return self.layer(batch).sum()

        def test_step(self, batch, _):
            self.log("test_acc", 0.5)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.25)

    def fit(**options):
        quiet = {"enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}
        logger = LightningLogger("lit")
        trainer = lightning.Trainer(max_epochs=4, log_every_n_steps=1, logger=logger, **quiet)
        trainer.fit(Model(), torch.ones(2, 1, 1), **options)
        return trainer

    monkeypatch.chdir(tmp_path)
    saved = fit().checkpoint_callback.best_model_path
    assert saved.endswith("step=4.ckpt") and find_run("lit").status().state == "stopped"
    fit(ckpt_path=saved).test(Model(), torch.ones(1, 1, 1), verbose=False)
    (run,) = list_runs()
    assert (run.status().state, run.status().step, run.status().steps) == ("finished", 8, 8)
    assert logged("lit", "train_loss") == pytest.approx({n: 1 / (n + 1) for n in range(8)})
    assert (logged("lit", "test_acc"), run.settings()["width"]) == ({8: 0.5}, 1)
    assert logged("lit", "train/lr")[5] == 0.25
