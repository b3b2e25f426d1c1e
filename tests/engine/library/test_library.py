import math
import random
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tx_tui.corpora.common.home import cache_dir
from tx_tui.corpora.errors import UserError
from tx_tui.corpora.records import GAP, Text
from tx_tui.corpora.spec import no_progress
from tx_tui.corpora.tokenization.words import fold_spelling
from tx_tui.engine.probes.library import opening
from tx_tui.engine.probes.library.index import cached_index
from tx_tui.engine.probes.library.kneser_ney import DISCOUNT, KneserNey
from tx_tui.engine.probes.library.library import Library
from tx_tui.engine.probes.library.search import quote, search


def library_of(**works):
    """Each work is a list of lines."""
    texts = [
        Text(line, [(0, f"{name} {number}")])
        for name, lines in works.items()
        for number, line in enumerate(lines, 1)
    ]
    with tempfile.TemporaryDirectory() as folder:
        index = cached_index(Path(folder, "index"), lambda: texts, fold_spelling, no_progress)
    return Library("test", index, fold_spelling)


def found(library, text, top=10, near=""):
    total, _, matches = search(library, library.keys(text), top, library.keys(near))
    return total, [quote(library.index, match, 3)[0] for match in matches]


def prose(seed, lines=30):
    draw = random.Random(seed)
    words = [a + b + c for a in "bcdflmnprst" for b in ("a", "ere", "ili", "o") for c in "smt"]
    return [" ".join(draw.choices(words, k=10)) for _ in range(lines)]


def textbook(seen, gram, base):
    if not gram:
        return 1 / base
    longer = seen if len(gram) == 3 else {each[-len(gram) - 1 :] for each in seen}
    after = [each[-1] for each in longer if each[-len(gram) : -1] == gram[:-1]]
    lower = textbook(seen, gram[1:], base)
    if not after:
        return lower
    own = max(0, after.count(gram[-1]) - DISCOUNT)
    return (own + DISCOUNT * len(set(after)) * lower) / len(after)


GRAMS = st.lists(st.tuples(*[st.integers(0, 3)] * 3), max_size=30)


