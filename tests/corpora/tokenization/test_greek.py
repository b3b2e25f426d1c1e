import shutil
import unicodedata
from pathlib import Path
from random import Random

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tx_tui.corpora.prepare import prepare, tokenize_with
from tx_tui.corpora.spec import DataSpec, no_progress
from tx_tui.corpora.tokenization.greek import one_form, with_grave
from tx_tui.corpora.tokenization.tokenizer import Tokenizer
from tx_tui.corpora.tokenization.words import with_consonant_v

WORDS = (
    "ἀλλ' δ’ ἄρα Ζεὺς Ἀχιλλεύς Αἴας καὶ λόγος ἄνθρωπος velim Caesar sed Sed seruus servus servus"
)
ALIKE = [
    ["ἀλλʼ οὐ", *(f"ἀλλ{mark}{space}οὐ" for mark in "'’᾽᾿\u0313" for space in (" ", ""))],
    ["Ἀτρεΐδης", "Ἀτρε\u03af\u0308δης"],
    ["νήεσσʼ ἐπί", "νήεσς' ἐπὶ", "νήεσσ’ ἐπί"],
    ["μυρίʼ", "μυρί\u0313", "μυρὶ’"],
    ["Ἀχιλλεύς", "\u0313Αχιλλεὺς", "᾿Αχιλλεύϲ", "Ἀχιλλεύσ", "Ἀχιλλε\u1f7bς"],
    ["Αἴας Ἕκτωρ Ῥόδος", "῎Αιας ῞Εκτωρ ῾Ρόδος", "\u0313\u0301Αιας \u0314\u0301Εκτωρ Ῥόδος"],
    ["ἄνθρωπος τις", "ἄνθρωπός τις", "ἄνθρω\u0323ποϲ τις"],
    ["λόγος· καί", "λόγος\u0387 καὶ", "λόγος·καί", "λόγος∙καί"],
]


def learnt(folder, **settings):
    draw, path = Random(0), folder / "a.txt"
    path.write_text(
        "\n".join(" ".join(draw.choices(WORDS.split(), k=9)) for _ in range(80)), "utf-8"
    )
    spec = DataSpec(
        source=str(path), lowercase=True, fold_spelling=True, word_ends=True, **settings
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TX_TUI_HOME", str(folder))
        return spec, prepare(spec, "texts")


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return learnt(tmp_path_factory.mktemp("greek"))[1]


def words(tokenizer, text):
    return [word.text for word in tokenizer.words(text)]


@pytest.mark.parametrize("spellings", ALIKE)
def test_the_ways_to_write_a_word_are_one_here_and_in_an_export(corpus, spellings):
    assert {one_form(each) for each in spellings} == {spellings[0]}
    normalized = set(map(corpus.tokenizer.backend.normalizer.normalize_str, spellings))
    assert normalized == {spellings[0].lower()}


def test_an_elided_word_is_one_word_and_a_closing_quote_is_not_part_of_one(corpus):
    assert words(corpus.tokenizer, "δ'ἄρα ‘λόγος’ καὶ·") == [
        "δʼ",
        "ἄρα",
        "‘",
        "λόγος",
        "’",
        "καί",
        "·",
    ]


@given(st.text("αεισςϲλΑΣ '’᾿·.\u0313\u0314\u0300\u0301\u0342", max_size=8))
def test_one_form_keeps_the_number_of_letters(text):
    def letters(text):
        return sum(unicodedata.category(c) in ("Ll", "Lu") for c in text)

    assert letters(one_form(text)) == letters(text)


def test_other_scripts_are_left_alone():
    text = "l'été à d’Artagnan's σ = 2, Việt"
    assert one_form(text) == text


def test_a_question_without_accents_finds_the_accented_words(corpus):
    assert words(corpus.tokenizer, "ΚΑΙ ζευς [MASK] αλλ'") == ["καί", "ζεύς", "[MASK]", "ἀλλʼ"]


def test_a_setting_folds_accents_and_words_are_shown_with_them(tmp_path, corpus):
    tokenizer = learnt(tmp_path, fold_accents=True)[1].tokenizer
    assert words(tokenizer, "Ἀχιλλεὺς ἄρα") == ["αχιλλευς", "αρα"]
    assert tokenizer.backend.encode("Ἀχιλλεὺς ἄρα").ids == tokenizer.encode("αχιλλευς αρα")
    assert tokenizer.spelled("αχιλλευς") == "ἀχιλλεύς"


def test_words_are_shown_as_the_corpus_spells_them(corpus):
    shown = map(corpus.tokenizer.spelled, ["uelim", "seruus", "caesar", "sed", "uiuam"])
    assert list(shown) == ["velim", "servus", "caesar", "sed", "vivam"]
    assert [corpus.tokenizer.spelled(word, True) for word in ("caesar", "sed")] == ["Caesar", "sed"]


def test_the_rule_for_v_changes_only_sure_consonants():
    latin = "velim vivus iuvenis quivis invenio nauta quod sanguis tuus voluit cuius ut"
    assert " ".join(map(with_consonant_v, latin.replace("v", "u").split())) == latin


def test_a_last_acute_is_grave_before_another_word():
    assert list(map(with_grave, ["καί", "Ζεύς", "λόγος", "τίς"])) == ["καὶ", "Ζεὺς", "λόγος", "τίς"]


def test_a_tokenizer_of_an_earlier_release_keeps_its_rules(tmp_path):
    spec, corpus = learnt(tmp_path)
    folder = Path(shutil.copytree(corpus.folder, tmp_path / "old"))
    rules = msgspec.json.decode((folder / "tokenizer_rules.json").read_bytes())
    del rules["one_greek"], rules["fold_accents"]
    (folder / "tokenizer_rules.json").write_bytes(msgspec.json.encode(rules))
    (folder / "spellings.json").unlink()
    old = Tokenizer.load(folder)
    assert words(old, "Ζεὺς δ’") == ["ζεὺς", "δ", "’"]
    assert old.spelled("uelim") == "velim"
    further = tokenize_with(old, spec, "texts", {}, no_progress).tokenizer
    assert "ζεὺς" in further.counts and not further.one_greek
