"""Runs that start from a pretrained model."""

import functools
import json
import random
import shutil

import numpy as np
import pytest
import torch
import transformers

from tests.engine import small
from tests.engine.probes import hf_models
from tx_tui.corpora.errors import Caution, UserError
from tx_tui.engine import load, pack
from tx_tui.engine.hosting.origins import new_config
from tx_tui.engine.probes.masks.search import best_words
from tx_tui.engine.runs import queries as q
from tx_tui.engine.runs.checkpoint_index import INITIAL_WEIGHTS
from tx_tui.engine.runs.store.collection import create_run
from tx_tui.engine.tasks.masked_lm.masking import MaskAction
from tx_tui.engine.tasks.masked_lm.scoring import slots_of
from tx_tui.engine.training.weights import load_model

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")
TASKS = {"bert": "mlm", "gpt2": "gpt", "t5": "translate", "mbart50": "translate"}
SLOW_TASKS = {
    "roberta": "mlm",
    "marian": "translate",
    "m2m100": "translate",
    "nllb": "translate",
}
MODELS = [*TASKS, *(pytest.param(name, marks=pytest.mark.quality) for name in SLOW_TASKS)]
AUTO_CLASSES = {
    "mlm": transformers.AutoModelForMaskedLM,
    "gpt": transformers.AutoModelForCausalLM,
    "translate": transformers.AutoModelForSeq2SeqLM,
}
LANGUAGES = {
    "mbart50": ("en_XX", "de_DE"),
    "m2m100": ("en", "de"),
    "nllb": ("eng_Latn", "deu_Latn"),
}
SETTINGS = {"steps": 4, "lr": 0.01, "batch_size": 4, "validations": 1, "device": "cpu"}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, draw = tmp_path_factory.mktemp("data"), random.Random(0)
    words = ["king", "queens", "dogs", "horse", "red", "green", "river", "banks", "Rome", "two"]
    lines = [" ".join(draw.choices(words, k=3)) for _ in range(150)]
    (folder / "text.txt").write_text(". ".join(lines))
    (folder / "pairs.tsv").write_text("\n".join(["en\tde", *(f"{x}\tdog boy" for x in lines[:40])]))
    return folder


def config_for(data, name, origin, /, **changes):
    task = (TASKS | SLOW_TASKS)[name]
    own = {"data": str(data / "text.txt"), "context": 16, "validation_size": 32}
    if task == "translate":
        own = {"data": str(data / "pairs.tsv"), "pair": "en-de", "validation_size": 2}
    changes = SETTINGS | own | {"precision": "fp32", "from": str(origin)} | changes
    return new_config(task, None, changes)


@pytest.fixture(scope="module")
def tuned(data, tmp_path_factory):
    """The model's folder, and a run from a copy of it that is gone."""

    @functools.cache
    def train(name):
        folder = getattr(hf_models, name)(tmp_path_factory.mktemp(name))
        home = tmp_path_factory.mktemp("home")
        copy = shutil.copytree(folder, home / "base")
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TX_TUI_HOME", str(home))
            run = small.train(create_run(config_for(data, name, f"hf:{copy}")))
        assert run.status().state == "finished", run.log_path.read_text()
        shutil.rmtree(copy)
        return folder, run

    return train


def hf_loss(task, hf, tokenizer, batch):
    """Row by row, from `labels`, with no padding."""
    total = 0.0
    for row in range(batch.rows):
        if task == "gpt":
            ids = torch.tensor([[*batch.ids[row], batch.targets[row, -1]]])
            inputs, count = {"input_ids": ids, "labels": ids}, ids.shape[1] - 1
        elif task == "mlm":
            real = batch.actions[row] != MaskAction.PADDING
            truth = np.where(batch.actions[row] >= MaskAction.MASKED, batch.truth[row], -100)[real]
            ids = [tokenizer.cls_token_id, *batch.ids[row, real], tokenizer.sep_token_id]
            labels, count = torch.tensor([[-100, *truth, -100]]), (truth >= 0).sum()
            inputs = {"input_ids": torch.tensor([ids]), "labels": labels}
        else:
            source = tokenizer.decode(batch.source[row], skip_special_tokens=True)
            source = source.removeprefix("__en__").strip()
            inputs = tokenizer(source, text_target="dog boy", return_tensors="pt")
            count = inputs["labels"].shape[1]
        total += count * hf(**inputs).loss.item() if count else 0
    return total


@pytest.mark.parametrize("name", MODELS)
def test_step_0_is_the_pretrained_model_with_its_hf_loss(tuned, name):
    folder, run = tuned(name)
    first, task = load_model(run, 0), run.config().task
    hf = AUTO_CLASSES[task].from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    if name in LANGUAGES:
        tokenizer.src_lang, tokenizer.tgt_lang = LANGUAGES[name]
    batch = first.task.batch(1)
    with torch.no_grad():
        expected = hf_loss(task, hf, tokenizer, batch)
        assert first.task.batch_loss(first.model, batch).item() == pytest.approx(expected, 1e-4)
    before, after = small.curve(run, "val/loss")
    assert after < before
    assert run.config().model.width == 16
    assert not (run.path / INITIAL_WEIGHTS).exists()