@given(GRAMS, GRAMS)
def test_what_is_taken_out_of_the_counts_leaves_no_trace(kept, removed):
    def packed(grams):
        return np.array([a * 16 + b * 4 + c for a, b, c in grams], np.int64)

    model = KneserNey.of(packed(kept + removed), 4, 3).without(packed(removed))
    every = np.arange(64)
    expected = [math.log(textbook(kept, (n // 16, n // 4 % 4, n % 4), 4)) for n in range(64)]
    assert model.log_probs(every // 4, every % 4).tolist() == pytest.approx(expected)


WORDS = st.sampled_from(["a", "ab", "Ab", "vos", "uos", "AB,", "(a)", "b.", GAP])


@given(
    st.lists(st.lists(WORDS, min_size=1, max_size=12).map(" ".join), min_size=1, max_size=4),
    st.lists(st.sampled_from(["a", "ab", "uos", "b", "c"]), min_size=1, max_size=3),
)
def test_exact_totals_equal_a_plain_count(lines, phrase):
    works = {"First": ["a", *lines], "Second": lines}
    plain = (
        re.findall(rf"\w+|{GAP}", " ".join(each).lower().replace("v", "u"))
        for each in works.values()
    )
    count = sum(w[at : at + len(phrase)] == phrase for w in plain for at in range(len(w)))
    total, passages = found(library_of(**works), " ".join(phrase), top=200)
    assert total == count
    assert [each.exact for each in passages] == [at < count for at in range(len(passages))]


def test_a_passage_is_cited_where_it_begins_and_quoted_as_written():
    library = library_of(
        Aeneid=["Arma virumque cano, Troiae qui", f"primus {GAP} ab oris Italiam fato"],
        Other=["profugus Laviniaque"],
    )
    (match,) = search(library, library.keys("QUI primus"), 1).first
    passage, marks = quote(library.index, match, 3)
    assert passage.where == "Aeneid 1"
    assert passage.text == "virumque cano, Troiae qui primus [---] ab oris"
    assert [passage.text[start:stop] for start, stop in marks] == ["qui", "primus"]
    assert found(library, "primus ab")[0] == found(library, "fato profugus")[0] == 0


def test_a_word_belongs_to_the_place_in_which_it_begins(tmp_path):
    text = Text("arma virumque\ncano Troiae " + "qui " * 400, [(0, "A 1"), (9, "A 2"), (19, "A 3")])
    library = Library(
        "test", cached_index(tmp_path / "index", lambda: [text], str, no_progress), str
    )
    places = [found(library, word)[1][0].where for word in ("virumque", "cano", "Troiae")]
    assert places == ["A 1", "A 2", "A 3"] and found(library, "qui qui")[0] == 399


def test_similar_passages_have_any_order_and_endings_and_stay_in_one_work():
    library = library_of(
        Noise=[*prose(0), "et tandem"],
        Speech=["abutere, Catilina, patientia nostra", *prose(1)],
    )
    total, (first, *_) = found(library, "nostram patientiam Catilinae tandem abutitur")
    assert (total, first.where, first.exact) == (0, "Speech 1", False)
    assert first.text.startswith("abutere, Catilina, patientia nostra")
    assert found(library, "xyzzy") == (0, [])


def test_the_uses_that_share_a_context_come_first():
    library = library_of(Work=["navem emit", *prose(0), "velim ad me navem mittas", *prose(1)])
    assert [each.where for each in found(library, "navem", 2)[1]] == ["Work 1", "Work 32"]
    assert found(library, "navem", 2, near="me mittat")[1][0].where == "Work 32"


def test_greek_is_found_in_any_form_and_without_accents():
    library = library_of(Iliad=["Ζεὺς δ’ ἔφη", "ὦ Ζεύς δ᾽ ἄρα ᾿Αχιλλεύς", "εἰμί εἶμι"])
    phrases = ["Ζεύς δ'", "ζευσ", "ζευϲ δʼ", "Ἀχιλλεὺς", "ειμι", "εἶμι"]
    assert [found(library, each)[0] for each in phrases] == [2, 2, 2, 1, 2, 1]


def test_no_edition_of_the_studied_work_counts():
    work = [*prose(1, 20), "sentcntiae accesseris"]
    # Another editor spells one word in ten otherwise, and adds a preface.
    edition = ["praefatio", *(line.replace(" ", "que ", 1) for line in work)]
    others = {"Other": prose(2, 60), "Third": prose(3, 60)}
    whole, clean = library_of(Work=work, Edition=edition, **others), library_of(**others)
    for studied in work, work[3:6]:
        library = whole.apart_from(whole.ids(" ".join(studied)))
        assert library.left_out == ["Work", "Edition"]
        counts = {word: library.count(word) for word in whole.index.words}
        assert counts == {word: clean.count(word) for word in counts}
        assert found(library, work[4])[0] == 0 and found(whole, work[4])[0] == 1
        assert not any(each.where[0] in "WE" for each in found(library, work[4])[1])

    def fits(library):
        ids = library.ids(work[4])
        return library.fit(ids[[0, 1, 3, 4]], ids[2:3])[0]

    assert fits(library) == pytest.approx(fits(clean), abs=0.1) and fits(whole) > fits(clean) + 3
    spelling = [each.letters.log_probs(["sentcntiae"])[0] for each in (whole, library)]
    assert spelling[0] > spelling[1] + 10


def test_a_short_text_or_a_collection_loses_only_the_passage_itself():
    lines = prose(1, 60)
    library = library_of(Work=lines, Other=prose(2, 80))
    words = lines[7].split()
    apart = library.apart_from(library.ids(" ".join([*words[:3], GAP, *words[4:7]])))
    assert (apart.left_out, library.counts.sum() - apart.counts.sum()) == ([], 7)

    collection = library_of(Stones=lines)
    apart = collection.apart_from(collection.ids(" ".join(lines[7:10])))
    assert (apart.left_out, collection.counts.sum() - apart.counts.sum()) == ([], 30)
    assert library.apart_from(library.ids(" ".join(prose(9)))).counts.sum() == 1400


def test_a_source_is_indexed_once_and_again_when_it_changes_or_is_damaged(tmp_path):
    def indexes():
        opening._open.clear()
        said = []
        library = opening.source_library(str(path), str, lambda what, *_: said.append(what))
        return library.count("arma"), any("library" in what for what in said)

    path = tmp_path / "texts.txt"
    path.write_text("arma virumque")
    assert [indexes(), indexes()] == [(1, True), (1, False)]
    path.write_text("arma arma")
    assert indexes() == (2, True)
    for each in cache_dir().glob("libraries/*/text.npy"):
        each.unlink()
        each.write_bytes(b"\x93NUMPY")
    assert [indexes(), indexes()] == [(2, True), (2, False)]
    path.write_text("... !")
    with pytest.raises(UserError, match="no words"):
        indexes()


@pytest.mark.parametrize("lost", [1, 2, 3, 9])
@pytest.mark.parametrize("left", [3, 5, 6])
def test_a_passage_is_no_evidence_for_itself_however_many_words_its_gap_stands_for(lost, left):
    lines = prose(1, 60)
    library, words = library_of(Stones=lines), " ".join(lines[7:10]).split()[: 2 * left + lost]
    apart = library.apart_from(library.ids(" ".join([*words[:left], GAP, *words[-left:]])))
    assert library.counts.sum() - apart.counts.sum() == len(words)
    other = " ".join([*words[:3], GAP, *prose(2)[0].split()[:left]])
    assert library.apart_from(library.ids(other)).counts.sum() == library.counts.sum()
