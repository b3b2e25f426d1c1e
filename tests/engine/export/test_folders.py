"""Exported folders, read by other people's code."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from msgspec.structs import replace

from tests.engine.export import hf_reader
from tests.tui.cli.small_runs import ANIMALS, fable, small_run
from tx_tui.corpora.tokenization.tokenizer import EOS, PAD
from tx_tui.engine import UserError, load, train
from tx_tui.engine.api.export.card import model_card
from tx_tui.engine.api.export.embeddings import write_embeddings
from tx_tui.engine.config.settings import build_config, read_settings_file
from tx_tui.engine.models.decoding import length_limit
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.training.weights import load_model
from tx_tui.tui.cli.main import run as command_line


def job_for(stored, folder):
    corpus = stored.task.corpus
    if masked := corpus.kind == "texts":
        texts = fable().split("\n\n")[-30:]
        questions = [*(f"{animal} [MASK], in silva." for animal in ANIMALS), "Bos [MASK]"]
    else:
        texts = [source for source, _ in corpus.pairs("val").texts]
        questions = texts[:12]
    words = [[word.text for word in corpus.tokenizer.words(text)] for text in texts]
    return {
        "folder": str(folder),
        "texts": texts,
        "words": words,
        "questions": questions,
        "limits": [length_limit(len(corpus.tokenizer.encode(text)), 256) for text in questions],
        "masked": masked,
    }


def check_masked(model, stored, job, report):
    ids = torch.tensor(report["input_ids"])
    ours, theirs = stored.model(ids)[ids != PAD], torch.tensor(report["logits"])[ids != PAD]
    torch.testing.assert_close(theirs[:, : ours.shape[1]], ours, atol=1e-4, rtol=0)
    encoded = list(map(stored.task.tokenizer.encode, job["texts"]))
    assert report["word_ids"] == encoded
    for question, answers in zip(job["questions"], report["answers"], strict=True):
        (guesses,) = model.fill_mask(question, top=10)
        scores = {answer["token"]: answer["score"] for answer in answers}
        spelled = [(stored.task.tokenizer.encode(guess.token), guess.p) for guess in guesses]
        whole = {ids[0]: p for ids, p in spelled if len(ids) == 1}  # the pipeline spells no others
        assert whole and whole == pytest.approx({each: scores[each] for each in whole}, abs=1e-4)


def check_pairs(model, stored, job, report):
    ours = stored.model(torch.tensor(report["input_ids"]), torch.tensor(report["target_ids"]))
    theirs = torch.tensor(report["logits"])[..., : ours.shape[2]]
    torch.testing.assert_close(theirs, ours, atol=1e-4, rtol=0)
    sources = stored.task.corpus.pairs("val").source
    assert report["ids"] == [[*sources[index], EOS] for index in range(len(sources))]
    assert report["answers"] == model.translate(job["questions"], beam=1)
    if model.name == "copier":  # the searches prune differently, so agree where a model is sure
        assert sum(map(str.__eq__, report["searched"], model.translate(job["questions"]))) >= 9


def read_without_us(jobs):
    script = [sys.executable, hf_reader.__file__]
    done = subprocess.run(script, input=json.dumps(jobs), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    "read", [hf_reader.read_all, pytest.param(read_without_us, marks=pytest.mark.quality)]
)
def test_transformers_gives_our_ids_logits_and_answers(read, home, tmp_path, capsys):
    small = {"width": 32, "heads": 2, "layers": 1, "feed_forward": 32, "validation_size": 8}
    fast = {"steps": 20, "warmup": 0.2, "lr": 0.01, "validations": 1}
    train("copy", preset="textbook", name="old-copier", quiet=True, **small, **fast)
    names = ["copier", "numbers", "fable", "old-fable"]
    runs = {name: small_run(name, home) for name in names} | {
        "old-copier": home / "runs/old-copier"
    }
    stored = {name: load_model(RunFolder(path)) for name, path in runs.items()}
    for name in runs:
        capsys.readouterr()
        assert command_line(["export", name, str(tmp_path / "new folder" / name)]) == 0
        out, err = capsys.readouterr()
        assert out == f"{tmp_path / 'new folder' / name}\n" and err.count("\n") == 1
    jobs = {name: job_for(stored[name], tmp_path / "new folder" / name) for name in runs}
    reports = read(jobs)
    for name, job in jobs.items():
        for path in Path(job["folder"]).glob("*config.json"):
            assert "auto_map" not in path.read_text(), "it asks for code besides the library's"
        assert not reports[name]["complaints"]
        check = check_masked if job["masked"] else check_pairs
        check(load(name), stored[name], job, reports[name])


def test_an_export_can_be_questioned_like_any_pretrained_model(home, tmp_path):
    own = load(small_run("fable", home))
    theirs = load(f"hf:{own.export(tmp_path / 'out')}")
    ((best,),) = own.fill_mask("leo [MASK], in silva.", top=1)
    (others,) = theirs.fill_mask("leo [MASK], in silva.", top=50)  # word pieces among them
    assert {each.token: each.p for each in others}[best.token] == pytest.approx(best.p, abs=1e-4)
    with pytest.raises(UserError, match="only a run"):
        theirs.evaluate()


def test_an_export_names_no_local_path(home, tmp_path):
    folder = load(small_run("fable", home)).export(tmp_path / "out")
    for path in folder.iterdir():
        assert bytes(tmp_path.parent) not in path.read_bytes(), path.name
    assert len({path.stat().st_mode for path in folder.iterdir()}) == 1


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("https://me:secret@example.org/a.txt?key=secret", "own files"),
        ("hub:/home/secret/data", "own files"),
        ("hub:some/dataset:la", "`some/dataset:la`"),
    ],
)
def test_the_card_keeps_a_private_source_private(home, source, shown):
    stored = load_model(RunFolder(small_run("fable", home)))
    config = stored.task.config
    stored.task.config = replace(config, data=replace(config.data, source=source))
    card = model_card("fable", stored)
    assert shown in card and "secret" not in card


def test_the_card_has_data_licence_scores_and_settings_that_load(home, tmp_path):
    stored = load_model(RunFolder(small_run("numbers", home)))
    card = model_card("numbers", stored)
    assert "German and English number words" in card and "Licence of the data: MIT" in card
    assert f"| BLEU | {stored.checkpoint.scores['val/bleu']:.4g} |" in card
    (tmp_path / "card.toml").write_text(re.search(r"```toml\n(.*?)```", card, re.DOTALL)[1])
    changes = read_settings_file(tmp_path / "card.toml") | {"data": "numbers", "device": "cpu"}
    assert build_config("translate", None, changes) == stored.task.config

    validated, stored.checkpoint.scores = stored.checkpoint.scores, {}
    assert f"| BLEU | {validated['val/bleu']:.4g} |" in model_card("numbers", stored)


def test_nothing_is_overwritten_and_nothing_is_left_half_written(home, tmp_path, monkeypatch):
    model, place = load(small_run("copier", home)), tmp_path / "place"
    (place / "empty").mkdir(parents=True)
    (place / "notes.txt").write_text("mine")
    for taken in place, place / "notes.txt", place / "notes.txt/below":
        with pytest.raises(UserError, match=taken.name):
            model.export(taken)
    monkeypatch.chdir(place / "empty")
    with pytest.raises(UserError, match="working directory"):
        model.export(".")
    monkeypatch.chdir(place)

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("tx_tui.engine.api.export.card.model_card", full_disk)
    with pytest.raises(UserError, match="No space left"):
        model.export("new")
    assert sorted(path.name for path in place.rglob("*")) == ["empty", "notes.txt"]
    assert (model.export_embeddings("empty") / "word2vec.txt").is_file()


def test_gensim_finds_our_neighbours(home, tmp_path):
    gensim = pytest.importorskip("gensim.models", reason="gensim has no wheel for Python 3.14")
    model = load(small_run("fable", home))
    assert command_line(["export", "fable", str(tmp_path / "out"), "--embeddings"]) == 0
    read = gensim.KeyedVectors.load_word2vec_format(tmp_path / "out/word2vec.txt")
    words, vectors = model.vectors()
    assert read.index_to_key == words and np.array_equal(read.vectors, vectors)
    theirs = [(word, pytest.approx(cosine, abs=1e-5)) for word, cosine in read.most_similar("leo")]
    assert [(near.token, near.similarity) for near in model.neighbors("leo")] == theirs
    assert np.array_equal(
        np.loadtxt(tmp_path / "out/vectors.tsv", np.float32, delimiter="\t"), vectors
    )


def test_labels_stay_in_their_rows_and_are_no_formulas(tmp_path):
    import pandas

    words = ["=1+1", '"=2"', '"', "a b\tc", "\x1b[2J", "\x07", "ἀνάθημα", "NA"]
    write_embeddings(words, np.ones((len(words), 2), np.float32), tmp_path)
    labels = pandas.read_csv(tmp_path / "metadata.tsv", sep="\t", header=None, na_filter=False)
    assert list(labels[0]) == ["'=1+1", '\'"=2"', "'\"", "a_b_c", "[2J", "_", "ἀνάθημα", "NA"]
