import re
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.corpora.helpers import refusal, texts, written
from tests.corpora.readers.helpers import in_memory
from tx_tui.corpora.limits import MAX_MARKUP_DEPTH
from tx_tui.corpora.readers.markup import documents, parsing
from tx_tui.corpora.records import GAP
from tx_tui.corpora.sources.reading import read
from tx_tui.corpora.spec import DataSpec

HEADER = "<teiHeader><fileDesc><p>Funded by a grant</p></fileDesc></teiHeader>"


def p5(body):
    text = f"<text><front><p>Preface</p></front><body>{body}</body></text>"
    return f'<TEI xmlns="http://www.tei-c.org/ns/1.0">{HEADER}{text}</TEI>'


def p4(body, subset=""):
    doctype = f'<!DOCTYPE TEI.2 PUBLIC "-//TEI P4//DTD Main//EN" "tei2.dtd" [{subset}]>'
    return f"{doctype}<TEI.2>{HEADER}<text><body>{body}</body></text></TEI.2>"


def parsed(document):
    return [each.text for each in documents.read_xml(in_memory("a.xml", document))[0].texts]


@pytest.mark.parametrize("edition", ["P4", "P5"])
def test_both_editions_have_446_letters(samples, mirror, edition):
    letters = texts(samples / "atticus-p4.xml" if edition == "P4" else "atticus")
    text = "\n".join(letters)
    assert len(letters) == 446
    assert letters[0].split("\n")[1].startswith("CICERO ATTICO")
    assert "ἀνάθημα" in text and "Perseus" not in text
    assert not re.search(r"\w[\\=|]|[<&†]", text)
    assert edition == "P5" or "mátto" in text


@pytest.mark.parametrize(
    ("work", "kept", "left_out"),
    [
        ("phi009", "L. Lucullo, summo viro", "Lucio Lucullo"),
        ("phi039", "Cum e Cilicia decedens Rhodum", "codex Florentinus"),
        ("phi052", "Sunt ista, Laeli", "FANNIUS"),
    ],
)
def test_real_works_have_only_ciceros_words(mirror, work, kept, left_out):
    text = " ".join(texts(mirror / "perseus" / f"*{work}*"))
    assert kept in text and left_out not in text


@pytest.mark.parametrize(
    ("inside", "expected"),
    [
        ("tan<note>tam <hi>codd.</hi></note>tum est", "tantum est"),
        ("<reg>quo</reg>usque <hi>tan</hi><hi>dem</hi>", "quousque tandem"),
        ("in<app>\n<rdg>rem</rdg>\n<lem>ter</lem>\n</app>ea", "interea"),
        ("<app><rdg>una</rdg><rdg>altera</rdg></app>", "una"),
        ("<choice><sic>esr</sic> <corr>est</corr></choice>ne", "estne"),
        ("<choice><abbr>M.</abbr><expan>M<ex>arcus</ex></expan></choice> Cato", "M. Cato"),
        ("<expan><abbr>M.</abbr><ex>Marcus</ex></expan> Cato", "M. Cato"),
        ("<abbr>M.<expan><ex>Marcus</ex></expan></abbr> Cato", "M. Cato"),
        ("<expan><abbr>imp</abbr><ex>erator</ex></expan>", "imperator"),
        ("<cit><quote>arma</quote><bibl>Verg. 1.1</bibl></cit> ait", "arma ait"),
        ("<add>non</add> <del>ad</del> [et] tu", "non [et] tu"),
        ('con-\n<pb n="2"/> sul de<lb break="no"/>\nsignatus', "consul designatus"),
        ('unus <milestone n="2"/>duo<gap/>tres\nquattuor', f"unus duo{GAP}tres quattuor"),
        ('unus<space/>duo <del rend="erasure">Geta</del>', "unus duo Geta"),
        ("ait<quote><l>arma</l><l>virum</l></quote>ille", "ait\narma\nvirum\nille"),
        ("a <!-- doubt -->b <![CDATA[&c;]]>", "a b &c;"),
        ('<foreign xml:lang="grc">ἀνάθημα</foreign> est', "ἀνάθημα est"),
    ],
)
def test_prose(inside, expected):
    assert parsed(p5(f"<div><head>Liber I</head><p>{inside}</p><p>finis</p></div>")) == [
        expected,
        "finis",
    ]


