import pytest

from tests.corpora.helpers import pairs, refusal, texts, written, written_splits
from tests.corpora.readers.helpers import cited, records_of
from tx_tui.corpora.records import GAP, citation
from tx_tui.corpora.sources.reading import read
from tx_tui.corpora.spec import DataSpec

HEADER = "The Project Gutenberg eBook of Tales\n\nThis eBook is for anyone.\n"
START = "*** START OF THE PROJECT GUTENBERG EBOOK TALES ***\n"
END = "*** END OF THE PROJECT GUTENBERG EBOOK TALES ***\nSection 1. Terms of use\n"
BOOK = "\nOnce upon a time\nGutenberg printed.\n\n"
SMALL_PRINT = "*END*THE SMALL PRINT! FOR PUBLIC DOMAIN ETEXTS*END*\n"


def test_lines_have_their_numbers_and_printed_gaps_are_gaps(write):
    path = write("a.txt", "unus [---] duo\n\n[et] tre[- - -]\n")
    assert cited(path) == [("a.txt:1", f"unus {GAP} duo"), ("a.txt:3", f"[et] tre{GAP}")]


def test_verbatim_keeps_the_layout(write):
    spec = DataSpec(source=str(write("a.txt", "  Unus [...]\r\n\r\n\tduo\r\n")))
    records = read(spec, "texts", verbatim=True)
    assert written_splits(records) == {"train": ["  Unus [...]\n\n\tduo\n"]}
    assert citation(records.splits["train"][0].places, 15) == "a.txt:3"


@pytest.mark.parametrize(
    "content",
    [
        HEADER + START + BOOK + END,
        HEADER + START + "\nProduced by A. Reader and\nthe proofreading team\n" + BOOK + END,
        HEADER + "***START OF THIS PROJECT GUTENBERG EBOOK LONG\nTALES***\n" + BOOK + END,
        HEADER + START + BOOK + "End of Project Gutenberg's Tales, by Anon\n\n" + END,
        HEADER + SMALL_PRINT + BOOK + "End of the Project Gutenberg Etext of Tales\n",
        HEADER + START + BOOK + END + SMALL_PRINT + "Donations\n",
        HEADER + START + "Once upon a time\n" + END + HEADER + START + "Gutenberg printed.\n" + END,
        BOOK + END,
        BOOK,
    ],
)
def test_a_gutenberg_book_is_the_book_alone(write, content):
    records = records_of(write("a.txt", content))
    assert written(records) == ["Once upon a time", "Gutenberg printed."]
    assert records.dropped.total() == len(list(filter(None, content.split("\n")))) - 2


def test_so_is_its_web_page(write):
    page = f"<html><pre>{HEADER}{START}</pre><p>Once upon a time</p><div>{END}</div><p>Terms</p>"
    assert cited(write("a.html", page)) == [("a.html:paragraph 2", "Once upon a time")]


def test_tesserae_citations_become_places(write):
    path = write("a.tess", "\ufeff<ov. met.  1.1>\tIn nova <fert>\r\n<ov. met. 1.2> corpora\ndi\n")
    assert cited(path) == [
        ("ov. met. 1.1", "In nova <fert>"),
        ("ov. met. 1.2", "corpora"),
        ("a.tess:3", "di"),
    ]


def test_a_treebank_gives_its_sentences_as_written(write):
    def token(number, form, misc="_"):
        return "\t".join([number, form, "lemma", "X", "_", "odd", "?", "dep", "_", misc]) + "\n"

    first = "# sent_id = s1\n# text = Ja, gut.\n# text_en = Yes\n" + token("1", "Ja")
    second = [("1-2", "Zum"), ("1", "Zu"), ("2", "dem"), ("2.1", "geht")]
    second += [("3", "Haus", "SpaceAfter=No"), ("4", "!")]
    path = write("de.conllu", first + "\n" + "".join(token(*each) for each in second))
    write("de.txt", "Ja, gut. Zum Haus!")
    write("stats.xml", "<size>2</size>")
    assert cited(path.parent) == [("s1", "Ja, gut."), ("de.conllu:6", "Zum Haus!")]
    assert "line 1 is not CoNLL-U" in refusal(texts, write("b.conllu", "only words"))


SUBTITLES = {
    "a.srt": "1\r\n00:00:01,000 --> 00:00:02,000\r\n{\\an8}<i>Salve</i> & vale,\r\namice\r\n\r\n"
    "2\r\n01:02:03,000 --> 01:02:04,000\r\n1984\r\n",
    "a.vtt": "WEBVTT\nKind: captions\n\nSTYLE\n::cue { color: red }\n\nfirst\n"
    "00:01.000 --> 00:02.000 align:start\n<v Marcus>Salve</v> &amp; vale,\namice\n\n"
    "NOTE check this\n\nsecond\n01:02:03.000 --> 01:02:04.000\n1984",
    "scrolling.vtt": "WEBVTT\n\n00:01.000 --> 00:02.000\nSalve<00:00:01.200><c> &amp;</c>"
    "<00:00:01.500><c> vale,</c>\namice\n\n01:02:03.000 --> 01:02:04.000\namice\n1984\n",
    "a.ass": "[Script Info]\nTitle: x\n[Events]\nComment: 0,0:00:00.00,0:00:01.00,D,,0,0,0,,no\n"
    "Dialogue: 0,0:00:01.00,0:00:02.00,D,,0,0,0,,{\\i1}Salve & vale,\\Namice\n"
    "Dialogue: 0,1:02:03.00,1:02:04.00,D,,0,0,0,,1984\n",
}


@pytest.mark.parametrize("name", SUBTITLES)
def test_subtitles_give_what_is_said(write, name):
    assert cited(write(name, SUBTITLES[name])) == [
        (f"{name}:0:00:01", "Salve & vale,\namice"),
        (f"{name}:1:02:03", "1984"),
    ]


def test_mistyped_times_are_not_speech(write):
    cues = "1\n00:00:01,000 --> 00:00:02,000\nunus\n\n2\n00:00:03,000 --> 00:0x\nduo\n"
    records = records_of(write("a.srt", cues))
    assert written(records) == ["unus\nduo"] and records.dropped.total() == 1
    assert "no timed subtitles" in refusal(texts, write("b.srt", "unus"))


def test_subtitles_are_no_parallel_files(write):
    sides = [write(f"{side}.srt", SUBTITLES["a.srt"]) for side in ("de", "en")]
    assert "no columns or aligned lines" in refusal(pairs, ",".join(map(str, sides)))
