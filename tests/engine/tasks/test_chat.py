"""The chat task on tiny models, against stock `transformers` and `peft`."""

import json
import shutil

import numpy as np
import peft
import pytest
import torch
import transformers

from tests.engine import small
from tests.engine.probes import hf_models
from tx_tui.corpora.errors import Caution, UserError
from tx_tui.corpora.spec import no_progress
from tx_tui.corpora.tokenization.chat.conversations import ConversationSplit
from tx_tui.engine import load
from tx_tui.engine.backbones.hf.backbone import TREE_READERS
from tx_tui.engine.hosting.origins import new_config
from tx_tui.engine.hosting.preview import preview
from tx_tui.engine.runs import queries as q
from tx_tui.engine.runs.store.collection import create_run
from tx_tui.engine.tasks.chat.batches import ConversationBatch
from tx_tui.engine.training.weights import load_model
from tx_tui.engine.watching.inside.live_model import LiveModel
from tx_tui.tui.widgets.start.run_listing import _listed

QUICK = {"steps": 2, "validations": 1, "batch_size": 4, "device": "cpu", "precision": "fp32"}


def turn(role, content):
    return {"role": role, "content": content}


def write_chats(path):
    """Most answers can be learnt in a few steps, and some never. One conversation is long."""
    chats = [
        [turn("user", f"dog {n}"), turn("assistant", "red" if n % 3 else f"blue {n * n}")]
        for n in range(90)
    ]
    chats[1] = [turn("system", "Rome"), *chats[1], *chats[2]]
    chats[4][0]["content"] *= 40
    path.write_text("\n".join(json.dumps({"messages": chat}) for chat in chats))
    return str(path)


@pytest.fixture(scope="module")
def chats(tmp_path_factory):
    return write_chats(tmp_path_factory.mktemp("data") / "chats.jsonl")


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return hf_models.chat_model(tmp_path_factory.mktemp("base"))


@pytest.fixture(scope="module")
def sampling_base(base, tmp_path_factory):
    """As in Qwen's models, the settings penalise tokens that have been seen."""
    folder = shutil.copytree(base, tmp_path_factory.mktemp("sampling") / "base")
    settings = transformers.GenerationConfig.from_pretrained(base, repetition_penalty=50.0)
    settings.save_pretrained(folder)
    return folder


def config_for(origin, data, **changes):
    return new_config("chat", None, QUICK | {"from": str(origin), "data": data} | changes)


def trained(origin, data, **changes):
    run = small.train(create_run(config_for(origin, data, **changes)))
    assert run.status().state == "finished", run.log_path.read_text()
    return run


@pytest.fixture
def taught(base, chats):
    return small.once("chat", lambda: trained(base, chats, steps=30, lr=0.02, lora=4))


def stock_answer(model, tokenizer, messages, tokens=8):
    inputs = tokenizer.apply_chat_template(
        messages, add_generation_prompt=True, return_tensors="pt"
    )
    written = model.generate(**inputs, max_new_tokens=tokens, do_sample=False)[0]
    written = written[inputs["input_ids"].shape[1] :].tolist()
    ended = written[-1] in np.atleast_1d(model.generation_config.eos_token_id)
    return tokenizer.decode(written[: len(written) - ended]).strip()


def stock_loss(model, batch):
    ids = torch.from_numpy(batch.ids)
    mask = torch.arange(ids.shape[1]) < torch.from_numpy(batch.lengths)[:, None]
    labels = ids.where(torch.from_numpy(batch.scored), -100)
    return model(input_ids=ids, attention_mask=mask.long(), labels=labels).loss