def test_a_word_divided_between_sections_is_whole():
    assert parsed(p5("<p>opes mag-</p><p>nas habere</p>")) == ["opes magnas", "habere"]
    assert parsed(p5("<l>τὸ κάλ-</l><l>λιστον φάος</l>")) == ["τὸ κάλλιστον\nφάος"]


def test_a_letters_heading_is_kept_if_it_is_the_greeting():
    letter = '<div subtype="letter"><head>{}</head><p>Vale.</p></div>'
    letters = letter.format("Plinius Tacito suo s. ") + letter.format("Letter VII")
    assert parsed(p5(letters)) == ["Plinius Tacito suo s.\nVale.", "Vale."]


def test_a_whole_text_in_beta_code_needs_no_language_tag():
    lines = "<l>mh=nin a)/eide <name>qea\\</name></l><l>te</l>"
    document = p4(lines).replace("<fileDesc>", '<language id="greek"/><fileDesc>')
    assert parsed(document) == ["μῆνιν ἄειδε θεὰ\nτε"]


def test_verse_keeps_its_lines():
    poems = "<div><l>arma</l><l>virum</l></div><div><lg><l>odi</l><l>amo</l></lg></div>"
    assert parsed(p5(poems)) == ["arma\nvirum", "odi\namo"]


def test_drama_has_only_what_is_spoken():
    play = """<div type="argument"><p>A summary</p></div>
        <castList><castItem>Κρέων</castItem></castList><stage>Enter</stage>
        <sp><speaker>Κρέων</speaker><l>σὲ δή,</l><l>φῄς <stage>aside</stage>ἢ οὔ;</l></sp>
        <sp><speaker>Ἀντιγόνη</speaker><p>καὶ φημί</p></sp>"""
    assert parsed(p5(play)) == ["σὲ δή,\nφῄς ἢ οὔ;", "καὶ φημί"]


def test_letters_need_no_dateline_and_may_have_several_salutations():
    letters = """<div1><div2 type="letter"><p>vale</p></div2>
        <div2 type="letter"><opener><dateline>Romae</dateline><salute>ATTICO</salute></opener>
        <p>lege</p><salute>CAESARI</salute><p>scribe</p></div2></div1>"""
    assert parsed(p4(letters)) == ["vale", "Romae\nATTICO\nlege\nCAESARI\nscribe"]


@pytest.mark.parametrize(
    ("inside", "expected"),
    [
        ("m&aacute;tto &amp; &mdash;", "mátto & —"),
        ('hoc <foreign lang="greek">a)na/qhma</foreign> (sic)', "hoc ἀνάθημα (sic)"),
        ('<quote lang="greek"><l>*pla/twn lo/<hi>gos</hi></l></quote>', "Πλάτων λόγος"),
        ("<quote>o(/ti memigme/nai</quote> ait", "ὅτι μεμιγμέναι ait"),
        ('<foreign lang="greek">ὄψις to\\ de\\</foreign>', "ὄψις τὸ δὲ"),
        ("<quote>Gra/ios co/nvocet</quote>", "Gra/ios co/nvocet"),
    ],
)
def test_p4_entities_and_beta_code(inside, expected):
    assert parsed(p4(f"<p>{inside}</p>")) == [expected]


