import json
import random
import shutil
import warnings
from itertools import product

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from seqeval import metrics as seqeval
from sklearn import metrics as sklearn

from tests.corpora.helpers import refusal
from tests.engine import small
from tests.engine.probes import hf_models
from tx_tui.corpora.tokenization.labelled import LabelledSplit, Spelled
from tx_tui.engine import load
from tx_tui.engine.hosting.origins import new_config
from tx_tui.engine.probes.adapters.labeller import windows
from tx_tui.engine.runs.checkpoint_index import checkpoint_path
from tx_tui.engine.runs.queries.labels import ShowConfusion
from tx_tui.engine.runs.store.collection import create_run
from tx_tui.engine.tasks.label.scoring import label_scores
from tx_tui.engine.training.weights import load_model, weights_of

TAGS = {"Rome": "B-LOC", "Paris": "B-LOC", "kings": "B-PER", "queenly": "B-PER"}
PLAIN = ["is", "the", "red", "dogs", "horse", "two", "bank"]
TEXT = "two kings is the red Rome dogs"
QUICK = {"steps": 30, "lr": 0.01, "validations": 2, "device": "cpu", "precision": "fp32"}


def write_data(folder, tags):
    """A tagger finds names. A classifier tells whether there is a place among them."""
    draw, rows = random.Random(0), []
    for _ in range(120):
        words = draw.choices([*TAGS, *PLAIN, *PLAIN], k=draw.randint(3, 9))
        own = [TAGS.get(word, "O") for word in words]
        label = "place" if "B-LOC" in own else "none"
        rows.append(
            {"tokens": words, "tags": own} if tags else {"text": " ".join(words), "label": label}
        )
    (path := folder / f"labels-{tags}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return str(path)


def trained(folder, tags, **changes):
    settings = {"data": write_data(folder, tags), "layers": 2, "context": 32, "vocab_size": 45}
    return small.train(small.new_run("label", **settings | QUICK | changes))


def fine_tuned(folder, origin, tags, **changes):
    settings = QUICK | {"data": write_data(folder, tags), "init_from": str(origin)} | changes
    run = small.train(create_run(new_config("label", None, settings)))
    assert run.status().state == "finished", run.status().cause
    return run


def assert_stock_pipeline_agrees(model, folder):
    answer = model.label(TEXT)
    if answer.labels:
        found = transformers.pipeline("text-classification", model=str(folder), top_k=None)([TEXT])
        assert {each.label: each.p for each in answer.labels} == pytest.approx(
            {each["label"]: each["score"] for each in found[0]}, abs=1e-4
        )
        return
    pipeline = transformers.pipeline("token-classification", model=str(folder))
    # Its last step only joins neighbours of one kind, so its words are taken before that.
    pipeline.group_entities = lambda words: words
    with warnings.catch_warnings(action="ignore"):
        found = pipeline(TEXT, aggregation_strategy="first", ignore_labels=[])
    assert [each.label for each in answer.words] == [each["entity"] for each in found]
    assert [each.p for each in answer.words] == pytest.approx(
        [it["score"] for it in found], abs=1e-4
    )


@pytest.fixture
def tagger(tmp_path):
    return small.once("tagger", lambda: trained(tmp_path, True))


def rows_of(tags):
    pair = st.tuples(st.sampled_from(tags), st.sampled_from(tags))
    return st.lists(st.lists(pair, min_size=1, max_size=8), min_size=1, max_size=6)


@pytest.mark.filterwarnings("ignore")
@given(
    rows_of(["O", "B-A", "I-A", "B-B", "I-B"])
    | rows_of(["O", "B-A", "I-A", "E-A", "S-A", "B-B-C", "E-B-C"])
)
def test_scores_equal_scikit_learns_and_seqevals(rows):
    truths, guesses = ([[pair[side] for pair in row] for row in rows] for side in (0, 1))
    flat = [[tag for row in side for tag in row] for side in (truths, guesses)]
    plain = {
        "accuracy": sklearn.accuracy_score(*flat),
        "f1": sklearn.f1_score(*flat, average="macro"),
    }
    assert label_scores(truths, guesses, False) == pytest.approx(plain)
    spans = plain | {"f1": seqeval.f1_score(truths, guesses), "macro_f1": plain["f1"]}
    assert label_scores(truths, guesses, True) == pytest.approx(spans)


@given(rows_of(["O", "B-A", "I-A", "L-A", "U-A", "U-B"]))
def test_bilou_scores_as_iobes_does(rows):
    truths, guesses = ([[pair[side] for pair in row] for row in rows] for side in (0, 1))
    iobes = str.maketrans("LU", "ES")
    renamed = (
        [[tag.translate(iobes) for tag in row] for row in side] for side in (truths, guesses)
    )
    assert label_scores(truths, guesses, True) == pytest.approx(label_scores(*renamed, True))


@given(st.lists(st.integers(1, 12), min_size=1, max_size=40), st.integers(8, 20), st.booleans())
def test_windows_answer_for_each_id_once_and_fit_the_context(sizes, context, has_margin):
    stops = np.cumsum(sizes).tolist()
    text = Spelled(range(stops[-1]), list(zip([0, *stops], stops, strict=False)))
    found = windows(text, context, has_margin * context // 8)
    assert [at for each in found for at in range(each.first, each.last)] == list(text.ids)
    assert all(
        start <= first < last <= stop <= start + context for start, first, last, stop in found
    )
    if max(sizes) <= context // 3:
        assert {each.last for each in found} <= set(stops)


def test_a_tagger_learns_and_its_scores_and_confusion_are_those_of_its_answers(tagger):
    model = load(tagger.path)
    held_out = load_model(tagger).task.corpus.split("val", LabelledSplit).records
    truths = [list(each.labels) for each in held_out]
    first = load(tagger.path, step=0)
    guesses = [[it.label for it in each.words] for each in first.label(it.text for it in held_out)]
    scores = first.evaluate()
    assert scores["f1"] == pytest.approx(seqeval.f1_score(truths, guesses))
    assert scores["accuracy"] == pytest.approx(seqeval.accuracy_score(truths, guesses))
    assert scores["accuracy"] < 0.8 and model.evaluate()["accuracy"] > 0.95

    table = first._answerer.answer(ShowConfusion())
    flat = ([tag for row in side for tag in row] for side in (truths, guesses))
    expected = sklearn.confusion_matrix(*flat, labels=table.labels)
    assert {(it.truth, it.guess): it.count for it in table.cells} == {
        place: count for place, count in np.ndenumerate(expected) if count
    }
    for cell in table.cells:
        assert {TAGS.get(case.word, "O") for case in cell.cases} == {table.labels[cell.truth]}
    lines = [json.loads(line) for line in tagger.events_path.read_text().splitlines()]
    assert [it["value"] for it in lines if it.get("name") == "val/accuracy"] == [1.0]


def test_a_long_text_is_tagged_to_its_end_and_the_inside_views_answer(tagger):
    model = load(tagger.path)
    words = model.label(f"{TEXT} " * 30).words
    assert [each.word for each in words] == TEXT.split() * 30
    assert np.mean([each.label == TAGS.get(each.word, "O") for each in words]) > 0.9
    assert model.label("").words == [] and len(model.label("\u00ad ?").words) == 2
    short = "two Rome"
    assert len(model.attention(short)) == len(model.heads(rank=True)) == 4
    own = model.label(short).words[0]
    assert (last := model.lens(short)[-1][0]).token == own.label and last.p == pytest.approx(own.p)
    assert model.steps(short) and model.without("1.1").label(short) != model.label(short)


def test_vectors_are_the_last_layers_means(tagger, tmp_path):
    model = load(tagger.path)
    folder = model.export(tmp_path / "export")
    encoded = transformers.AutoTokenizer.from_pretrained(folder)("two kings", return_tensors="pt")
    vectors = transformers.AutoModel.from_pretrained(folder)(**encoded)[0][0].detach().numpy()
    np.testing.assert_allclose(model.embed("two kings"), vectors.mean(0), atol=1e-4)
    own = vectors[np.array(encoded.word_ids()) == 1].mean(0)
    np.testing.assert_allclose(model.embed("two kings", word="Kings"), own, atol=1e-4)
    assert "lacks" in refusal(model.embed, "two kings", word="Rome")
    assert_stock_pipeline_agrees(model, folder)
    assert_stock_pipeline_agrees(load(folder), folder)


def test_cut_tokens_spell_the_same_words_with_the_same_tags(tmp_path):
    data = {"data": write_data(tmp_path, True), "context": 16, "vocab_size": 60}
    plain, cut = (small.task_for("label", **data, split_rate=rate) for rate in (0, 0.9))

    def tagged_text(batch):
        spell, pairs = (
            cut.tokenizer.backend.id_to_token,
            zip(batch.ids.ids, batch.targets.ids, strict=True),
        )
        return "".join(f" {tag}:" * bool(tag >= 0) + spell(id) for id, tag in pairs)

    batches = [(plain.batch(step), cut.batch(step)) for step in range(40, 50)]
    for before, after in batches:
        assert tagged_text(after) == tagged_text(before) and after.ids.lengths.max() <= 16
    assert any(after.tokens > before.tokens for before, after in batches)


def test_resuming_is_exact(tagger):
    whole = small.last_weights(tagger), small.curves(tagger)
    shutil.rmtree(checkpoint_path(tagger.checkpoints_dir, 30))
    small.train(tagger, steps=30)
    assert small.curves(tagger) == whole[1]
    torch.testing.assert_close(small.last_weights(tagger), whole[0], rtol=0, atol=0)


@pytest.mark.parametrize(("preset", "tags"), list(product(["quick", "textbook"], [False, True])))
def test_a_run_takes_the_body_of_our_bert_and_exports_as_a_stock_class(tmp_path, preset, tags):
    (text := tmp_path / "text.txt").write_text(
        "\n".join(" ".join(random.Random(n).choices([*TAGS, *PLAIN], k=12)) for n in range(80))
    )
    changes = small.TINY | {"data": str(text), "steps": 2, "validations": 1, "context": 16}
    base = small.train(create_run(new_config("mlm", preset, changes)))
    run = fine_tuned(tmp_path, base.path, tags, steps=4)
    before, after = weights_of(load_model(base).model), weights_of(load_model(run, 0).model)
    body = {name: weight for name, weight in before.items() if "output." not in name}
    assert all(torch.equal(after[name][: len(weight)], weight) for name, weight in body.items())
    assert len(after["output.bias"]) == 2 + tags
    model = load(run.path, step=4)
    capital, lower = ([it.id for it in model.tokenize(word)] for word in ("Rome", "rome"))
    marks = [len(before["embedding.weight"])] if tags and preset == "quick" else []
    assert capital == lower + marks
    assert_stock_pipeline_agrees(model, model.export(tmp_path / "export"))


@pytest.mark.parametrize(
    ("make", "tags", "lora"),
    [
        (hf_models.bert, True, 0),
        (hf_models.roberta, False, 0),
        (lambda folder: hf_models.bert(folder, transformers.BertModel), False, 2),
    ],
)
def test_a_pretrained_encoder_gets_a_head_for_the_labels(tmp_path, make, tags, lora):
    (stock := tmp_path / "stock").mkdir()
    run = fine_tuned(tmp_path, make(stock), tags, lora=lora, steps=4)
    table = transformers.AutoModel.from_pretrained(stock).get_input_embeddings().weight
    assert torch.equal(load_model(run, 0).model.get_input_embeddings().weight, table)
    model = load(run.path, step=4)
    assert_stock_pipeline_agrees(model, folder := model.export(tmp_path / "export"))
    assert (
        load(folder).labels
        == model.labels
        == (["B-LOC", "B-PER", "O"] if tags else ["none", "place"])
    )
    if tags:
        again = load(fine_tuned(tmp_path, folder, tags, steps=1).path, step=0)
        assert again.label(TEXT) == load(folder).label(TEXT)


@pytest.mark.parametrize("tags", [False, True])
def test_an_adapter_carries_its_head_and_labels(tmp_path, tags):
    (stock := tmp_path / "stock").mkdir()
    model = load(fine_tuned(tmp_path, hf_models.bert(stock), tags, lora=2, steps=4).path, step=4)
    folder = model.export(tmp_path / "adapter", adapter=True)

    def shares(answer):
        return [(it.label, pytest.approx(it.p, abs=1e-5)) for it in answer.words or answer.labels]

    ours = model.label(TEXT)
    assert [(it.label, it.p) for it in ours.words or ours.labels] == shares(
        load(folder).label(TEXT)
    )
    usage = (folder / "README.md").read_text().split("```python")[1].split("```")[0]
    exec(usage.replace("PATH/TO/THIS/FOLDER", folder.as_posix()), names := {})
    stock_answer = names["label"](TEXT, **{"ignore_labels": []} if tags else {})[0]
    assert (stock_answer["entity" if tags else "label"], stock_answer["score"]) == shares(ours)[0]


def test_data_and_models_of_another_sort_are_refused(tagger, tmp_path):
    model = load(tagger.path)
    assert "tagged words" in refusal(model.evaluate, data=write_data(tmp_path, False))
    (other := tmp_path / "other.iob").write_text("two\tNUM\nkings\tNOUN\n")
    assert "none of the model's labels" in refusal(model.evaluate, data=other)
    assert "use `label`" in refusal(model.fill_mask, "two [MASK]")
    copy = small.finished()
    assert "translates" in refusal(load(copy.path).label, "1 2")
    assert "can't be trained for label" in refusal(
        new_config, "label", None, {"from": str(copy.path)}
    )
