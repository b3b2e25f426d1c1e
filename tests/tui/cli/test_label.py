import csv
import json
import re

import conllu
import pytest

from tests.engine import small
from tests.engine.tasks.test_label import TEXT, trained


@pytest.fixture
def tagger(tmp_path):
    return small.once("tagger", lambda: trained(tmp_path, True)).name


def test_a_tagger_answers_each_line_in_each_format(tx, tagger, tmp_path):
    lines = f"{TEXT}\n\n=Rome, two\n".encode()
    answers = list(map(json.loads, tx("label", tagger, "--json", stdin=lines).out.splitlines()))
    assert answers[1] == {"words": []} and set(answers[0]) == {"words"}
    assert answers[0]["words"][5] == {"word": "Rome", "label": "B-LOC", "p": pytest.approx(1, 0.2)}
    words = [(each["word"], each["label"]) for answer in answers for each in answer["words"]]
    assert tx("label", tagger, TEXT).out.split() == ["/".join(each) for each in words[:7]]

    rows = list(csv.DictReader(tx("label", tagger, "--csv", stdin=lines).out.splitlines()))
    assert [row["label"] for row in rows] == [label for _, label in words]
    assert (rows[7]["where"], rows[7]["word"]) == ("3", "'=")

    written = tx("label", tagger, "--conllu", stdin=lines).out
    assert [
        (it["form"], it["misc"]["NE"]) for each in conllu.parse(written) for it in each
    ] == words
    (tmp_path / "own.conllu").write_text(written.replace("\tkings\t", "\tkings's.\t"))
    parsed = written.replace("\ttwo\t_", "\ttwo\tduo").replace("# text", "# by = Ann\n# text")
    (tmp_path / "parsed.conllu").write_text(parsed)
    kept = tx("label", tagger, "--data", "parsed.conllu", "--conllu").out
    assert re.sub(r"NE=[\w-]+", "", kept) == re.sub(r"NE=[\w-]+", "", parsed)
    again = tx("label", tagger, "--data", "own.conllu", "--json").out.splitlines()
    assert [each["word"] for each in json.loads(again[0])["words"]][:2] == ["two", "kings's."]
    assert {"accuracy", "f1"} <= json.loads(tx("eval", tagger, "--json").out).keys()
    assert "one of them" in tx("label", tagger, TEXT, "--csv", "--json").refusal()


def test_a_classifier_labels_lines_and_whole_files(tx, tmp_path):
    run = small.once("classifier", lambda: trained(tmp_path, False)).name
    (labels,) = json.loads(tx("label", run, TEXT, "--json").out).values()
    assert sum(each["p"] for each in labels) == pytest.approx(1) and labels[0]["p"] > 0.5
    (tmp_path / "new").mkdir()
    for name in "ab":
        (tmp_path / "new" / f"{name}.txt").write_text(f"{TEXT}\n" * 20)
    for source, places in (
        ("new", ["new/a.txt", "new/b.txt"]),
        ("new/a.txt", ["a.txt:1", "a.txt:2"]),
    ):
        rows = csv.DictReader(tx("label", run, "--data", source, "--csv").out.splitlines())
        assert [row["where"] for row in rows][:2] == places
    assert "classifier" in tx("label", run, TEXT, "--conllu").refusal()
