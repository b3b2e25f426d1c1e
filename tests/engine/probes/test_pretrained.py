import functools
import json
import math
import shutil

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from hypothesis import given, settings

from tests.engine.probes import hf_models
from tests.engine.probes.test_answering import (
    assert_travels,
    every_query,
    odd_text,
    opening_queries,
)
from tx_tui.corpora.errors import UserError
from tx_tui.engine.backbones.hf.loading import load_pretrained
from tx_tui.engine.runs import queries as q
from tx_tui.engine.runs.store.targets import is_pretrained

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")
MASKED, TRANSLATORS = ["bert", "roberta"], ["t5", "marian"]
SOURCE = "A black dog runs."


@pytest.fixture(scope="module")
def hf(tmp_path_factory):
    @functools.cache
    def build(name):
        folder = getattr(hf_models, name)(tmp_path_factory.mktemp(name))
        return folder, load_pretrained(str(folder))

    return build


@pytest.fixture
def own_copy(hf, tmp_path):
    return lambda name: shutil.copytree(hf(name)[0], tmp_path / name)


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def assert_agrees_with_pipeline(answerer, model, text):
    """On the words of one token. The pipeline offers pieces and special tokens too."""
    pipeline = transformers.pipeline("fill-mask", model=model)
    tokenizer = pipeline.tokenizer
    found = pipeline(text.replace("[MASK]", tokenizer.mask_token), top_k=len(tokenizer))
    masks = answerer.answer(q.FillMask(text, top=5)).masks
    for ours, theirs in zip(masks, found, strict=True):
        assert len(ours) == 5
        whole = [c for c in ours if len(tokenizer.tokenize(f" {c.token}")) == 1]
        assert whole
        assert not any(c.token.startswith("##") for c in ours)
        for candidate in whole:
            scores = [t["score"] for t in theirs if t["token_str"].strip() == candidate.token]
            assert any(candidate.p == pytest.approx(score, abs=1e-5) for score in scores)


@pytest.mark.parametrize("name", MASKED)
def test_fill_mask_agrees_with_the_pipeline(hf, name):
    folder, answerer = hf(name)
    assert_agrees_with_pipeline(answerer, str(folder), "Rome is the [MASK] of [MASK].")


@pytest.mark.parametrize("name", MASKED)
def test_words_are_put_together_from_their_pieces(hf, name):
    answer = hf(name)[1].answer(q.FillMask("Rome dogs, MASK 猫 kingly."))
    assert answer.words == ["Rome", "dogs", ",", "[MASK]", "猫", "kingly", "."]
    assert [each.word for each in answer.unknown] == ["猫"] * (name == "bert")
    assert len(hf(name)[1].answer(q.FillMask("[MASK] " + "red dog " * 99 + "[MASK]")).masks) == 2


def test_a_word_in_pieces_is_hidden_by_a_mask_for_each(hf):
    folder, answerer = hf("bert")
    pipeline = transformers.pipeline("fill-mask", model=str(folder))

    def chances(text):
        found = pipeline(text, top_k=len(pipeline.tokenizer))
        first = found[0] if text.count("[MASK]") > 1 else found
        return {pipeline.tokenizer.convert_ids_to_tokens(t["token"]): t["score"] for t in first}

    no_word = sum(p for t, p in chances("two [MASK]").items() if t.startswith(("##", "[")))
    p = no_word / 2 * chances("two [MASK] [MASK]")["dog"] * chances("two dog [MASK]")["##s"]
    assert answerer.answer(q.Surprise("two dogs")).words[1].bits == pytest.approx(
        -math.log2(p), 1e-4
    )


@pytest.mark.parametrize("beam", [1, 3])
@pytest.mark.parametrize("name", TRANSLATORS)
def test_a_translation_is_that_of_generate(hf, name, beam):
    folder, answerer = hf(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    inputs = tokenizer(
        "translate English to German: " * (name == "t5") + SOURCE, return_tensors="pt"
    )
    written = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).generate(
        **inputs,
        num_beams=beam,
        max_new_tokens=2 * inputs["input_ids"].shape[1] + 10,
        forced_eos_token_id=None,
    )
    expected = tokenizer.decode(written[0], skip_special_tokens=True).split()

    best = answerer.answer(q.Translate(SOURCE, beam)).hypotheses[0]

    assert best.text.split() == expected != []
    assert answerer.translate_lines(["", SOURCE, "red dog " * 6], beam)[:2] == ["", best.text]


def test_t5_is_told_its_task_unless_the_text_does(hf):
    answerer = hf("t5")[1]
    assert "translate English to German" in answerer.answer(q.Translate(SOURCE)).note
    assert answerer.answer(q.Translate(f"summarize: {SOURCE}")).note == ""
    assert answerer.answer(q.Attend(f"summarize: {SOURCE}")).maps[0].rows[0] == "summarize"
    assert answerer.answer(q.Translate("")).hypotheses[0].text == ""