def test_no_entity_or_dtd_is_loaded(write, server):
    secret = write("secret.txt", "private")
    server.routes["/e"] = b'<!ENTITY remote "fetched">'
    laughs = "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(9))
    subset = f"""<!ENTITY file SYSTEM "{secret.as_uri()}"> <!ENTITY a0 "ha"> {laughs}
        <!ENTITY % outside SYSTEM "{server.url}/e"> %outside;"""
    include = f'<include xmlns="http://www.w3.org/2001/XInclude" href="{secret}" parse="text"/>'
    document = p4(f"<p>unus &file; &a9; &remote; {include} duo</p>", subset)
    path = write("a.xml", document.replace("tei2.dtd", f"{server.url}/e"))
    records = read(DataSpec(source=str(path)), "texts")
    assert written(records) == ["unus duo"] and records.dropped.total() == 3
    assert not server.requests


def test_other_xml_gives_each_element_with_text(write):
    document = "<book><title>Salve</title><part><s>unus <b>du</b>o</s><s>tres</s></part></book>"
    assert texts(write("a.xml", document)) == ["Salve", "unus duo", "tres"]


def test_html_gives_what_a_reader_sees(write):
    page = """<title>Tab</title><style>p {}</style><nav>Home</nav><h1>Liber</h1>
        <p>un<b>us</b>&nbsp;&aelig;<br>duo<script>x()</script><p>tres<ul><li>a<li>b</ul>"""
    assert texts(write("a.HTML", page)) == ["Liber", "unus æ\nduo", "tres", "a", "b"]


@pytest.mark.parametrize("name", ["att1.shtml", "view.php", "saved.txt"])
def test_a_page_is_known_by_its_content_and_may_lie_in_a_form(write, name):
    page = "<html><body><form><label>Search</label><p>unus</p><p>duo</form>"
    assert texts(write(name, page)) == ["unus", "duo"]


def test_a_page_that_says_latin_1_is_read_as_browsers_do(write):
    page = "<meta charset=ISO-8859-1><p>l’œuvre</p>".encode("cp1252")
    assert texts(write("a.html", page)) == ["l’œuvre"]


@pytest.mark.parametrize(
    ("name", "head"),
    [("a.xml", '<?xml version="1.0" encoding="ISO-8859-1"?>'), ("a.htm", "<meta charset=latin1>")],
)
def test_a_declared_encoding_is_used(write, name, head):
    assert texts(write(name, f"{head}<p>poëta</p>".encode("latin-1"))) == ["poëta"]


@pytest.mark.parametrize(
    ("name", "document", "cause"),
    [
        ("a.xml", p5("<p><note>only a note</note></p>"), "no running text"),
        ("a.xml", p5("<p>unus</p>\n<p>duo"), "line 2"),
        ("a.xml", "<a>" * (MAX_MARKUP_DEPTH + 2) + "x" + "</a>" * (MAX_MARKUP_DEPTH + 2), "deep"),
        ("a.xml", "<a>" * 5000 + "x" + "</a>" * 5000, "deep"),
        ("a.html", "<div>" * 5000 + "x", "deep"),
    ],
    ids=["empty", "broken", "deep", "deeper", "deep page"],
)
def test_refusals(write, name, document, cause):
    assert cause in refusal(texts, write(name, document))


def test_too_many_tags_are_refused(write, monkeypatch):
    monkeypatch.setattr(parsing, "MAX_MARKUP_TAGS", 10)
    assert "over 10 tags" in refusal(texts, write("a.xml", p5("<p>a</p>")))


@given(st.text("abcé <&>.\n", min_size=1), st.data())
def test_no_inline_tag_splits_or_joins_words(text, data):
    start = data.draw(st.integers(0, len(text)))
    end = data.draw(st.integers(start, len(text)))
    form = data.draw(st.sampled_from(["<hi>{}</hi>", "<note>x y</note>{}<pb/>", "<q>{}</q>"]))
    inside = escape(text[:start]) + form.format(escape(text[start:end])) + escape(text[end:])
    assert " ".join(parsed(p5(f"<p>{inside}</p>"))) == " ".join(text.split())
