import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.corpora.helpers import refusal
from tx_tui.corpora.leiden.gaps import Edition, as_question
from tx_tui.corpora.leiden.grammar import UnreadBracket, read
from tx_tui.corpora.records import GAP


@pytest.mark.parametrize(
    ("edition", "words"),
    [
        ("D(is) M(anibus) / Secun/dae // co(n)iugi", "Dis Manibus Secundae coniugi"),
        ("[Imp(erator) Caes]ar Tra-|[ia]nus Ha- | drianus", "Imperator Caesar Traianus Hadrianus"),
        ("<v=B>ixit <B=v>ivus an<n>os me⟨n⟩ses{s}", "vixit vivus annos menses"),
        ("[[Getae]] ⟦Cae[s]⟧ [[[et]]] <<matri>>", "Getae Caes et matri"),
        (
            "dd(ominis) Augg(ustis) ann(os) |(centurio) A(- - -)",
            "dominis Augustis annos centurio A",
        ),
        ("hic·situs • est(!) (vac.) †uale† s[it?] (sic)", "hic situs est uale sit"),
        ("[M. Tullius ut valeas.]", "M. Tullius ut valeas."),
        ("] et [3] fil[6] Aug[ / ]us [3 leg]io", "_ et _ fil_ Aug_ _us _ legio"),
        ("- - - - - -] / v++it [&", "_ v_it _"),
        ("$ et sib?]i [- - -?] f(ecit)", "_ et sibi _ fecit"),
        ("1 ἔδοξ[εν τῆι βου-]\n[λῆι· ․․․7․․․] vacat τῶ̣ι", "ἔδοξεν τῆι βουλῆι· _ τῶι"),
        ("στυ̣ρ[ατ -ca.?- ] \\καὶ/ γ  ̣  ̣ον(*)", "στυρατ _ καὶ γ_ον"),
        ("[a]nn(os) [pi-] / in", "annos pi_ in"),
        ("fil.. et... ...us", "fil_ et... _us"),
        ("—ος τ[οῦ {²⁷τ]ῆς?}²⁷] <⁶⁸Ζ>⁶⁸ήνων #⁵⁶ καὶ? — —", "_ος τοῦ Ζήνων καὶ _"),
        ("śrī kṛṣ[ṇa]", "śrī kṛṣṇa"),
    ],
)
def test_an_edition_reads_as_its_words(edition, words):
    assert read(edition).replace(GAP, "_") == words


@pytest.mark.parametrize(
    ("lost", "length"),
    [
        *(
            (lost, (2, 2))
            for lost in ("[..]", "[. .]", "[2]", "[.2.]", "[-2-]", "++", "[․․]", "..")
        ),
        *(
            (lost, (0, None))
            for lost in ("[---]", "[– –]", "[3]", "[6]", "[ -ca.?- ]", "[?]", "[]")
        ),
        *((lost, (5, 9)) for lost in ("[ca. 7]", "[--- c.7 ---]", "[±7]", "[+7?+]", "[5-9]")),
        ("[…]", (3, 3)),
        ("[-3-]", (3, 3)),
    ],
)
def test_lengths(lost, length):
    (word,) = Edition.of(f"ad scri{lost}s me").words
    assert (word.letters, word.lengths) == (["scri", "s"], [length])
    assert word.written(["ba"]) == "scri[ba]s"


@pytest.mark.parametrize(
    ("edition", "written"),
    [
        ("ve[l..] ad [me ---] scr[ib.]s", "ve[lxy] ad [me xy] scr[ibxy]s"),
        ("]us sc<r>ị|[..]s MASK val[---", "[xy]us sc<r>ị|[xy]s [xy] val[xy]"),
        ("[[..]]a [--- quam] a+[.]", "[[[xy]]]a [xy quam] a[xy][xy]"),
        ("see [3] and/or (maybe) [MASK]", "see [3] and/or (maybe) [xy]"),
    ],
)
def test_every_gap_is_found_and_written_in_the_texts_own_marks(edition, written):
    assert filled(edition, lambda: "xy") == written


