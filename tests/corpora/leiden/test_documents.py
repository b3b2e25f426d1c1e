import pytest

from tests.corpora.helpers import texts
from tests.corpora.readers.helpers import cited, records_of
from tx_tui.corpora.prepare import prepare
from tx_tui.corpora.records import GAP
from tx_tui.corpora.spec import DataSpec

STONE = "D(is)·M(anibus) / [Iu]liae Se/cun<d>aẹ{e} [[Getae]] [3] <v=B>ixit an[2]"
EPIDOC = """<TEI><text><body><div type="edition" xml:lang="la"><ab><lb n="1"/>
<expan><abbr>D</abbr><ex>is</ex></expan><g ref="#interpunct">.</g>
<expan><abbr>M</abbr><ex>anibus</ex></expan> · <lb n="2"/><supplied reason="lost">Iu</supplied>liae
Se<lb n="3" break="no"/>cun<supplied reason="omitted">d</supplied>a<unclear>e</unclear><surplus
>e</surplus> <del rend="erasure">Getae</del> <gap reason="lost"/> <choice><corr>v</corr><sic>b</sic
></choice>ixit an<gap reason="lost" quantity="2"/></ab></div></body></text></TEI>"""
PROSE = "Owners and/or tenant(s) pay [3], as shown[12] (see the [sic] note). " * 5 + '"[T]he end."'
CODE = "total = max(items) + table[key]\nprint(total)\nlast_one = rows[index]\n"


def saved(folder, name, text):
    (folder / name).write_text(text, "utf-8")
    return folder / name


def test_leiden_gives_the_words_of_the_same_inscription_in_epidoc(tmp_path):
    (typed,), (tagged,) = (
        texts(saved(tmp_path, "a.txt", STONE)),
        texts(saved(tmp_path, "a.xml", EPIDOC)),
    )
    assert typed == f"Dis Manibus Iuliae Secundae Getae {GAP} vixit an{GAP}"
    assert tagged.split() == typed.split()


@pytest.mark.parametrize("text", [PROSE, CODE])
def test_prose_is_left_alone_and_the_preview_says_so(tmp_path, text):
    records = records_of(saved(tmp_path, "a.txt", text))
    assert [each.text for each in records.all()] == text.strip().splitlines()
    assert records.notes["Brackets"].startswith("read as prose")


def test_the_setting_overrules_the_guess_and_the_cache(tmp_path):
    path = saved(tmp_path, "a.txt", "".join(f"w{n} f(ilius) mar[it]us x{n}\n" for n in range(60)))
    auto, no = (prepare(DataSpec(source=str(path), leiden=how), "texts") for how in ("auto", "no"))
    assert "maritus" in auto.tokenizer.counts and "Leiden" in auto.summary.notes["Brackets"]
    assert "maritus" not in no.tokenizer.counts and "mar[it]us" in no.summary.first_records[0]
    assert texts(saved(tmp_path, "b.txt", "Secun/dae [3]"), leiden="yes") == [f"Secundae {GAP}"]


def test_short_files_are_judged_together_and_long_ones_alone(tmp_path):
    for name, text in {"a": STONE, "b": "Secun/dae", "c": PROSE * 9}.items():
        saved(tmp_path, f"{name}.txt", text)
    assert texts(tmp_path)[1:] == ["Secundae", PROSE * 9]
    assert "Leiden in 2 documents, as prose in 1" in records_of(tmp_path).notes["Brackets"]


def test_words_join_across_lines_and_a_bad_bracket_is_named_with_its_place(tmp_path):
    path = saved(
        tmp_path, "a.txt", "ἔδο[ξεν] τῆι βου-\r\n[λῆι] καὶ\r\nτῶ[ι *] δήμωι\r\n5 ὁ δ[εῖν]α\r\n"
    )
    assert cited(path) == [
        ("a.txt:1", "ἔδοξεν τῆι βου"),
        ("a.txt:2", f"λῆι καὶ {GAP}"),
        ("a.txt:4", "ὁ δεῖνα"),
    ]
    assert texts(path)[0].startswith("ἔδοξεν τῆι βουλῆι")
    assert "([ι *] at a.txt:3)" in "".join(+records_of(path).dropped)


@pytest.mark.parametrize(
    "mark",
    [
        '<a href="n.xhtml#n7" epub:type="noteref">7</a>',
        '<a role="doc-noteref" href="#n">*</a>',
        '<sup><a href="#n7">[7]</a></sup>',
        '<span class="pagenum">[Pg 12]</span>',
    ],
)
def test_a_footnotes_number_is_no_part_of_its_word(tmp_path, mark):
    page = f"<html><p>The lamp{mark} of 3 m<sup>2</sup> was <a href='#x'>lit</a>.</p></html>"
    assert texts(saved(tmp_path, "a.html", page)) == ["The lamp of 3 m2 was lit."]


def test_a_citation_names_the_author(tmp_path):
    header = (
        "<teiHeader><titleStmt><title>Atticus</title><author>Nepos, Cornelius</author></titleStmt>"
    )
    body = '<text><body><div n="14"><p n="2">Nemo in convivio</p></div></body></text>'
    path = saved(tmp_path, "a.xml", f"<TEI>{header}</teiHeader>{body}</TEI>")
    assert cited(path) == [("Nepos, Atticus 14.2", "Nemo in convivio")]