@pytest.mark.parametrize("name", MASKED + TRANSLATORS)
def test_every_view_opens_with_an_answer(hf, name):
    answerer = hf(name)[1]
    answers = {type(query): answerer.answer(query) for query in opening_queries(answerer)}
    assert not any(isinstance(answer, q.Refusal) for answer in answers.values())
    assert len(answers[q.Attend].maps) == (4 if name in MASKED else 12)
    for each in answers[q.Attend].maps:
        assert np.sum(each.weights, axis=1) == pytest.approx(1, abs=1e-5)
        assert not each.rows[0].startswith("##") or each.kind == "cross"
    model = answers[q.Describe]
    assert sum(layer.parameters for layer in model.layers if not layer.depth) == model.parameters
    assert not any(near.token.startswith("##") for near in answers[q.Neighbors].neighbors)
    assert isinstance(answerer.answer(q.ShowBatch()), q.Refusal)
    if name in MASKED:
        assert len(answerer.answer(q.ContextPca("bank")).points) == 8


@pytest.mark.parametrize("name", MASKED)
def test_a_pretrained_model_works_alone_or_with_a_library(hf, name, tmp_path):
    ask, library, work = hf(name)[1].answer, tmp_path / "library.txt", tmp_path / "work.txt"
    library.write_text("Reeds grow on the river bank.\n" * 40)
    work.write_text("the rivxr bank")
    assert "--library" in ask(q.Find("bank")).reason
    assert ask(q.Find("River bank", library=str(library))).total == 40
    assert set(ask(q.Restore("the ri[..]r bank")).gaps[0].counts) <= {None}
    (gap,) = ask(q.Restore("the ri[..]r bank", library=str(library))).gaps
    assert (gap.candidates[0].text, gap.counts[0]) == ("river", 40)
    assert ask(q.Scan(str(work))).library == ""
    (flagged,) = ask(q.Scan(str(work), library=str(library))).flags
    assert (flagged.flag.word, flagged.flag.suggestion) == ("rivxr", "river")


@pytest.mark.parametrize("name", MASKED + TRANSLATORS)
@settings(max_examples=4)
@given(text=odd_text)
def test_odd_input_is_answered_or_refused(hf, name, text):
    for query in every_query(text):
        assert_travels(hf(name)[1].answer(query))


def test_an_export_opens_and_answers_as_its_run(each_model, tmp_path):
    each_model.task.backbone.export(each_model.model, tmp_path, beam=1)
    assert is_pretrained(str(tmp_path))
    answerer, opening = load_pretrained(str(tmp_path)), each_model.ask(q.Introduce())
    for query in opening_queries(answerer):
        assert not isinstance(answerer.answer(query), q.Refusal)
    if "FillMask" in opening.capabilities:
        query = q.Surprise("marcus et terentia epistulam vendidit")
        ours, theirs = (
            [w.bits for w in a.answer(query).words] for a in (each_model.answerer, answerer)
        )
    else:
        query = q.Translate(opening.text)
        ours, theirs = (
            a.answer(query).hypotheses[0].score for a in (each_model.answerer, answerer)
        )
    assert theirs == pytest.approx(ours, abs=1e-3)


def test_code_that_comes_with_a_model_is_never_run(own_copy, tmp_path):
    folder, proof = own_copy("t5"), tmp_path / "ran"
    (folder / "custom_generate").mkdir()
    for name in "own.py", "custom_generate/generate.py":
        (folder / name).write_text(f"open({str(proof)!r}, 'w')")
    classes = {"AutoConfig": "own.Config", "AutoModelForSeq2SeqLM": "own.Model"}
    edit_json(folder / "config.json", auto_map=classes)
    edit_json(folder / "tokenizer_config.json", auto_map={"AutoTokenizer": ["own.Tokenizer", None]})
    assert load_pretrained(str(folder)).answer(q.Translate(SOURCE)).hypotheses

    edit_json(folder / "config.json", model_type="own")
    with pytest.raises(UserError, match="code of its own"):
        load_pretrained(str(folder))
    assert not proof.exists()


def test_pickled_weights_are_not_opened(own_copy):
    folder = own_copy("bert")
    torch.save(
        safetensors.torch.load_file(folder / "model.safetensors"), folder / "pytorch_model.bin"
    )
    (folder / "model.safetensors").unlink()
    index = {"weight_map": {"cls.predictions.bias": "pytorch_model.bin"}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(UserError, match="opens no pickles"):
        load_pretrained(str(folder))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "Can't load"),
        (lambda folder: (folder / "config.json").write_text("{"), "Can't load"),
        (lambda folder: (folder / "config.json").unlink(), "no config.json"),
        (lambda folder: [file.unlink() for file in folder.glob("tokenizer*")], "no tokenizer"),
        (lambda folder: edit_json(folder / "config.json", model_type="vit"), "neither fills"),
        (lambda folder: hf_models.bert(folder, transformers.BertModel), "another task"),
    ],
)
def test_a_folder_that_cannot_be_used_gets_one_line_and_nothing_is_printed(
    own_copy, capfd, spoil, cause
):
    folder = own_copy("bert")
    spoil(folder)
    capfd.readouterr()
    with pytest.raises(UserError, match=cause) as raised:
        load_pretrained(str(folder))
    assert "\n" not in str(raised.value)
    assert capfd.readouterr() == ("", "")


@pytest.mark.quality
def test_multilingual_bert_agrees_with_the_pipeline():
    name = "google-bert/bert-base-multilingual-cased"
    assert_agrees_with_pipeline(load_pretrained(f"hf:{name}"), name, "Gallia [MASK] omnis [MASK].")


@pytest.mark.quality
def test_t5_small_translates_a_bare_sentence():
    lines = load_pretrained("hf:google-t5/t5-small").translate_lines(["The house is wonderful."], 4)
    assert lines == ["Das Haus ist wunderbar."]
