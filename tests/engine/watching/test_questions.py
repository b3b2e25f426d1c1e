"""A `transformers` model is questioned as it trains, in a plain loop and in a Trainer."""

import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers

from tests.engine.probes import hf_models
from tests.engine.watching.loops import history_of, logged
from tx_tui.engine import TrainerCallback, UserError, load, watch
from tx_tui.engine.runs import queries
from tx_tui.engine.runs.inbox import commands
from tx_tui.engine.runs.store.collection import find_run, list_runs

MASKED = "Rome is the [MASK] of Italy."
QUERIES = [
    queries.Introduce(),
    queries.FillMask(MASKED),
    queries.Attend(MASKED),
    queries.Neighbors("king"),
    queries.Describe(),
    queries.Surprise("Rome is red"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return hf_models.bert(tmp_path_factory.mktemp("bert"))


def _fresh(folder):
    transformers.set_seed(0)
    model = transformers.AutoModelForMaskedLM.from_pretrained(folder).train()
    return model, transformers.AutoTokenizer.from_pretrained(folder)


def _ask_all(name):
    for number, query in enumerate(QUERIES):
        find_run(name).mailbox.ask("viewer", queries.Question(f"slot{number}", query))


def _answers(name):
    return [reply.answer for reply in find_run(name).mailbox.take_replies("viewer")]


def _loop(model, tokenizer, optimizer, after_step):
    model.bert.embeddings.eval()  # a frozen part must stay as it is
    losses = []
    for step in range(1, 5):
        ids = tokenizer(hf_models.TEXT, padding=True, return_tensors="pt")["input_ids"]
        loss = model(input_ids=ids, labels=ids).loss * (1 + random.random() + np.random.rand())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
        after_step(step)
    return losses, [part.training for part in model.modules()], vars(model.config)


def test_questions_leave_a_loop_bit_for_bit_as_it_was(folder):
    plain, tokenizer = _fresh(folder)
    expected = _loop(plain, tokenizer, torch.optim.AdamW(plain.parameters()), lambda _: None)

    model, tokenizer = _fresh(folder)
    optimizer = torch.optim.AdamW(model.parameters())
    with watch("asked", model=model, tokenizer=tokenizer, optimizer=optimizer) as run:

        def ask_and_log(step):
            _ask_all("asked")
            run.log(step)

        assert _loop(model, tokenizer, optimizer, ask_and_log) == expected
    assert all(map(torch.equal, model.parameters(), plain.parameters()))
    assert len(pickle.dumps(model)) == pytest.approx(len(pickle.dumps(plain)), rel=0.01)
    answers = _answers("asked")
    assert len(answers) == len(QUERIES)
    assert not [answer for answer in answers if isinstance(answer, queries.Refusal)]
    assert len(answers[2].maps) == 4  # though it trains with fused attention


def test_the_python_api_asks_the_live_model(folder):
    model, tokenizer = _fresh(folder)
    with watch("live", model=model, tokenizer=tokenizer) as run, ThreadPoolExecutor() as pool:
        with torch.no_grad():
            model.cls.predictions.bias[tokenizer.convert_tokens_to_ids("queen")] += 5
        asking = pool.submit(
            lambda: (load("live").fill_mask(MASKED, top=1), load("live").tokenize(MASKED))
        )
        while not asking.done():
            run.log(1)
    stock = transformers.pipeline("fill-mask", model=model.eval(), tokenizer=tokenizer)(MASKED)[0]
    ((first,),), tokens = asking.result()
    assert [each.id for each in tokens] == tokenizer.encode(MASKED, add_special_tokens=False)
    assert (first.token, first.p) == (stock["token_str"], pytest.approx(stock["score"], abs=1e-4))


def test_a_script_without_a_model_says_what_to_give():
    with watch("bare") as run, ThreadPoolExecutor() as pool:
        asking = pool.submit(load, "bare")
        while not asking.done():
            run.log(1)
    with pytest.raises(UserError, match="Give `watch` a `generate` function, or a transformers"):
        asking.result()


class _Viewer(transformers.TrainerCallback):
    def __init__(self, act):
        self._act = act

    def on_step_begin(self, args, state, control, **_):
        self._act(state.global_step + 1)


def _train(folder, output, callbacks, **options):
    model, tokenizer = _fresh(folder)
    arguments = transformers.TrainingArguments(
        output,
        max_steps=6,
        logging_steps=2,
        eval_strategy="steps",
        eval_steps=3,
        per_device_train_batch_size=2,
        learning_rate=0.01,
        disable_tqdm=True,
        use_cpu=True,
    )
    rows = [tokenizer(text) for text in hf_models.TEXT]
    trainer = transformers.Trainer(
        model,
        arguments,
        transformers.DataCollatorForLanguageModeling(tokenizer, mlm_probability=0.5),
        train_dataset=rows,
        eval_dataset=rows,
        callbacks=callbacks,
    )
    trainer.train(**options)
    log = trainer.state.log_history
    return [{row["step"]: row[key] for row in log if key in row} for key in ("loss", "eval_loss")]


def test_a_trainer_is_charted_and_questioned_and_ends_with_the_same_losses(folder, tmp_path):
    expected = _train(folder, tmp_path, [])
    callbacks = [TrainerCallback("hf"), _Viewer(lambda _: _ask_all("hf"))]
    assert _train(folder, tmp_path, callbacks) == expected
    assert [logged("hf", "train/loss"), logged("hf", "val/loss")] == expected
    assert logged("hf", "train/lr")[4] == pytest.approx(0.005)
    assert isinstance(_answers("hf")[1], queries.Filled)
    run = find_run("hf")
    assert (run.status().state, run.status().steps) == ("finished", 6)
    assert (run.settings()["learning_rate"], run.settings()["model.hidden_size"]) == (0.01, 16)


def test_a_stopped_trainer_saves_its_own_checkpoint(folder, tmp_path):
    stop = _Viewer(lambda step: step == 2 and find_run("hf").mailbox.send(commands.Stop()))
    _train(folder, tmp_path, [TrainerCallback("hf"), stop])
    status = find_run("hf").status()
    assert (status.state, status.step) == ("stopped", 2)
    assert (tmp_path / "checkpoint-2").is_dir()


def test_a_trainer_goes_on_in_the_run_that_saved_its_checkpoint(folder, tmp_path):
    for name in "hf", "hf":  # so the Trainer's run is hf-2
        watch(name).close()
    stop = _Viewer(lambda step: step == 3 and find_run("hf-2").mailbox.send(commands.Stop()))
    _train(folder, tmp_path, [TrainerCallback("hf"), stop])
    watch("hf").close()
    losses = _train(folder, tmp_path, [TrainerCallback("hf")], resume_from_checkpoint=True)
    assert [logged("hf-2", "train/loss"), logged("hf-2", "val/loss")] == losses
    assert [mark.step for mark in history_of("hf-2").marks if mark.kind == "restarted"] == [3]
    assert (find_run("hf-2").status().state, len(list_runs())) == ("finished", 4)
