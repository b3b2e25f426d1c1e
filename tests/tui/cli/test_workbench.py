"""`restore`, `scan`, `tokenize` and `eval --data`."""

import json
import re
from pathlib import Path

import pytest

from tests.tui.cli.small_runs import ANIMALS
from tx_tui.engine import load

ANIMAL = max(ANIMALS, key=len)
SLIP = ANIMAL + ANIMAL[-1]


def test_restore_answers_each_line_and_names_one_without_a_gap(tx, trained):
    broken = f"in {ANIMAL[0]}[..]{ANIMAL[3:]} latrat, [MASK]"
    result = tx(
        "restore", trained("fable"), "--json", "--top", 2, stdin=f"{broken}\nin\n\n".encode()
    )
    first, *others = map(json.loads, result.out.splitlines())
    assert first["gaps"][0][0] == {"text": ANIMAL, "p": pytest.approx(1, abs=0.2)}
    assert len(first["gaps"][1]) == 2
    word = first["gaps"][1][0]["text"]
    assert first["edition"] == f"in {ANIMAL[0]}[{ANIMAL[1:3]}]{ANIMAL[3:]} latrat, [{word}]"
    assert others == [{"gaps": [], "edition": ""}] * 2
    assert result.code == 1 and "Line 2: The text has no gap" in result.err
    assert tx("restore", "fable", broken).out.startswith(f"{ANIMAL} ")


def test_scan_lists_flags_with_their_places(tx, trained):
    Path("work.txt").write_text(f"in {ANIMAL}\nthe {SLIP} latrat\n")
    flag, *_ = tx("scan", trained("fable"), "work.txt", "--json").json()
    assert (
        " ".join(flag) == "where word context bits suggestion odds strength times likewise verdict"
    )
    assert (flag["where"], flag["word"], flag["suggestion"]) == ("work.txt:2", SLIP, ANIMAL)
    _, row = tx("scan", "fable", "work.txt", "--top", 1).out.splitlines()
    assert row.split()[:3] == ["work.txt:2", SLIP, ANIMAL]
    _, row = tx("scan", "fable", "work.txt", "--top", 1, "--csv").out.splitlines()
    assert row.split(",")[:4] == ["work.txt:2", SLIP, ANIMAL, flag["strength"]]
    assert "just one" in tx("scan", "fable", "work.txt", "--csv", "--json").refusal()
    assert "absent.txt" in tx("scan", "fable", "absent.txt").refusal()
    assert "translates" in tx("scan", trained("copier"), "work.txt").refusal()


def test_find_gives_a_total_and_then_similar_passages(tx, trained):
    Path("library.txt").write_text("Arma virumque cano.\n" + "et " * 30 + "\nCanit virum, arma.\n")
    found = tx(
        "find", trained("fable"), "arma virumque", "--library", "library.txt", "--json"
    ).json()
    assert (list(found), found["total"]) == (["total", "unattested", "passages"], 1)
    places = [(each["where"], each["exact"]) for each in found["passages"]]
    assert places == [("library.txt:1", True), ("library.txt:3", False)]
    assert ANIMAL in tx("find", "fable", ANIMAL, "--top", 1).out.lower()
    Path("stones.txt").write_text("ar[ma] v(irum)\narma ca[no]\n")
    said = tx("find", "fable", "arma", "--library", "stones.txt")
    assert "2 exact in stones.txt, 1 of them restored" in said.err
    assert re.search(r"stones.txt:1 +\? +ar\[ma\] v\(irum\)", said.out)
    assert "absent.txt" in tx("find", "fable", "arma", "--library", "absent.txt").refusal()


@pytest.mark.parametrize(("name", "text"), [("fable", f"in {SLIP} [MASK]"), ("copier", "3 5")])
def test_tokenize_gives_the_ids_that_the_model_reads(tx, trained, name, text):
    tokens = tx("tokenize", trained(name), text, "--json").json()
    assert [each["id"] for each in tokens] == load(name)._stored.task.tokenizer.encode(text)
    assert tx("tokenize", name, text).out.replace("## ", "").strip() == text


def test_eval_scores_another_text_whole(tx, trained):
    Path("work.txt").write_text(f"in {ANIMAL} in in {SLIP}.")
    scores = tx("eval", trained("fable"), "--data", "work.txt", "--json").json()
    assert (scores["examples"], scores["split"]) == (6, "data")
    assert scores["bits_per_word"] > scores["loss"] / 0.69

    Path("stone.txt").write_text("in|in Ж in/in", "utf-8")
    read = ("eval", "fable", "--data", "stone.txt", "--leiden", "yes", "--json")
    tokens = tx("tokenize", "fable", "inin Ж inin", "--json")
    assert "can't spell" in tokens.err
    assert tx(*read).json()["unspelt"] == pytest.approx(1 / len(json.loads(tokens.out)))

    Path("pairs.tsv").write_text("1 2\t1 2\n3 4 5\t3 4 5\n")
    assert tx("eval", trained("copier"), "--data", "pairs.tsv", "--json").json()["examples"] == 2
