import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.corpora.leiden.test_documents import EPIDOC, STONE, saved
from tests.corpora.readers.helpers import records_of
from tx_tui.corpora.leiden.grammar import read_placed
from tx_tui.corpora.records import show_gaps
from tx_tui.corpora.supplements import (
    bracketed,
    by_character,
    cut,
    is_attested,
    unbracketed,
    with_breaks,
)


def quoted(text, signs):
    return show_gaps("".join(bracketed(text, by_character(text, signs))))


def edited(path, **settings):
    shown = (quoted(each.text, each.signs) for each in records_of(path, **settings).all())
    return " ".join(" ".join(shown).split())


def attested(path):
    (text,) = records_of(path).all()
    words = re.findall(r"\w+", text.text)
    signed = zip(words, cut(text.signs, words), strict=True)
    return " ".join(word for word, signs in signed if is_attested(signs))


def inscription(folder, body):
    page = f'<TEI><text><body><div type="edition"><ab>{body}</ab></div></body></text></TEI>'
    return saved(folder, "a.xml", page)


def test_leiden_and_epidoc_name_the_same_letters_as_the_editors(tmp_path):
    expected = "D(is) M(anibus) [Iu]liae Secun<d>ae Getae [---] <v>ixit an[---]"
    assert edited(saved(tmp_path, "a.txt", STONE)) == expected
    assert edited(saved(tmp_path, "a.xml", EPIDOC)) == expected


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("[D(is) M(anibus)] s(acrum)", "[Dis] [Manibus] s(acrum)"),
        ("Iu]lia Se[cun", "[Iu]lia Se[cun]"),
        ("[[Geta]] ⟦et⟧ <<Nero>> ⟪Otho⟫ ⟦[ab]⟧", "Geta et Nero Otho [ab]"),
        ("[ab --- cd] {e}f ⌜g⌝", "[ab] [---] [cd] f <g>"),
        ("τῆι β[ου-\r\nλῆ]ι καὶ δ᾽ [ἄ]ρ̣α", "τῆι β[ουλῆ]ι καὶ δ᾽ [ἄ]ρα"),
        ("a[b]\nc[*]\n[d]e", "a[b] [---] [d]e"),
    ],
)
def test_the_editors_letters_in_leiden(tmp_path, typed, expected):
    assert edited(saved(tmp_path, "a.txt", typed), leiden="yes") == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("saxu<add>m</add> <note>a <add>b</add></note>et <add>in</add> quo", "saxu<m> et <in> quo"),
        ('a <add place="above">b</add> <subst><del>c</del><add>d</add></subst>', "a b d"),
        ("<choice><sic>milli</sic><corr>mihi</corr></choice> <supplied>et</supplied>", "mihi <et>"),
        ('pa-<lb/>t<supplied reason="damage">er</supplied></p><p>e<add>t</add>', "pat[er] e<t>"),
        ('<foreign lang="greek">*lo/g<add>os</add> o(</foreign> <add>et</add>', "Λόγ<ος> ὁ <et>"),
        ("cafe\u0301 <add>e\u0301</add> x", "café <é> x"),
    ],
)
def test_the_editors_letters_in_a_literary_edition(tmp_path, body, expected):
    page = f"<TEI><text><body><p>{body}</p></body></text></TEI>"
    assert edited(saved(tmp_path, "a.xml", page)) == expected


def test_an_ancient_hands_addition_is_written_and_typed_brackets_count_in_epidoc(tmp_path):
    body = 'a <add>b</add> <supplied reason="lost">c</supplied> d[e] f'
    assert edited(inscription(tmp_path, body)) == "a b [c] d[e] f"


def test_epidocs_fragments_and_regularized_words_are_not_attested(tmp_path):
    path = inscription(
        tmp_path,
        '<w part="I">Theod</w> <gap/> <w part="N">homo</w> <orig>ne</orig> <choice><orig>optume'
        '</orig><reg>optime</reg></choice> c<ex>urav</ex><gap/> <supplied reason="lost">14'
        "</supplied> f<ex>ecit</ex> <gap/>us <gap/> et",
    )
    assert attested(path) == "homo fecit et"
    assert "<optime> c(urav)[---] [14] f(ecit)" in edited(path)


def test_brackets_that_were_read_as_prose_attest_nothing_either(tmp_path):
    text = "Aurelia co[niugi] cara [bene merenti] sc<r>ibit ⟨et⟩ fecit[12], if x < y or y > z"
    path = saved(tmp_path, "a.txt", text + " et" * 200)
    assert attested(path) == "Aurelia cara fecit 12 if x y or y z" + " et" * 200
    assert edited(path).startswith(text)


@pytest.mark.parametrize(
    ("text", "whole"),
    [("a [b [c] d] e", "ae"), (f"a [{'bc ' * 200}] e", "ae"), ("子曰學而[注]時習", "子曰學而時習")],
)
def test_unread_brackets_may_nest_be_long_or_stand_in_a_script_without_spaces(text, whole):
    signed = zip(text, by_character(text, with_breaks(text, "")), strict=True)
    assert "".join(each for each, sign in signed if each.isalpha() and sign == " ") == whole


def test_a_quotation_loses_its_brackets_but_not_its_gaps():
    assert unbracketed("co[niugi] f(ecit) [14] <et> an[---]") == "coniugi fecit 14 et an[---]"


@pytest.mark.parametrize(
    ("first", "last", "is_whole"),
    [("Iul[ius", "annos] XX", False), ("Iul[", "]os XX", True), ("Iul[ius]", "annos] XX", True)],
)
def test_a_line_inside_a_supplement_attests_nothing(tmp_path, first, last, is_whole):
    path = saved(tmp_path, "a.txt", f"{first}\nSecundus v(ixit)\n{last}\nvale")
    _, middle, _, after = records_of(path, leiden="yes").all()
    assert quoted(middle.text, middle.signs) == "Secundus v(ixit)"
    assert (is_attested(middle.signs), after.signs) == (is_whole, "")


PARTS = st.tuples(
    st.sampled_from(["{}", "[{}]", "<{}>", "({})", "⟦{}⟧"]),
    st.text("aéλόq", min_size=1, max_size=3),
    st.sampled_from(["", " ", ", ", "/", "{xy}", " [---] "]),
)


@given(st.lists(PARTS, max_size=8))
def test_each_letter_keeps_its_bracket_and_what_is_quoted_reads_the_same(parts):
    typed = "".join(frame.format(letters) + after for frame, letters, after in parts)
    text, _, signs = read_placed(typed)
    expected = "".join(re.sub("[{⟦]", " ", frame[0]) * len(own) for frame, own, _ in parts)
    assert signs == expected.rstrip()
    again = read_placed(quoted(text, signs))
    assert (again.text, again.signs) == (text, signs)
