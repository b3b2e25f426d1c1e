import csv
import io
import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.corpora.helpers import refusal, sentences
from tx_tui.corpora.labelled import KIND, Labelled, word_spans
from tx_tui.corpora.prepare import prepare
from tx_tui.corpora.readers.text.conllu_output import column_for, column_in, retagged, sentence_rows
from tx_tui.corpora.record_types.labelled import LabelledTexts
from tx_tui.corpora.records import Records
from tx_tui.corpora.sources.reading import read
from tx_tui.corpora.sources.to_label import texts_to_label
from tx_tui.corpora.spec import DataSpec, no_progress

LINES = list(sentences(60))
CONLLU = """\
# newdoc id = a
# sent_id = a-1
1-2\tvirumque\t_\t_\t_\t_\t_\t_\t_\t_
1\tvirum\tvir\tNOUN\tn\tCase=Acc|Number=Sing\t3\tobj\t_\t_
2\tque\tque\tCCONJ\tc\t_\t1\tcc\t_\t_
2.1\test\tsum\tAUX\tv\t_\t_\t_\t_\t_
3\tcano\tcano\t_\tv\tNumber=Sing\t0\troot\t_\t_
"""
NAMES = [
    (["Ada", "Lovelace", "left", "#", '"'], ["B-PER", "I-PER", "O", "O", "O"]),
    (["To", "Rome"], ["O", "B-LOC"]),
]


def records(path, **settings):
    return read(DataSpec(source=str(path), **settings), KIND)


def tagged(path, **settings):
    return [(each.words, list(each.labels)) for each in records(path, **settings).all()]


@pytest.mark.parametrize(
    ("columns", "labels"),
    [
        ("", ["NOUN", "CCONJ", ""]),
        ("FORM,XPOS", ["n", "c", "v"]),
        ("2,8", ["obj", "cc", "root"]),
        ("feats", ["Case=Acc|Number=Sing", "_", "Number=Sing"]),
        ("form,case", ["Acc", "_", "_"]),
    ],
)
def test_any_column_or_feature_of_a_treebank_is_the_tag(write, columns, labels):
    path = write("a.conllu", CONLLU)
    assert tagged(path, columns=columns) == [(["virum", "que", "cano"], labels)]
    assert "no column 'mood'" in refusal(records, path, columns="form,mood")


@pytest.mark.parametrize(
    ("name", "row", "head"),
    [
        ("a.iob", "{}\t{}", ""),
        ("a.txt", "{} {}", "-DOCSTART- O\n\n"),
        ("a.conll", "{} NN I-NP {}", ""),
        ("a.tsv", "{}\t{}\r", "\ufeffToken\tTag\r\n"),
        ("a.csv", '"{}";{}', "word;tag\n"),
        ("a.tsv", '"{}"\t"{}"', ""),
        ("a.bio", "{1}\t{0}\tchecked", ""),
    ],
)
def test_iob_is_read_however_it_was_saved(write, name, row, head):
    quoted = (lambda word: word.replace('"', '""')) if '"' in row else str
    blocks = ("\n".join(map(row.format, map(quoted, words), tags)) for words, tags in NAMES)
    assert tagged(write(name, head + "\n\n".join(blocks))) == NAMES


def test_doccanos_spans_and_lists_of_tags_become_iob(write):
    text = "Ada Lovelace left Romeward."
    spans = [[0, 12, "PER"], [4, 12, "NAME"], [18, 22, "LOC"]]
    entities = [{"start_offset": a, "end_offset": b, "label": c} for a, b, c in spans]
    expected = [
        (
            ["Ada", "Lovelace", "left", "Rome", "ward", "."],
            ["B-PER", "I-PER", "O", "B-LOC", "O", "O"],
        ),
        (["None"], ["O"]),
    ]
    for key, cell in ("label", spans), ("entities", entities):
        rows = [{"id": 1, "text": text, key: cell}, {"id": 2, "text": "None", key: []}]
        path = write(f"{key}.jsonl", "\n".join(map(json.dumps, rows)))
        assert tagged(path) == expected
        assert records(path).dropped == {"spans that overlap a longer one": 1}
    lists = [{"tokens": words, "ner_tags": tags} for words, tags in NAMES]
    assert tagged(write("lists.json", json.dumps(lists))) == NAMES
    beyond = write("bad.jsonl", json.dumps({"text": "Ada", "label": [[0, 9, "PER"]]}))
    assert "bad.jsonl:1 has a span" in refusal(records, beyond)
    several = write("two.jsonl", json.dumps({"text": "Ada", "label": ["a", "b"]}))
    assert "has 2 labels" in refusal(records, several)


