import nltk.data
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.tokenize import NLTKWordTokenizer, PunktSentenceTokenizer

from tx_tui.corpora.limits import MAX_WORD_CHARACTERS
from tx_tui.corpora.tokenization import words
from tx_tui.corpora.tokenization.words import join_words, split_masked_words, split_words

PARTS = [*"  aBé1_,.:;?!()[]«»“”‘’„—–-'\"", " ", ". ", ", ", "M", " et ", "Cannot", "wanna"]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PARTS), max_size=14).map("".join))
def test_the_words_are_nltks(text):
    sentences = PunktSentenceTokenizer().tokenize(" ".join(text.split()))
    expected = [word for sentence in sentences for word in NLTKWordTokenizer().tokenize(sentence)]
    assert split_words(text, lowercase=False) == expected


def test_inner_full_stops_are_words_without_any_data_file(monkeypatch):
    monkeypatch.setattr(nltk.data, "path", [])
    words._nltk.cache_clear()
    found = split_words("Veni. Vidi, M. Cato [et] vici.", lowercase=True)
    assert " ".join(found) == "veni . vidi , m. cato [ et ] vici ."


@pytest.mark.parametrize("text", ["[MASK], [MASK].", "MASK, MASK.", "[mask],[Mask]."])
@pytest.mark.parametrize("lowercase", [False, True])
def test_a_mask_is_one_word(text, lowercase):
    assert split_masked_words(text, lowercase) == ["[MASK]", ",", "[MASK]", "."]


def test_corpus_text_has_no_masks():
    assert split_words("[MASK] MASK", lowercase=False) == ["[", "MASK", "]", "MASK"]
    assert split_masked_words("a mask UNMASKED", lowercase=False) == ["a", "mask", "UNMASKED"]


def test_other_scripts():
    assert split_words("猫がいる。ok", lowercase=False) == [*"猫がいる。", "ok"]
    assert split_words("ΛΟΓΟΣ\u0387 ἐστι\u0301", lowercase=True) == ["λογος", "·", "ἐστί"]


def test_a_very_long_line_loses_nothing():
    text = "ab, cd " * 9000 + "x" * 50_000
    found = split_words(text, lowercase=False)
    assert found[:27_000] == ["ab", ",", "cd"] * 9000 and "".join(found[27_000:]) == "x" * 50_000
    assert max(map(len, found)) == MAX_WORD_CHARACTERS


@pytest.mark.parametrize(
    "text",
    [
        "A man's dog (brown) isn't here, is it?",
        'She says "stop". He runs.',
        "Ein Schild, auf dem „Halt“ steht.",
        "A sign reads “open” at 3.50 a day.",
        "我有一只猫。",
    ],
)
def test_joining_undoes_splitting(text):
    assert join_words(split_words(text, lowercase=False)) == text