@pytest.mark.parametrize("name", MODELS)
def test_the_playground_has_the_runs_examples_and_batch(tuned, name):
    stored = load_model(tuned(name)[1])
    answerer = stored.task.answerer(stored.model)
    info = answerer.answer(q.Introduce())
    assert {"DrawExample", "ShowBatch"} <= set(info.capabilities)
    for query in q.DrawExample(3), q.ShowBatch(2), q.Attend(info.text), q.Describe():
        assert not isinstance(answer := answerer.answer(query, 1), q.Refusal), answer


@pytest.mark.parametrize("name", MODELS)
def test_the_export_answers_like_the_run_and_names_no_path(tuned, name, tmp_path, recwarn):
    model = load(tuned(name)[1].path)
    folder = model.export(tmp_path / "out")
    for ours, theirs in zip(
        model.attention("red dog"), load(folder).attention("red dog"), strict=True
    ):
        assert ours.rows == theirs.rows
        np.testing.assert_allclose(ours.weights, theirs.weights, atol=1e-4)
    assert any("writes de" in str(w.message) for w in recwarn if w.category is Caution) == (
        name in LANGUAGES
    )
    assert "fine-tuned from `base (hidden-" in (folder / "README.md").read_text()
    for file in [*folder.glob("*.json"), folder / "README.md"]:
        assert str(tmp_path.parent) not in file.read_text(), file


@pytest.mark.parametrize("name", ["bert", "gpt2"])
def test_another_text_is_scored_in_bits(tuned, data, name):
    (data / "short.txt").write_text("red dogs. two queens, king horse river banks.")
    report = load(tuned(name)[1].path).evaluate(data=data / "short.txt")
    assert 0 < report["bits_per_word"] < 100


def test_top_1_is_what_fill_mask_offers_first(tuned):
    stored = load_model(tuned("bert")[1])
    task, adapter = stored.task, stored.task.adapter(stored.model)
    text = task.corpus.texts("val")
    windows = task._held_out(text, None)
    with torch.no_grad():
        found = best_words(adapter, slots_of(adapter, windows, windows.chosen), 5)
    truths = [tuple(text.words[word]) for word in windows.words.take(windows.chosen)]
    scores = task.evaluate(stored.model).scores
    for top in 1, 5:
        hits = [
            truth in [g.ids for g in best[:top]] for truth, best in zip(truths, found, strict=True)
        ]
        assert scores[f"top{top}"] == pytest.approx(np.mean(hits))
    assert scores["top5"] > 0


def test_resume_is_exact_with_dropout(tuned, data):
    folder, whole = tuned("bert")
    run = small.train(create_run(config_for(data, "bert", folder, save_seconds=0)))
    shutil.rmtree(run.checkpoints_dir / "step-00000004")
    small.assert_same(small.train(run), whole)


def test_a_fine_tuned_run_can_be_continued(tuned, data):
    _, first = tuned("gpt2")
    run = small.train(create_run(config_for(data, "gpt2", first.path, steps=1)))
    assert small.curve(run, "val/loss")[0] == small.curve(first, "val/loss")[-1]


def test_a_model_for_another_task_is_refused(tuned, data):
    run = small.train(create_run(config_for(data, "bert", tuned("gpt2")[0])))
    assert "tx-tui train gpt --from" in run.status().cause


def test_its_sizes_cannot_be_set(data):
    with pytest.raises(UserError, match=r"model\.layers can't be changed in a run from hf:a/b"):
        config_for(data, "bert", "hf:a/b", layers=1)
    with pytest.raises(UserError, match="copy can't start from a pretrained model"):
        new_config("copy", None, {"from": "hf:a/b"})


@pytest.mark.parametrize("key", ["num_hidden_layers", "vocab_size", "intermediate_size"])
def test_a_pack_that_names_a_larger_model_than_it_holds_builds_none(tuned, tmp_path, key):
    run = shutil.copytree(tuned("bert")[1].path, tmp_path / "run")
    config = run / "corpus/config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {key: 10**11}))
    with pytest.raises(UserError, match="larger model than was saved"):
        load(pack(run, tmp_path / "run.zip"))


@pytest.mark.parametrize("name", ["bert", "roberta"])
def test_a_bert_reads_the_ids_of_its_stock_tokenizer(data, tmp_path, name):
    draw, stock = random.Random(0), getattr(hf_models, name)(tmp_path / "model")
    words = ["don't", '"king', 'dogs"', "red-green", "Rome.", "(two)", "cannot", "naïve", "猫犬"]
    text = " ".join(draw.choices(words + hf_models.TEXT[1].split(), k=5000))
    (tmp_path / "text.txt").write_text(text)
    config = config_for(data, name, f"hf:{stock}", data=str(tmp_path / "text.txt"), steps=1)
    corpus = load_model(small.train(create_run(config))).task.corpus
    expected = transformers.AutoTokenizer.from_pretrained(stock)(text, add_special_tokens=False)

    read = [word for stretch in corpus.tokenizer.read(text) for word in stretch]
    assert [id for word in read for id in word.ids] == expected.input_ids
    assert "".join(word.text for word in read) == text.replace(" ", "")
    assert {"king", "Rome", "cannot", "猫"} <= {word.text for word in read}
    for split in "train", "val":
        first = corpus.texts(split).words.ids[:40].tolist()
        assert str(first)[1:-1] in str(expected.input_ids)
