import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tx_tui.corpora.record_types.texts import add_texts
from tx_tui.corpora.records import GAP, Records, Text
from tx_tui.corpora.spec import DataSpec, no_progress
from tx_tui.corpora.tokenization.texts import text_rules, text_split, tokenize_texts
from tx_tui.corpora.tokenization.tokenizer import UNK
from tx_tui.corpora.tokenization.word_stream.running_text import running_text, whole_text
from tx_tui.corpora.tokenization.words import fold_spelling

SPEC = DataSpec(source="x", vocab_size=70, lowercase=True, fold_spelling=True, word_ends=True)
WORDS = ["Jūlius", "vēnit", "res", "respondit", "quod", "uenit", "amabat", ",", "ἀνά"]


def learn():
    draw, records = np.random.default_rng(0), Records()
    add_texts(records, "train", (Text(" ".join(draw.choice(WORDS, 12))) for _ in range(100)))
    text = running_text(records, [], text_rules(SPEC), no_progress)
    return tokenize_texts(text, SPEC, no_progress).tokenizer


@pytest.fixture(scope="module")
def tokenizer():
    return learn()


def test_folding_leaves_other_marks_and_scripts_alone():
    assert fold_spelling("Jūlius VĒNĬT poëta й ᾱ") == "Iulius UENIT poëta й ᾱ"


def test_corpus_and_question_are_folded_alike(tokenizer):
    assert "uenit" in tokenizer.counts and not set("vjūē") & set("".join(tokenizer.counts))
    assert tokenizer.words("JULIUS Ve\u0304nit [MASK]") == tokenizer.words("iulius uenit MASK")


@given(st.text("respondiquamblνά", min_size=1, max_size=12))
def test_any_word_of_known_letters_is_spelt_and_only_its_last_piece_ends_it(tokenizer, word):
    ids = tokenizer.pieces(word)
    assert UNK not in ids and max(ids) < tokenizer.output_size
    assert tokenizer.word(ids) == word
    goes_on = [tokenizer.label(id).endswith("##") for id in ids]
    assert goes_on == [True] * (len(ids) - 1) + [False]


def test_the_hf_tokenizer_reads_and_writes_the_same(tokenizer):
    ids = tokenizer.backend.encode("Jūlius resque vēnit, ἀνά").ids
    assert ids == tokenizer.encode("Jūlius resque vēnit, ἀνά")
    assert tokenizer.decode(ids) == "iulius resque uenit, ἀνά"
    assert tokenizer.backend.decode(ids) == "iulius resque uenit , ἀνά"


def test_the_same_text_gives_the_same_ids(tokenizer):
    assert learn().backend.to_str() == tokenizer.backend.to_str()


@given(st.lists(st.lists(st.sampled_from(["{}", '"{}"', "({}),", "{}.", "Vē{}", GAP]), max_size=5)))
def test_every_word_keeps_its_place_and_every_gap_its_word(lines):
    text, places, words, gaps = "start ", [(0, "first")], 1, set()
    for number, forms in enumerate(lines):
        places.append((len(text), f"line{number}x"))
        for form in forms:
            text += form.format(f"line{number}x") + " "
            gaps |= {words} if form == GAP else set()
            words += form != GAP
        text += "\n"
    records = Records()
    add_texts(records, "train", [Text(text, places)])

    spellings, stream = whole_text(records, text_rules(SPEC), no_progress)
    written = [spellings.texts[word] for word in np.frombuffer(stream.words, np.int32)]
    split = text_split(None, stream)
    for at, word in enumerate(written):
        assert "line" not in word or split.citations.of(at) in word
    before = np.cumsum([0, *("line" in word or word == "start" for word in written)])
    assert set(before[split.gaps].tolist()) == gaps - {words}
