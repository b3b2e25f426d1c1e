import csv
import datetime
import io
import json
from collections import Counter
from contextlib import suppress

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.corpora.helpers import pairs, refusal, texts, written
from tx_tui.corpora.errors import UserError
from tx_tui.corpora.readers import file_reader as readers
from tx_tui.corpora.readers.tabular import tables
from tx_tui.corpora.record_types.pairs import PairColumns
from tx_tui.corpora.sources.reading import read
from tx_tui.corpora.spec import DataSpec

PAIRS = [
    ("Grüß dich, Welt!", "Hello, world!"),
    ("NA", "null"),
    ("007", "1.50"),
    ('"Ja", sagte sie; mehr nicht.', '"Yes," she said.'),
    ("eins\u2028zwei\x85drei", "one two three"),
]
CHOICE = PairColumns(DataSpec(source="a"), "a")


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def parquet(records):
    content = io.BytesIO()
    pyarrow.parquet.write_table(pa.Table.from_pylist(records), content)
    return content.getvalue()


def workbook(**sheets):
    book, content = openpyxl.Workbook(write_only=True), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def json_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


CLEAN = [("de", "en"), *PAIRS]
FLAT = [{"id": n, "en": en, "de": de} for n, (de, en) in enumerate(PAIRS)]
NESTED = [{"id": "a", "translation": {"en": en, "de": de}} for de, en in PAIRS]
FORMS = {
    "clean.csv": table(CLEAN),
    "excel.csv": "\ufeff" + table(CLEAN, delimiter=";", lineterminator="\r\n"),
    "hint.csv": "sep=|\n" + table(CLEAN, delimiter="|"),
    "old mac.csv": table(CLEAN, lineterminator="\r"),
    "quoted.CSV": table(CLEAN, quoting=csv.QUOTE_ALL),
    "empty rows.csv": table([(), *CLEAN[:3], ("", ""), (), *CLEAN[3:], ("", "")]),
    "title.csv": "My sentences, 2024\n\n" + table(CLEAN),
    "padded title.csv": table([("My sentences", ""), ("Latein", "Bild"), *PAIRS]),
    "reordered.csv": table([("Note", " EN ", "De"), *(("x", en, de) for de, en in PAIRS)]),
    "names.csv": table([("English", "German"), *((en, de) for de, en in PAIRS)]),
    "sides.csv": table([("target_text", "source_text"), *((en, de) for de, en in PAIRS)]),
    "locales.csv": table([("en_US", "de-DE"), *((en, de) for de, en in PAIRS)]),
    "phrases.csv": table([("English translation", "German (source)"), *(p[::-1] for p in PAIRS)]),
    "numbered.csv": table([("No.", "Sentence 1", "Sentence 2"), *((1, *pair) for pair in PAIRS)]),
    "languages.csv": table([("Source language", "Target language"), *PAIRS]),
    "codes.csv": table([("source_language", "source", "target"), *(("de", *p) for p in PAIRS)]),
    "joined.csv": table([*CLEAN[:3], CLEAN[0], *CLEAN[3:]]),
    "pandas.csv": table([("", "la", "fr"), *((n, *pair) for n, pair in enumerate(PAIRS))]),
    "bare.csv": table(PAIRS),
    "bare.tsv": "".join(f"{de}\t{en}\n" for de, en in PAIRS),
    "bare.txt": "".join(f"{de}\t{en}\t\r\n" for de, en in PAIRS),
    "spreadsheet.tsv": table(CLEAN, delimiter="\t"),
    "flat.jsonl": "\ufeff" + json_lines(FLAT).replace("\n", "\r\n\r\n"),
    "nested.jsonl": json_lines(NESTED),
    "lists.jsonl": json_lines(PAIRS),
    "list.json": json.dumps(NESTED, indent=2),
    "clean.xlsx": workbook(Sheet=CLEAN),
    "titled.xlsx": workbook(
        Notes=[("by", "me")], Data=[(None, "Title"), (), *((None, *r) for r in CLEAN)]
    ),
    "two sheets.xlsx": workbook(A=CLEAN[:3], B=[CLEAN[0], *CLEAN[3:]]),
    "bare.xlsx": workbook(A=PAIRS, B=[("by", "me")]),
    "flat.parquet": parquet(FLAT),
    "nested.parquet": parquet(NESTED),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_pairs(write, name):
    assert pairs(write(name, FORMS[name])) == PAIRS


@pytest.mark.parametrize("name", ["reordered.csv", "names.csv", "nested.jsonl", "flat.parquet"])
def test_the_pair_chooses_the_direction(write, name):
    assert pairs(write(name, FORMS[name]), pair="en-de") == [(en, de) for de, en in PAIRS]


@pytest.mark.parametrize("name", ["excel.csv", "nested.jsonl", "nested.parquet"])
def test_one_column_is_running_text(write, name):
    assert texts(write(name, FORMS[name]), columns="EN") == [en for _, en in PAIRS]


def test_a_column_called_text_needs_no_choosing(write):
    assert texts(write("a.csv", "label,Text\n1,salve\n")) == ["salve"]
    assert texts(write("b.csv", 'text\nsi vales, bene\n"a, b"\n')) == ["si vales, bene", "a, b"]


def test_unclear_columns_are_listed_and_can_be_chosen(write):
    path = write("a.csv", "old,new,remark\n1,a,b\n2,c,d\n")
    for reader in texts, pairs:
        message = refusal(reader, path)
        assert "'old', 'new', 'remark'" in message and "--columns" in message
    assert pairs(path, columns="Remark, new") == [("b", "a"), ("d", "c")]
    assert "no column 'nwe'" in refusal(pairs, path, columns="old,nwe")
    assert "name two" in refusal(pairs, path, columns="old")


def test_columns_by_number(write):
    assert texts(write("a.tsv", "1\tunus\tx\n2\tduo\ty\n"), columns="2") == ["unus", "duo"]


def test_a_pair_that_the_table_lacks_is_refused(write):
    assert "'de', 'en'" in refusal(pairs, write("a.csv", table(CLEAN)), pair="fr-en")


def test_what_is_left_out_is_counted(write):
    rows = "A title\nfoo\tbar\n" + "ein Hund\ta dog\n" * 30 + "nur hier\t\neins\tzwei\tdrei\n"
    records = read(DataSpec(source=str(write("a.tsv", rows))), "pairs")
    assert written(records) == [("ein Hund", "a dog")] * 30
    assert records.dropped == {
        "lines above a table": 1,
        "row taken for a header: foo | bar": 1,
        "pairs with one side blank": 1,
        "rows with over 2 cells, the first in line 34": 1,
    }


@pytest.mark.parametrize("first", [("ja", "yes"), ("No.", "Nein."), ("Hi.", "Ja, ja.")])
def test_a_list_of_words_keeps_its_first_row(write, first):
    assert pairs(write("a.tsv", "\t".join(first) + "\nHund\tdog\n")) == [first, ("Hund", "dog")]


def test_a_tsv_cell_that_opens_a_quote_leaves_its_neighbours_alone(write):
    rows = [('"Halt', '"Stop'), ("weiter", "on"), ('Ende"', 'end"')]
    assert pairs(write("a.tsv", "\n".join(map("\t".join, rows)))) == rows


def test_json_values_stay_as_typed(write):
    lines = '{"de": 1.50, "en": true}\n{"de": "a\\ud800", "en": 1e3}\n{"de": null, "en": "b"}'
    assert pairs(write("a.jsonl", lines)) == [("1.50", "true"), ("a", "1e3")]


REFUSED = {
    "open.csv": ('de,en\na,b\n"c,d\ne,f\n', "line 3"),
    "unquoted.csv": ("de,en\n" + "Ja, gut,Yes, good\n" * 5, "quotes around"),
    "narrow.tsv": ("ein Hund\neine Katze\n", "too few columns"),
    "header.csv": ("de,en\n", "no sentence pairs"),
    "cut.jsonl": ('{"de": "a", "en": "b"}\n{"de": "c"\n{"de": "e"}', "line 2"),
    "list.jsonl": ('{"de": ["a"], "en": "b"}', "has a list"),
    "deep.json": ("[" * 200_000, "too deeply"),
    "cut.parquet": (FORMS["flat.parquet"][:-9], "not a whole"),
    "list.parquet": (parquet([{"de": ["a"], "en": "b"}]), "no plain text"),
    "book.xml": ('<?xml version="1.0"?><p>a, b</p>', "is running text"),
    "cut.tmx": ("<tmx><body><tu>", "not well-formed"),
    "cut.xlsx": ("PK", "not a whole Excel workbook"),
    "sheet.ods": ("PK", "save it as text or CSV"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_file_and_the_cause(write, name):
    content, cause = REFUSED[name]
    message = refusal(pairs, write(name, content))
    assert name in message and cause in message


def test_a_workbooks_cells_read_as_shown_and_its_other_sheets_are_named(write):
    cells = ["two\nlines", 0.1 + 0.2, 1984, True, datetime.date(2020, 1, 31)]
    content = workbook(Notes=[("by", "me")], Data=[("id", "text"), *enumerate(cells)])
    records = read(DataSpec(source=str(write("a.xlsx", content))), "texts")
    assert written(records) == ["two\nlines", "0.3", "1984", "TRUE", "2020-01-31"]
    assert [t.places[0][1] for t in records.splits["train"][:2]] == ["a.xlsx:2", "a.xlsx:3"]
    assert records.dropped == {"sheets of a.xlsx that --columns doesn't name (Notes)": 1}


def memory(*units):
    variant = '<tuv xml:lang="{}"><note>no</note><seg>{}</seg></tuv>'.format
    body = "".join(f"<tu>{''.join(map(variant, unit, unit.values()))}</tu>" for unit in units)
    return f'<!DOCTYPE tmx SYSTEM "tmx14.dtd"><tmx><header srclang="fr"/><body>{body}</body></tmx>'


@pytest.mark.parametrize(("name", "encoding"), [("a.tmx", "utf-16"), ("a.xml", "utf-8")])
def test_a_translation_memory_gives_the_pair_without_formatting(write, name, encoding):
    bold = "<bpt>&lt;b></bpt>big<ept>&lt;/b></ept> <hi>dog</hi>"
    units = {"EN-us": bold, "fr": "chien", "de-DE": "Hund"}, {"fr": "chat", "en": "cat"}
    path = write(name, memory(*units).encode(encoding))
    assert pairs(path) == [("Hund", "big dog")]
    assert pairs(path, pair="en-fr") == [("big dog", "chien"), ("cat", "chat")]
    assert texts(path) == ["chien", "chat"] and texts(path, language="de") == ["Hund"]
    assert "--pair" in refusal(pairs, path, pair="la-en")


def test_a_memory_of_two_languages_starts_from_its_source(write):
    records = read(DataSpec(source=str(write("a.tmx", memory({"en": "a", "fr": "b"})))), "pairs")
    assert written(records) == [("b", "a")] and "read: fr, en" in records.notes["Languages"]


def test_parquet_counts_as_unpacked(write, monkeypatch):
    monkeypatch.setattr(readers, "MAX_CORPUS_BYTES", 50_000)
    assert "unpacked" in refusal(texts, write("a.parquet", parquet([{"text": "a" * 100}] * 1000)))


cells = st.text("ab ,;|\"'\n\u2028ä0", min_size=1).map(str.strip).filter(bool)
rows = st.lists(st.tuples(cells, cells), min_size=1)


@given(rows, st.sampled_from(",;\t|"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_what_the_csv_module_writes_is_read_back(rows, delimiter, quoting):
    text = table([("de", "en"), *rows], delimiter=delimiter, quoting=quoting)
    assert [tuple(row) for _, row in tables.delimited_rows(text, ".csv", CHOICE, Counter())] == rows


@given(st.lists(st.tuples(st.text(), st.text())))
def test_what_the_json_module_writes_is_read_back(rows):
    text = json_lines({"translation": {"de": de, "en": en}} for de, en in rows)
    assert [tuple(row) for _, row in tables.json_rows(text, CHOICE)] == rows


@given(st.lists(st.sampled_from([*'a1,;\t\n"[]{}: ', "de", "en", '"de":', "null"])).map("".join))
def test_any_text_gives_pairs_or_a_refusal(text):
    for rows in (
        tables.delimited_rows(text, ".csv", CHOICE, Counter()),
        tables.json_rows(text, CHOICE),
    ):
        with suppress(UserError):
            assert all(list(map(type, row)) == [str, str] for _, row in rows)