def test_the_loss_and_its_gradients_are_those_of_peft(taught, base, tmp_path):
    stored = load_model(taught)
    stock = peft.PeftModel.from_pretrained(
        transformers.AutoModelForCausalLM.from_pretrained(base),
        load(taught.path).export(tmp_path / "adapter", adapter=True),
        is_trainable=True,
    )
    task, model = stored.task, stored.model.requires_grad_()
    batch = ConversationBatch.of(task.corpus.split("train", ConversationSplit), np.arange(6), 0)
    (expected := stock_loss(stock, batch)).backward()
    gradients = {n: w.grad for n, w in stock.get_base_model().named_parameters() if "lora" in n}
    for longest_branch, arrays in (5000, 5), (0, 3):  # as a tree, and as padded rows
        task.backbone.longest_branch = longest_branch
        assert len(task.collate(batch)) == arrays
        model.zero_grad()
        (loss := task.batch_loss(model, batch) / batch.predictions).backward()
        torch.testing.assert_close(loss, expected)
        ours = {name: model.get_parameter(name).grad for name in gradients}
        torch.testing.assert_close(ours, gradients, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize(
    "kind, changes",
    [pytest.param(kind, {}, marks=pytest.mark.quality) for kind in TREE_READERS]
    + [("mistral", {"sliding_window": 4}), ("lfm2", {"layer_types": ["conv", "full_attention"]})],
)
def test_every_kind_of_model_gets_its_stock_loss(kind, changes, chats, tmp_path):
    folder = hf_models.chat_model(tmp_path / "base", kind, **changes)
    stored = load_model(trained(folder, chats, steps=1, validation_size=1), 0)
    batch = stored.task.batch(1)
    assert len(stored.task.collate(batch)) == (3 if changes else 5)
    stock = transformers.AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager")
    ours = stored.task.batch_loss(stored.model, batch) / batch.predictions
    torch.testing.assert_close(ours, stock_loss(stock, batch))


def test_exact_is_the_share_that_greedy_decoding_gets_right(taught):
    model = load(taught.path)
    held_out = model._stored.task.corpus.split("val", ConversationSplit).texts
    right = [
        model.chat(question.content, temperature=0, tokens=12) == answer.content
        for question, answer in held_out
    ]
    assert 0 < model.evaluate()["exact"] == np.mean(right) < 1
    assert small.curve(taught, "val/exact")[0] == 0


def test_exports_keep_the_template_and_write_our_answer(taught, base, tmp_path):
    model, auto = load(taught.path), transformers.AutoModelForCausalLM
    merged, adapter = model.export(tmp_path / "m"), model.export(tmp_path / "a", adapter=True)
    messages = [
        turn("system", "Rome"),
        turn("user", "a"),
        turn("assistant", "b"),
        turn("user", "c"),
    ]
    asked = {"system": "Rome", "history": [("a", "b")], "temperature": 0, "tokens": 8}
    for folder in merged, adapter:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        assert tokenizer.chat_template == hf_models.CHAT_TEMPLATE
        stock = auto.from_pretrained(folder)
        if folder == adapter:  # it has its base's settings, and this base knows no end of a turn
            stock.generation_config = transformers.GenerationConfig.from_pretrained(folder)
        assert stock_answer(stock, tokenizer, [turn("user", "dog 100")]) == "red"
        assert stock_answer(stock, tokenizer, messages) == model.chat("c", **asked)
        assert load(folder).chat("c", **asked) == model.chat("c", **asked)
    untaught = stock_answer(auto.from_pretrained(base), tokenizer, messages)
    assert model.chat("c", base=True, **asked) == load(adapter).chat("c", base=True, **asked)
    assert model.chat("c", base=True, **asked) == untaught != model.chat("c", **asked)
    with pytest.raises(UserError, match="no adapter"):
        load(merged).chat("c", base=True)


@pytest.mark.parametrize("adapter", [False, True])
def test_the_code_on_the_card_writes_our_answer_and_stops(
    sampling_base, chats, adapter, tmp_path, capsys
):
    run = small.once("sampling", lambda: trained(sampling_base, chats, steps=30, lr=0.02, lora=4))
    model = load(run.path)
    folder = model.export(tmp_path / "export", adapter=adapter)
    code = (folder / "README.md").read_text().split("```python")[1].split("```")[0]
    capsys.readouterr()
    exec(code.replace("PATH/TO/THIS/FOLDER", str(folder)).replace("A question", "red dog 100"), {})
    assert capsys.readouterr().out.strip() == model.chat("red dog 100", temperature=0) == "red"


def test_the_loss_judges_free_text(base, tmp_path):
    rows = [{"prompt": f"dog {n}", "completion": f"The dog is {n} years old."} for n in range(20)]
    (data := tmp_path / "free.json").write_text(json.dumps(rows))
    run = trained(base, str(data))
    loss = small.curve(run, "val/loss")[-1]
    assert run.status().best_scores == {"val/loss": pytest.approx(loss)}
    assert _listed(run).score == f"loss {loss:.3f}"


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_killed_run_resumes_bit_for_bit(base, chats, precision):
    changes = {"steps": 4, "save_seconds": 0, "precision": precision, "validation_size": 2}
    whole, broken = (trained(base, chats, **changes) for _ in range(2))
    shutil.rmtree(broken.checkpoints_dir / "step-00000004")
    small.assert_same(small.train(broken), whole)


def test_the_context_follows_the_model_and_long_conversations_are_counted(taught, base, chats):
    assert 4990 < taught.config().model.context <= 5000
    assert preview(config_for(base, chats), no_progress).dropped == {}
    short = config_for(base, chats, context=100)
    line = "Dropped     1 conversation of more than 100 tokens (model.context)"
    assert line in preview(short, no_progress).lines()
    model = load(trained(base, chats, context=100).path)
    assert line in model._stored.task.corpus.summary.lines()
    with pytest.warns(Caution, match="leave out 1 conversation of more than 100"):
        assert model.evaluate(data=chats)["examples"] == 89
    with pytest.raises(UserError, match="and this model reads 4,99"):
        model.chat("漢" * 2000)
    with pytest.raises(UserError, match="No conversation is left"):
        preview(config_for(base, chats, context=8), no_progress)


def test_a_long_conversation_is_read_in_parts_to_the_same_answer(base):
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    stock, text = transformers.AutoModelForCausalLM.from_pretrained(base), "a 7 é" * 150
    inputs = tokenizer.apply_chat_template(
        [turn("user", text)], add_generation_prompt=True, return_tensors="pt"
    )
    expected = stock(**inputs).logits[0, -1].softmax(dim=0).max(dim=0)
    (token,) = load(base)._answerer.answer(q.Chat(text, 1, 0, 0, 0)).tokens
    assert inputs["input_ids"].shape[1] > 512 and token.drawn.id == expected.indices
    assert token.drawn.p == pytest.approx(expected.values.item(), 1e-4)


@pytest.mark.parametrize("origin", ["ours", "pretrained"])
def test_a_model_without_a_template_gets_a_plain_one(origin, chats, tmp_path):
    if origin == "ours":
        (text := tmp_path / "chats.txt").write_text(
            "".join(f"User: dog {n}\nAssistant: red blue\n" for n in range(60))
        )
        first = small.train(small.new_run("gpt", data=str(text), steps=1, context=64)).path
    else:
        first = hf_models.gpt2(tmp_path / "base")
    with pytest.raises(UserError, match="no chat template"):
        load(first).chat("dog 100")
    changes = {"lora": 0, "dropout": 0, "inner_dropout": 0} if origin == "pretrained" else {}
    run = trained(first, chats, steps=50, lr=0.03, **changes)
    model = load(run.path)
    folder = model.export(tmp_path / "export")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    stock = transformers.AutoModelForCausalLM.from_pretrained(folder)
    assert model.chat("dog 10", temperature=0) == "red"
    assert stock_answer(stock, tokenizer, [turn("user", "dog 10")]) == "red"

    task = model._stored.task
    split = task.corpus.split("val", ConversationSplit)
    messages = [turn(each.role, each.content) for each in split.texts[0]]
    assert split.tokens[0].tolist() == tokenizer.apply_chat_template(messages)["input_ids"]
    scored = tokenizer.decode(split.tokens[0][split.scored[0] > 0])
    assert scored == f" {messages[1]['content']}{tokenizer.eos_token}\n"
    padded = map(torch.from_numpy, task.collate_for_graph(batch := task.batch(1)))
    loss = task.loss(model._stored.model, list(padded))
    torch.testing.assert_close(loss, task.batch_loss(model._stored.model, batch))


@pytest.mark.parametrize("tuning", [peft.PromptTuningConfig, peft.PrefixTuningConfig])
def test_a_tuned_prompt_answers_as_the_tuned_model(tuning, base, tmp_path):
    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    stock = peft.get_peft_model(
        transformers.AutoModelForCausalLM.from_pretrained(base),
        tuning(task_type="CAUSAL_LM", num_virtual_tokens=3),
    )
    torch.nn.init.normal_(stock.prompt_encoder["default"].embedding.weight, std=3)
    stock.eval().save_pretrained(tmp_path / "tuned")
    expected = stock_answer(stock, tokenizer, [turn("user", "dog")])
    untuned = load(base).chat("dog", temperature=0, tokens=8)
    assert expected != untuned
    for asked in LiveModel(stock, tokenizer), load(tmp_path / "tuned")._answerer:
        assert asked.answer(q.Chat("dog", 8, 0, 0, 0)).text.strip() == expected
        assert asked.answer(q.ChatWithBase("dog", 8, 0, 0, 0)).text.strip() == untuned
        assert asked.answer(q.Attend("dog")).maps[0].columns[:4] == ["[P1]", "[P2]", "[P3]", "<s>"]
        for query in q.Surprise("red dog"), q.Lens("red dog"), q.ScoreHeads(), q.Describe():
            assert not isinstance(answer := asked.answer(query), q.Refusal), answer


def test_the_lesson_needs_no_options():
    config = new_config("chat", None, {})
    assert config.init_from == "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
    assert (config.data.source, config.train.lora) == ("dates", 16)