def as_csv(rows, delimiter=","):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("renamed", [str, {"O": "x", "B-PER": "n", "I-PER": "g", "B-LOC": "l"}.get])
def test_tagged_words_in_a_table_are_not_taken_for_texts(write, renamed):
    expected = [*NAMES, (["in", "Rome", "it's"], ["O", "B-LOC", "O"])]
    expected = [(words, list(map(renamed, tags))) for words, tags in expected]
    pairs = [list(zip(*each, strict=True)) for each in expected]
    numbered = [(n, at, *pair) for n, each in enumerate(pairs) for at, pair in enumerate(each)]
    tables = {
        "gaps.csv": [("Word", "POS"), *(row for each in pairs for row in [*each, ("", "")])],
        "ids.tsv": [("sentence_id", "n", "words", "labels"), *numbered],
        "first.csv": [("Sentence #", "Word", "Tag")]
        + [("" if at else f"Sentence: {n}", word, tag) for n, at, word, tag in numbered],
        "python.csv": [("text", "tokens", "tags"), *((" ".join(it[0]), *it) for it in expected)],
        "numpy.csv": [("tokens", "tags"), *(map(np.array, each) for each in expected)],
        "spaces.csv": [("text", "labels"), *(map(" ".join, each) for each in expected)],
    }
    for name, rows in tables.items():
        path = write(name, as_csv(rows, "\t" if name.endswith("tsv") else ","))
        assert tagged(path) == expected, name
        found = texts_to_label(DataSpec(source=str(path)), False, no_progress)
        assert [each.words for each in found] == [words for words, _ in expected], name


def test_single_words_and_regular_verse_are_not_taken_for_tagged_words(write):
    names = write("a.csv", "word,label\nAda,en\nBob,en\nCy,en\n\nUwe,de\nUdo,de\nUte,de\n")
    assert [each.spans for each in records(names).all()] == [()] * 6
    verse = "a b c\nd e f\ng h i\n\nj k l\nm n o\nso do I"
    for text, count in (verse, 6), ("To O\nAda B-PER\nleft O\n\nGo O\n", 2):
        spec = DataSpec(source=str(write("a.txt", text)))
        assert len(texts_to_label(spec, False, no_progress)) == count


