import gzip
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.corpora.helpers import pairs, refusal, texts, written
from tx_tui.corpora.readers import decoding, files
from tx_tui.corpora.readers import file_reader as readers
from tx_tui.corpora.sources import locations
from tx_tui.corpora.sources.reading import check_source, fingerprint, read
from tx_tui.corpora.spec import DataSpec, no_progress

LINES = ["Salvē, amīce", "a\u2028b\x85c\td", "NA"]
TEXT = "\n".join(LINES)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", TEXT),
        ("Briefe [1], für dich", "\ufeff" + TEXT.replace("\n", "\r\n\r\n") + "\r\n"),
        ("a.txt.GZ", gzip.compress(TEXT.encode(), mtime=0)),
    ],
    ids=["plain", "windows", "gzip"],
)
def test_each_line_is_a_text(write, name, content):
    assert texts(write(name, content)) == LINES


@given(st.lists(st.text("a \t\u2028\x85\x0c"), min_size=1), st.sampled_from(["\n", "\r\n", "\r"]))
def test_only_line_ends_end_a_line(lines, end):
    text = decoding.Decoder("utf-8", "a").decode(end.join(lines).encode("utf-8-sig"))
    assert decoding.split_lines(text, "a") == lines


@given(st.lists(st.text("aä€ ")), st.sampled_from(["utf-8-sig", "utf-16"]), st.integers(1, 9))
def test_a_stream_decodes_alike_however_it_is_cut(lines, encoding, size):
    content, decoder = "\r\n".join(lines).encode(encoding), decoding.Decoder(encoding, "stdin")
    parts = [decoder.decode(content[n : n + size], False) for n in range(0, len(content), size)]
    assert "".join(parts) + decoder.decode(b"") == "\n".join(lines)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r\r\n"])
def test_a_stray_carriage_return_shifts_no_line(write, end):
    source = write("a.de", end.join(["ein\rHund", "Katze", "die Maus", ""]))
    target = write("a.en", end.join(["a dog", "cat", "the\rmouse", ""]))
    records = read(DataSpec(source=f"{source},{target}"), "pairs")
    assert written(records) == [
        ("ein Hund", "a dog"),
        ("Katze", "cat"),
        ("die Maus", "the mouse"),
    ]
    assert records.dropped == {"carriage returns inside a line, read as spaces": 2}
    assert pairs(write("a.tsv", f"ein\rHund\ta dog{end}x y\tz{end}"))[0] == ("ein Hund", "a dog")


@pytest.mark.skipif(sys.platform == "darwin", reason="its file names must be UTF-8")
def test_a_name_that_is_not_utf_8_is_read_and_cited(write):
    path = write(os.fsdecode(b"f\xfcr/Br\xe4ute.txt"), "unus")
    for source in path, path.parent, path.parent / "*.txt":
        records = read(check_source(DataSpec(source=str(source)), "texts"), "texts")
        assert records.splits == {"train": [("unus", ((0, "Br\\xe4ute.txt:1"),), "")]}


def test_the_fingerprint_follows_the_language(write):
    specs = [DataSpec(source=str(write("a.txt", "unus")), language=code) for code in ("", "la")]
    assert len({fingerprint(spec, "texts", no_progress) for spec in specs}) == 2


def test_a_folder_without_the_pair_names_the_flag(write):
    folder = write("a.de", "Hund").parent
    write("a.fr", "chien")
    assert "--pair" in refusal(pairs, folder)


def test_another_encoding_must_be_named(write):
    path = write("a.txt", "unus\nduo\npoëta\n".encode("cp1252"))
    message = refusal(texts, path)
    assert f"{path}, line 3" in message and "--encoding" in message
    assert texts(path, encoding="CP1252")[-1] == "poëta"
    assert "--encoding" in refusal(texts, write("b.txt", "unus".encode("utf-16-le")))
    assert texts(write("c.txt", TEXT.encode("utf-16")), encoding="utf-16") == LINES


def test_folders_globs_and_lists(write):
    folder = write("b.txt", "duo").parent
    write("a.xml", "<p>unus</p>")
    write("sub/c.txt.gz", gzip.compress(b"tres"))
    for other in "README.md", "__cts__.xml", ".git/d.txt", "picture.png":
        write(other, "<p>not the corpus</p>")
    assert texts(folder) == ["unus", "duo", "tres"]
    assert texts(folder / "**/*.txt*") == ["duo", "tres"]
    assert texts(f"{folder}/b.txt, {folder}/a.xml") == ["duo", "unus"]


def test_a_folder_says_what_it_leaves_out(write):
    folder = write("phi001/letters.xml", "<p>unus</p>").parent.parent
    tracking = write("phi001/letters.tracking.json", '{"status": "migrated", "valid_xml": true}')
    write("more.csv", "author,text\nPlinius,duo\n")
    write("draft.docx", "PK")
    write("phi001/Notes.DOCX", "PK")
    records = read(DataSpec(source=str(folder)), "texts")
    assert written(records) == ["duo", "unus"]
    assert records.dropped == {
        "tables with no column named text": 1,
        ".docx files, which tx-tui can't read": 2,
    }
    assert "--columns" in refusal(texts, tracking)