@pytest.mark.parametrize(
    ("edition", "named"),
    [
        ("a scri[b*]s", "[b*]"),
        ("a scri[0]s", "[0]"),
        ("a scri[7-5]s", "[7-5]"),
        ("a sc<ri[..]s", "<ri[..]s"),
        ("a {b c[.]", "{b c[.]"),
        ("a[b c[.] d", "[b c["),
        ("a[b] c] d", "c]"),
        ("a(b] c", "(b]"),
    ],
)
def test_a_bracket_that_cannot_be_read_is_named(edition, named):
    assert refusal(Edition.of, edition).startswith(f"Can't read {named}:")


@pytest.mark.parametrize(
    "prose",
    ["friend(s) and/or [MASK] (see [3])", "as shown[12], 1) a [MASK]", "[CLS] col·lecció [MASK]"],
)
def test_typed_prose_is_left_alone(prose):
    assert as_question(prose) == prose


def test_a_typed_edition_has_a_mask_for_each_broken_word():
    assert as_question("D(is) Ma|ṇibus [MASK] f[..]it") == "Dis Manibus [MASK] [MASK]"


def filled(text, letters):
    words, typed, _ = Edition.of(text)
    written = [word.written([letters() for _ in word.losses]) for word in words]
    return "".join(lead + word for lead, word in zip(typed, [*written, ""], strict=True))


KEPT = [
    "{}",
    "[{}]",
    "[{}?]",
    "({})",
    "<{}>",
    "⟨{}⟩",
    "⟦{}⟧",
    "[[{}]]",
    "<{}=Q>",
    "{}{{q}}",
    "{}(!)",
]
BREAKS = ["", "", "/", "|", "-|", "- / ", "//"]
LOSSES = ["[..]", "[- - -]", "[ca. 4]", "++", "[3]", "[․․]"]


@st.composite
def editions(draw, with_losses=False):
    """Some words, the same with marks, and the letters that its losses took."""
    parts = st.lists(st.text("aeimrtαλόγ", min_size=1, max_size=3), min_size=1, max_size=3)
    words, marked, lost = draw(st.lists(parts, min_size=1, max_size=5)), [], []
    for word in words:
        pieces = []
        for at, part in enumerate(word):
            if with_losses and at % 2 == 0 and draw(st.booleans()):
                lost.append(part)
                pieces.append(draw(st.sampled_from(LOSSES)))
            else:
                dotted = unicodedata.normalize("NFC", part + "\u0323" * draw(st.booleans()))
                pieces.append(draw(st.sampled_from(KEPT)).format(dotted))
        line_break = draw(st.sampled_from(BREAKS[:4] if with_losses else BREAKS))
        marked.append(line_break.join(pieces))
    between = draw(st.sampled_from([" ", " / ", " • ", " (vac.) "]))
    return " ".join(map("".join, words)), between.join(marked), lost


@given(editions())
def test_any_marks_leave_the_words_as_they_were(case):
    words, edition, _ = case
    assert read(edition) == words


@given(editions(with_losses=True))
def test_what_is_written_back_reads_as_the_whole_text(case):
    words, edition, lost = case
    written = filled(edition, iter(lost).__next__)
    assert read(written) == words and not Edition.of(written).words


@given(st.text("ab [](){}<>.-/|+3?=\u0323", max_size=14), st.sampled_from(["", "xy"]))
def test_any_text_is_refused_or_can_be_restored_and_read_again(text, letters):
    try:
        before = read(text)
    except UnreadBracket:
        return
    if letters or re.fullmatch(r"[ab ]*(\[-+\])?[ab ]*", text):
        assert read(filled(text, lambda: letters)).count(GAP) <= before.count(GAP)


@pytest.mark.parametrize("lacuna", ["<...>", "⟨…⟩", "<. . .>"])
def test_three_dots_in_angle_brackets_count_no_letters(lacuna):
    (word,) = Edition.of(f"primus ab {lacuna} oris").words
    assert word.lengths == [(0, None)]
