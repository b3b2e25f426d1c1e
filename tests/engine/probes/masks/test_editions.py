"""Answers in the spelling of the corpus, and supplements in that of the typed text."""

import random

import pytest

from tests.engine.probes.conftest import tiny
from tx_tui.engine.runs.queries import Attend, FillMask, Neighbors, Restore, Surprise

WORDS = "velim servus Caesar scribas quam tu καὶ ἀλλ’ ἀνθρώπου Ζεὺς λόγος δὲ"


@pytest.fixture(scope="module")
def reader(folder):
    draw = random.Random(0)
    lines = (" ".join(draw.choices(WORDS.split(), k=10)) for _ in range(200))
    (folder / "spelt.txt").write_text("\n".join(lines), "utf-8")
    return tiny(folder, "cicero", "quick", folder / "spelt.txt", steps=15, fold_spelling=True)


def test_answers_spell_words_as_the_corpus_does(reader):
    (guesses,) = reader.ask(FillMask("tu [MASK] quam", top=12)).masks
    assert {"velim", "servus", "caesar"} <= {each.token for each in guesses}
    assert [each.word for each in reader.ask(Surprise("tu uelim")).words] == ["tu", "velim"]
    assert "servus" in [each.token for each in reader.ask(Neighbors("tu", 20)).neighbors]


@pytest.mark.parametrize(
    ("typed", "word", "edition"),
    [
        ("tu [.]elim", "velim", "tu [v]elim"),
        ("uelim ser[..]s", "seruus", "uelim ser[uu]s"),
        ("TV SER[..]S QVAM", "SERVVS", "TV SER[VV]S QVAM"),
        ("tu [..]esa(r)", "Caesar", "tu [Ca]esa(r)"),
        ("καὶ ἀνθρωπ[..] δὲ", "ἀνθρώπου", "καὶ ἀνθρωπ[ου] δὲ"),
        ("καὶ Ζ[..]ς δὲ", "Ζεύς", "καὶ Ζ[εὺ]ς δὲ"),
        ("και δε λ[..]οϲ", "λόγος", "και δε λ[ογ]οϲ"),
        ("λόγος ἀ[..]' δὲ", "ἀλλʼ", "λόγος ἀ[λλ]' δὲ"),
    ],
)
def test_a_supplement_is_in_brackets_and_in_the_texts_own_spelling(reader, typed, word, edition):
    answer = reader.ask(Restore(typed))
    assert (answer.gaps[0].candidates[0].text, answer.edition) == (word, edition)


def test_a_loss_that_is_too_long_is_left_as_it_stands(reader):
    answer = reader.ask(Restore("tu [ca. 30] [.]elim"))
    assert (answer.gaps[0].candidates, answer.edition) == ([], "tu [ca. 30] [v]elim")


def test_other_questions_read_an_edition_as_its_words(reader):
    plain = reader.ask(FillMask("tu velim [MASK] quam"))
    assert reader.ask(FillMask("t(u) ve|[l]im scri[..]s q<u>am")) == plain


def test_an_answer_says_what_share_could_not_be_spelt(reader):
    assert reader.ask(Attend("tu quam")).unspelt == 0
    assert reader.ask(Attend("tu Ж quam tu")).unspelt == 0.25