def test_a_catalog_name_in_any_case_unless_a_folder_is_spelt_so(write, monkeypatch):
    monkeypatch.chdir(write("Cicero/a.txt", "unus").parent.parent)
    assert check_source(DataSpec(source="Multi30k"), "pairs").source == "multi30k"
    assert texts("Cicero") == ["unus"]


def test_a_checked_source_holds_in_any_directory(write, monkeypatch, tmp_path):
    monkeypatch.chdir(write("a [b], c/x.de", "Hund").parent)
    write("a [b], c/x.en", "dog")
    checked = [check_source(DataSpec(source=source), "pairs") for source in ("x.de,x.en", "x.*")]
    monkeypatch.chdir(tmp_path)
    for spec in checked:
        assert check_source(spec, "pairs") == spec and pairs(spec.source) == [("Hund", "dog")]


def test_parallel_files_stay_aligned(write):
    source = write("a.de", "eins\tx\n\nnur hier\nvier\u2028y\n\n\n")
    target = write("a.en", "one\n\n\nfour")
    records = read(DataSpec(source=f"{source},{target}"), "pairs")
    assert written(records) == [("eins\tx", "one"), ("vier\u2028y", "four")]
    assert records.dropped == {"pairs with one side blank": 1}


def test_parallel_files_of_unequal_length_are_refused(write):
    source, target = write("a.de", "a\nb\nc\n"), write("a.en", "a\nb\n")
    assert f"{source} has 3 lines but {target} has 2" in refusal(pairs, f"{source},{target}")


def test_a_folder_of_parallel_files_brings_its_splits(write):
    for split in "train", "dev", "test_2016":
        for language in "de", "en", "fr":
            folder = write(f"{split}.{language}", f"{split} {language}").parent
    assert read(DataSpec(source=str(folder), pair="fr-de"), "pairs").splits == {
        "train": [("train fr", "train de")],
        "val": [("dev fr", "dev de")],
        "test": [("test_2016 fr", "test_2016 de")],
    }
    (folder / "dev.de").unlink()
    assert "dev.fr" in refusal(pairs, folder, pair="fr-de")


def test_multi30k_in_any_direction(mirror):
    splits = read(DataSpec(source="multi30k", pair="CS-de"), "pairs").splits
    assert list(map(len, splits.values())) == [29_000, 1014, 1000]
    assert "\t" in splits["train"][7365][1] and splits["train"][0][1].startswith("Zwei junge")


@pytest.mark.parametrize(
    ("settings", "kind", "cause"),
    [
        ({"source": "ciecro"}, "texts", "choose atticus, cicero"),
        ({"source": "x" * 5000}, "texts", "no corpus or file"),
        ({"source": "~nobody-at-all/a.txt"}, "texts", "no corpus or file"),
        ({"source": " , "}, "texts", "no corpus or file"),
        ({"source": os.devnull}, "texts", "not a regular file"),
        ({"source": "cicero"}, "pairs", "needs sentence pairs"),
        ({"source": "multi30k", "pair": "de-la"}, "pairs", "two of de, en, fr, cs"),
        ({"source": "multi30k", "pair": "de-de"}, "pairs", "two of"),
        ({"source": "multi30k", "pair": "de"}, "pairs", "like de-en"),
        ({"source": "cicero", "encoding": "zip"}, "texts", "not an encoding"),
        ({"source": "hub:"}, "texts", "hub:OWNER/NAME"),
        ({"source": "hub:./missing"}, "texts", "hub:OWNER/NAME"),
        ({"source": "http://[bad"}, "texts", "malformed"),
    ],
)
def test_wrong_sources_are_refused_without_reading(settings, kind, cause):
    assert cause in refusal(check_source, DataSpec(**settings), kind)


def test_damaged_gzip_is_refused(write):
    assert "whole gzip" in refusal(texts, write("a.gz", gzip.compress(TEXT.encode())[:-5]))


def test_limits(write, monkeypatch):
    huge = write("huge/a.txt", "")
    os.truncate(huge, files.MAX_CORPUS_BYTES + 1)  # sparse
    assert "over 500 MB" in refusal(texts, huge)
    monkeypatch.setattr(readers, "MAX_CORPUS_BYTES", 1000)
    for name in "packed/a.txt.gz", "packed/b.txt.gz":
        packed = write(name, gzip.compress(b"a" * 600))
    assert "unpacked" in refusal(texts, packed.parent)
    monkeypatch.setattr(decoding, "MAX_LINE_CHARACTERS", 500)
    assert "line 1 has over 500" in refusal(texts, packed)
    monkeypatch.setattr(locations, "MAX_FILES", 1)
    assert "over 1 files" in refusal(texts, packed.parent)


def test_checking_a_source_imports_nothing_heavy():
    script = """
import sys
from tx_tui.corpora.sources import catalog
from tx_tui.corpora.sources import reading as sources
from tx_tui.corpora import spec
sources.check_source(spec.DataSpec(source=sys.executable), "texts")
print(*sys.modules)"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "tx_tui.corpora.sources.reading" in loaded
    assert not {
        "nltk",
        "bs4",
        "httpx",
        "numpy",
        "tokenizers",
        "pyarrow",
        "datasets",
        "openpyxl",
    } & set(loaded)
