import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.corpora.helpers import refusal, runs_of_eight, sentences
from tx_tui.corpora.errors import UserError
from tx_tui.corpora.prepare import prepare
from tx_tui.corpora.records import Records, Text
from tx_tui.corpora.spec import DataSpec, no_progress
from tx_tui.corpora.tokenization.verbatim import tokenize_verbatim

PLAY = "".join(f"ACT {n}:\n\tŌ,  [MASK] ἄνδρα 猫 ▁the end\n\n" for n in range(30)) + "End."
TOKENIZERS = ["characters", "subwords"]


def prepared(source, tokenizer="characters"):
    spec = DataSpec(
        source=str(source), tokenizer=tokenizer, vocab_size=80, drop_repeats=True, verbatim=True
    )
    return prepare(spec, "texts")


def texts(corpus):
    return [corpus.tokenizer.decode(corpus.texts(split).words.ids) for split in ("train", "val")]


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
@pytest.mark.parametrize("saved", [PLAY, "\ufeff" + PLAY.replace("\n", "\r\n")], ids=["LF", "CRLF"])
def test_the_text_is_kept_as_it_stands_and_its_last_tenth_validates(tmp_path, tokenizer, saved):
    (path := tmp_path / "play.txt").write_bytes(saved.encode())
    corpus, cut = prepared(path, tokenizer), int(0.9 * len(PLAY))
    assert texts(corpus) == [PLAY[:cut], PLAY[cut:].replace("E", "\ufffd").replace(".", "\ufffd")]
    assert (corpus.summary.splits["train"].tokens == cut) == (tokenizer == "characters")


@pytest.fixture(scope="module", params=TOKENIZERS)
def tokenizer(request):
    spec = DataSpec(source="-", tokenizer=request.param, vocab_size=80)
    return tokenize_verbatim(
        Records(splits={"train": [Text(PLAY)]}, published=True), spec, no_progress
    ).tokenizer


@given(text=st.lists(st.sampled_from([*sorted(set(PLAY[:300])), "[MASK]", " the"])).map("".join))
def test_any_text_of_known_characters_comes_back(tokenizer, text):
    assert tokenizer.decode(tokenizer.encode(text)) == text


def test_what_repeats_the_end_is_dropped_from_training(tmp_path):
    lines = list(sentences(60))
    before, after = "\n".join(lines[:30]) + "\n", "\n".join(lines[30:]) + "\n"
    ending = " ".join(sentences(3, seed=1)) + "\n"
    whole = before + ending.upper().replace(",", ";") + after + ending
    (path := tmp_path / "poem.txt").write_text(whole)
    corpus = prepared(path)
    train, val = texts(corpus)
    assert train == (before + after)[: len(train)] and len(train) + len(val) == len(whole) - len(
        ending
    )
    assert not runs_of_eight(re.findall(r"\w+", train)) & runs_of_eight(re.findall(r"\w+", val))
    assert list(corpus.summary.dropped.values()) == [len(ending.split())]

    path.write_text("To be, or not to be.\n" * 100)
    assert "repeats itself" in refusal(prepared, path)


def test_too_little_text_is_refused(tmp_path):
    (path := tmp_path / "note.txt").write_text("To be.")
    with pytest.raises(UserError, match="only 6 characters: bring at least 500"):
        prepared(path)


def test_shakespeare_is_split_as_in_nanogpt(mirror):
    corpus = prepared("shakespeare")
    assert [size.tokens for size in corpus.summary.splits.values()] == [1_003_854, 111_540]
    assert len(corpus.tokenizer.ordinary_ids) == 65
    assert "".join(texts(corpus)) == (mirror / "shakespeare" / "input.txt").read_text()