@pytest.mark.parametrize(
    ("name", "merged"), [("Title", False), ("Document ID", False), ("work", True)]
)
def test_a_works_passages_stay_on_one_side_however_the_table_names_it(write, name, merged):
    rows = [
        ("" if merged and at % 5 else f"w{at // 5}", line, "ab"[at // 30])
        for at, line in enumerate(LINES)
    ]
    found = records(write("a.csv", as_csv([(name, "Text", "Author"), *rows])))
    splits = LabelledTexts().split(found).splits.values()
    assert sum(len({LINES.index(each.text) // 5 for each in split}) for split in splits) == 12
    few = DataSpec(source=str(write("b.csv", as_csv([(name, "Text", "Author"), *rows[15:]]))))
    assert "only 9 documents" in refusal(prepare, few, KIND)


def test_a_tag_that_spoils_iob_is_named(write):
    text = "To\tO\nRome\tB-LOC\n\nGo\tO\n"
    assert "Stray" not in records(write("a.iob", text)).notes
    assert "like '0', so" in records(write("a.iob", text + "on\t0\n")).notes["Stray"]


def test_a_class_that_validation_lacks_is_named(write):
    rows = [(at // 5, line, "ab"[at // 30] if at > 4 else "c") for at, line in enumerate(LINES)]
    path = write("a.csv", as_csv([("work", "text", "label"), *rows]))
    assert prepare(DataSpec(source=str(path)), KIND).summary.notes["Unscored"].endswith("of 'c'")


def test_numbers_get_the_names_that_their_dataset_gives_them(tmp_path, write):
    import datasets

    names = datasets.ClassLabel(names=["O", "B-LOC"])
    cells = {
        "tokens": [["To", "Rome"]] * 2,
        "tags": [[0, 1]] * 2,
        "text": ["a", "b"],
        "label": [1, -1],
    }
    data = datasets.Dataset.from_dict(cells).cast_column("label", names)
    data = data.cast_column("tags", datasets.Sequence(names))
    data.to_parquet(tmp_path / "a.parquet")
    data.save_to_disk(tmp_path / "saved")
    write("carded/train.jsonl", json.dumps({"text": "a", "label": 1}))
    features = (
        "  - name: text\n    dtype: string\n  - name: label\n    dtype:\n      class_label:\n"
    )
    card = f"---\ndataset_info:\n  features:\n{features}        names: [O, B-LOC]\n---\n"
    carded = write("carded/README.md", card).parent
    for source in tmp_path / "a.parquet", f"hub:{tmp_path / 'saved'}", f"hub:{carded}":
        assert [it.labels for it in records(source, columns="text,label").all()] == [("B-LOC",)]
    assert tagged(tmp_path / "a.parquet") == [NAMES[1]] * 2


@pytest.mark.parametrize(
    ("tags", "changes"),
    [
        (["X", "X", "VERB"], {"\tNOUN\t": "\tX\t", "CCONJ": "X", "cano\t_": "cano\tVERB"}),
        (["v", "c", "v"], {"\tn\t": "\tv\t"}),
        (["_", "_", "Acc"], {"Case=Acc|": "", "v\tNumber": "v\tCase=Acc|Number"}),
        (
            ["O", "O", "B-X"],
            {
                "obj\t_\t_": "obj\t_\tNE=O",
                "cc\t_\t_": "cc\t_\tNE=O",
                "root\t_\t_": "root\t_\tNE=B-X",
            },
        ),
        (
            ["k", "k", "m"],
            {
                "obj\t_\t_": "obj\t_\tTag=k",
                "cc\t_\t_": "cc\t_\tTag=k",
                "root\t_\t_": "root\t_\tTag=m",
            },
        ),
    ],
)
def test_a_treebank_that_is_tagged_anew_keeps_all_else(write, tags, changes):
    spec = DataSpec(source=str(write("a.conllu", f"{CONLLU}\n" * 2)))
    expected = CONLLU + "\n"
    for old, new in changes.items():
        expected = expected.replace(old, new)
    first, second = texts_to_label(spec, False, no_progress)
    rows = retagged(second.lines, tags, column_in(first.lines, set(tags)))
    assert "".join("\t".join(row) + "\n" for row in rows) == expected


def test_doubtful_labels_are_named_and_kept_apart(write):
    labels = ["good", "bad"] * 27 + ["Good", "Good", "so so", "so  so", "", "odd"]
    rows = [f"{label},{line}" for label, line in zip(labels, LINES, strict=True)]
    path = write("a.csv", "\n".join(["Label,Review", *(row.replace(", ", " ") for row in rows)]))
    summary = prepare(DataSpec(source=str(path)), KIND).summary
    assert summary.labels == ["Good", "bad", "good", "odd", "so  so", "so so"]
    assert summary.notes["Labels"].startswith("good 27, bad 27, Good 2")
    assert "'good' and 'Good'" in summary.notes["Alike"] and "'so so'" in summary.notes["Alike"]
    assert "'odd'" in summary.notes["Alone"] and "a.csv:60" in summary.notes["Unlabelled"]
    assert summary.dropped == {"rows without a label": 1}


def test_folders_are_classes_and_a_long_file_stays_on_one_side(write):
    for number in range(12):
        text = "\n".join(sentences(150, seed=number))
        root = write(f"works/{'ab'[number % 2]}/{number}.txt", text).parents[1]
    write("works/notes.txt", "About these works")
    found = LabelledTexts().split(records(root))
    sides = {name: {each.document for each in split} for name, split in found.splits.items()}
    assert sum(map(len, sides.values())) == 12 < len(list(found.all())) / 3
    assert all({name[0] for name in side} == {"a", "b"} for side in sides.values())
    assert all(each.labels == (each.document[0],) for each in found.all())
    assert found.dropped["files outside the folders of the classes"] == 1


def test_folders_and_tables_may_bring_splits_and_documents(write):
    for path in "train/a/1", "train/b/test", "test/a/3":
        root = write(f"set/{path}.txt", path).parents[2]
    found = {name: [it.labels[0] for it in each] for name, each in records(root).splits.items()}
    assert found == {"train": ["a", "b"], "test": ["a"]}
    table = write("a.csv", "work,line,poet\nAeneid,Arma virumque,Vergil\n")
    assert [each.document for each in records(table, columns="line,poet").all()] == ["Aeneid"]


def test_a_splits_folder_or_a_works_is_never_taken_for_a_class(write):
    for path in "train/a/1", "train/b/2", "test/a/x/3", "test/a/y/4", "dev/5", "dev/6":
        root = write(f"set/news-{path}.txt", path).parents[path.count("/")]
    found = records(root)
    labels = {name: [it.labels[0] for it in each] for name, each in found.splits.items()}
    assert labels == {"train": ["a", "b"], "val": [], "test": ["a", "a"]}
    assert found.dropped == {"files outside the folders of the classes": 2}
    write("set/spare/7.txt", "More")
    assert "spare lies beside" in refusal(records, root)


def test_labels_that_cannot_be_meant_are_refused(write):
    for labels, cause in (["a"] * 60, "the one label"), (range(60), "a label of their own"):
        rows = [json.dumps({"text": a, "label": b}) for a, b in zip(LINES, labels, strict=True)]
        spec = DataSpec(source=str(write("a.jsonl", "\n".join(rows))))
        assert cause in refusal(prepare, spec, KIND)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 30)), min_size=12, max_size=60))
def test_documents_stay_whole_and_every_class_is_trained_and_validated(documents):
    documents += [("a", 1), ("b", 1)]
    passages = [
        Labelled(f"{number}-{at}", (label,), document=str(number))
        for number, (label, size) in enumerate(documents)
        for at in range(size)
    ]
    splits = LabelledTexts().split(Records(splits={"train": passages})).splits
    assert sum(map(len, splits.values())) == len(passages)
    assert sum(len({each.document for each in split}) for split in splits.values()) == len(
        documents
    )
    for label, count in Counter(label for label, _ in documents).items():
        assert any(each.labels == (label,) for each in splits["train"])
        assert any(each.labels == (label,) for each in splits["val"]) == (count > 1)


@pytest.mark.parametrize(
    ("tags", "columns"), [(["PROPN", "PUNCT", "VERB"], ""), (["B-PER", "O", "O"], "form,NE")]
)
def test_the_conllu_that_is_written_can_be_trained_on(write, tags, columns):
    import conllu

    text, words = "Ada, come", ["Ada", ",", "come"]
    assert [text[slice(*span)] for span in word_spans(text)] == words
    rows = sentence_rows("a b", text, list(zip(words, tags, strict=True)), column_for(tags))
    written = "".join("\t".join(row) + "\n" for row in rows)
    assert conllu.parse(written)[0][0]["misc"]["SpaceAfter"] == "No"
    assert tagged(write("a.conllu", written), columns=columns) == [(words, tags)]


def test_the_treebank_has_its_published_sizes(mirror):
    splits = records("ud-latin-perseus").splits
    sizes = {name: (len(it), sum(len(each.labels) for each in it)) for name, it in splits.items()}
    assert sizes == {"train": (1334, 18_259), "test": (939, 10_964)}
