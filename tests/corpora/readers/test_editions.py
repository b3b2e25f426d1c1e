"""TEI as libraries keep it: translations, several editions, gaps and citations."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.corpora.helpers import refusal, texts, written
from tests.corpora.readers.helpers import cited, in_memory, records_of
from tx_tui.corpora.readers.markup import documents
from tx_tui.corpora.records import GAP, citation

STONE = """<div type="edition" subtype="diplomatic"><ab>DM</ab></div>
    <div type="edition" xml:lang="la"><ab>
    <lb n="1"/>dis ma<lb n="2" break="no"/>nibus sacrum</ab></div>
    <div type="translation" xml:lang="en"><p>To the shades</p></div>
    <div type="history"><p>Found in a field</p></div>"""


def tei(body):
    header = "<teiHeader><title>Opus, in two books</title></teiHeader>"
    return (
        f'<TEI xmlns="http://www.tei-c.org/ns/1.0">{header}<text><body>{body}</body></text></TEI>'
    )


@pytest.fixture
def author(write):
    editions = {
        "phi001.perseus-lat1": "arma virumque cano",
        "phi001.perseus-lat2": "arma virumque",
        "phi001.perseus-eng1": "arms and the man",
        "phi002.perseus-lat1": "Tityre tu",
        "phi003.perseus-eng1": "what makes the corn",
    }
    for name, text in editions.items():
        # Perseus has translations that call themselves Latin editions.
        body = f'<div type="edition" xml:lang="lat"><p>{text}</p></div>'
        path = write(f"{name[:6]}/phi9999.{name}.xml", tei(body))
    return path.parent.parent


def test_of_an_inscription_only_the_edition_is_read_unless_asked(write):
    path = write("a.xml", tei(STONE))
    assert texts(path) == ["dis manibus sacrum"]
    assert texts(path, language="English") == ["To the shades"]
    assert texts(path, language="all") == ["DM", "dis manibus sacrum", "To the shades"]


def test_an_authors_folder_gives_the_fullest_edition_of_each_original(author):
    records = records_of(author)
    assert written(records) == ["arma virumque cano", "Tityre tu"]
    assert records.notes == {"Languages": "la (3 documents), en (2 documents); read: la"}
    assert sorted(records.dropped.values()) == [1, 2]
    assert all("--language" in reason for reason in records.dropped)


def test_another_language_can_be_asked_for(author):
    assert texts(author, language="en") == ["arms and the man", "what makes the corn"]
    assert len(texts(author, language="all")) == 5
    assert texts(author / "phi003") == ["what makes the corn"]
    message = refusal(texts, author, language="grc")
    assert "la (3 documents)" in message and "--language" in message


@pytest.mark.parametrize(
    ("declared", "asked"),
    [("ger", "de"), ("dut", "Dutch"), ("wel", "cy"), ("cy", "cym"), ("cop", "COP"), ("gk", "grc")],
)
def test_every_iso_code_of_a_language_names_it(write, declared, asked):
    other = f'<div type="translation" xml:lang="{declared}"><p>wanted</p></div>'
    assert texts(write("a.xml", tei(STONE + other)), language=asked) == ["wanted"]


def test_a_text_that_calls_itself_a_commentary_is_read(write):
    assert texts(write("a.xml", tei('<div type="commentary"><l>bella</l></div>'))) == ["bella"]


@pytest.mark.parametrize("mark", ['xml:lang="eng"', 'n="subject_1"'])
def test_an_editors_english_among_the_verses_is_left_out(write, mark):
    body = f'<div type="edition" xml:lang="lat"><l {mark}>The plot</l><l>poeta</l></div>'
    records = records_of(write("a.xml", tei(body)))
    assert written(records) == ["poeta"] and records.dropped.total() == 1


def test_a_broken_file_among_sound_ones_is_named(write):
    write("a.xml", tei("<p>unus"))
    records = records_of(write("b.xml", tei("<p>duo</p>")).parent)
    assert written(records) == ["duo"]
    assert records.dropped == {"files of XML that isn't well-formed (a.xml)": 1}


def test_gaps_are_kept_and_counted(write):
    body = "<p>ad <gap><desc>lost</desc></gap> ven<gap/></p><p><gap/></p><p>finis</p>"
    records = records_of(write("a.xml", tei(body)))
    assert written(records) == [f"ad {GAP} ven{GAP} {GAP}", "finis"]
    assert records.notes["Gaps"].startswith("3,")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            '<div type="edition" n="urn:cts:x"><div subtype="book" n="2">'
            '<l>a</l><l n="5">“b</l><l>c</l></div><div subtype="book" n="3"><l>d</l></div></div>',
            [("Opus 2.1", "a\n“"), ("Opus 2.5", "b"), ("Opus 2.6", "c"), ("Opus 3.1", "d")],
        ),
        (
            '<div type="book" n="1"><p><milestone unit="chapter" n="4"/>'
            '<milestone unit="section" n="1"/>a <milestone unit="section" n="2"/>b</p>'
            "<p>c</p></div>",
            [("Opus 1.4.1", "a"), ("Opus 1.4.2", "b"), ("Opus 1.4.2", "c")],
        ),
        (
            '<div subtype="section" n="9"><p><milestone unit="chapter" n="4"/>a '
            "<quote><l>b</l></quote></p></div>",
            [("Opus 9", "a\nb")],
        ),
        ("<p>a</p><p>“b”</p>", [("Opus, paragraph 1", "a"), ("Opus, paragraph 2", "“b”")]),
        (STONE, [("Opus 1", "dis ma"), ("Opus 2", "nibus sacrum")]),
    ],
    ids=["verse", "milestones", "sections", "unnumbered", "inscription"],
)
def test_citations(write, body, expected):
    assert cited(write("a.xml", tei(body))) == expected


@given(st.lists(st.tuples(st.sampled_from(["", "†", " “", "<note>x</note>"]), st.booleans())))
def test_each_word_is_cited_by_its_own_section(sections):
    body = "".join(
        f'{"</p><p>" * is_new}<milestone unit="section" n="{n}"/>{before}w{n}e\u0301 '
        for n, (before, is_new) in enumerate(sections)
    )
    found = documents.read_xml(in_memory("a.xml", tei(f"<p>{body}</p>")))[0].texts
    for n in range(len(sections)):
        (text, places, _), word = next(each for each in found if f"w{n}é" in each.text), f"w{n}é"
        assert citation(places, text.index(word)) == f"Opus {n}"


def test_prefixes_comments_and_instructions_change_no_word(tmp_path):
    body = "<x:p>ar<!-- c -->ma <![CDATA[vi]]>rum<?pi?>que<x:note>n</x:note></x:p>"
    declared, undeclared = tmp_path / "a.xml", tmp_path / "b.xml"
    declared.write_text(f'<x:TEI xmlns:x="urn:a"><x:text>{body}</x:text></x:TEI>')
    undeclared.write_text(f'<TEI><text>{body}<p xmlns="relative"/></text></TEI>')
    assert texts(declared) == texts(undeclared) == ["arma virumque"]


def test_an_attribute_may_have_its_elements_prefix(tmp_path):
    body = '<div x:type="commentary"><p>a</p></div><div x:n="4" y:n="9"><p>b</p></div>'
    spaces = 'xmlns="urn:a" xmlns:x="urn:a" xmlns:y="urn:b"'
    (path := tmp_path / "a.xml").write_text(f"<TEI {spaces}><text><body>{body}</body></text></TEI>")
    assert cited(path) == [("a.xml 4", "b")]
