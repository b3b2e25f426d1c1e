"""`eval` and the five questions."""

import io
import json
import os
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tui.cli.small_runs import ANIMALS
from tx_tui.engine import load
from tx_tui.tui.cli import lines


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("copier", {"loss", "exact", "beam"}),
        ("numbers", {"loss", "bleu", "chrf", "exact", "beam", "signature"}),
        ("fable", {"loss", "top1", "top5"}),
    ],
)
def test_eval_has_each_tasks_keys(tx, trained, name, keys):
    scores = tx("eval", trained(name), "--json", "--beam", 1).json()
    assert set(scores) == keys | {"split", "step", "examples", "unspelt"}
    assert scores["split"] == "val" and scores["loss"] > 0


def test_eval_scores_what_translate_writes(tx, trained):
    pairs = tx("data", "show", "copy", "--task", "copy").out.splitlines()
    scores = tx("eval", trained("copier"), "--split", "test", "--json").json()
    sources = [pair.split("\t")[0] for pair in pairs[-scores["examples"] :]]
    written = tx("translate", "copier", stdin="\n".join(sources).encode()).out.splitlines()
    right = sum(source == copy for source, copy in zip(sources, written, strict=True))
    assert 0 < scores["exact"] == pytest.approx(right / len(sources), abs=0.003)
    assert scores["beam"] == 5


def test_eval_for_people(tx, trained):
    scores = tx("eval", trained("fable"), "--step", 0, "--json").json()
    rows = dict(map(str.split, tx("eval", "fable", "--step", 0).out.splitlines()))
    assert (rows["top-5"], rows["step"]) == (f"{scores['top5']:.1%}", "0")
    assert scores["loss"] > tx("eval", "fable", "--json").json()["loss"]


@pytest.mark.parametrize(
    ("stdin", "options"),
    [
        (b"3 5 7\n\n1 2\n", []),
        (b"\xef\xbb\xbf3 5 7\r\n  \r\n1 2", []),
        (b"3 5 7\r\r1 2\r", []),
        ("3\u20285\x857\n\n1\t2\n".encode(), []),
        ("3 5 7\r\n\r\n1 2\r\n".encode("utf-16"), ["--encoding", "utf-16"]),
        (b"", ["3 5 7\r\n\n1 2"]),
    ],
)
def test_translate_keeps_lines_aligned(tx, trained, stdin, options):
    model = load(trained("copier"))
    expected = f"{model.translate('3 5 7')}\n\n{model.translate('1 2')}\n"
    assert len(set(expected.split("\n"))) == 3
    assert tx("translate", "copier", *options, stdin=stdin) == (0, expected, "")


def test_nothing_in_gives_nothing_out(tx, trained):
    assert tx("translate", trained("copier")) == (0, "", "")
    assert tx("translate", "copier", "") == (0, "\n", "")


def test_a_refused_line_leaves_the_others_in_place(tx, trained):
    code, out, err = tx("translate", trained("copier"), stdin=b"1 2\n" + b"3 " * 999 + b"\n1 2\n")
    first, refused, last = out.splitlines()
    assert code == 1 and first == last != refused == ""
    assert err.startswith("tx-tui: Line 2: ") and err.count("\n") == 1


def test_fill_mask_answers_each_line(tx, trained):
    stdin = "".join(f"{animal} [MASK], in silva.\n" for animal in ANIMALS) + "\nno mask\nMASK MASK"
    code, out, err = tx("fill-mask", trained("fable"), "--json", "--top", 3, stdin=stdin.encode())
    *cries, blank, refused, two = (json.loads(line)["masks"] for line in out.splitlines())
    model = load("fable")
    for animal, masks in zip(ANIMALS, cries, strict=True):
        (guesses,) = model.fill_mask(f"{animal} [MASK], in silva.", top=3)
        assert masks == [[{"token": guess.token, "p": guess.p} for guess in guesses]]
    assert blank == refused == [] and list(map(len, two)) == [3, 3]
    assert set(two[0][0]) == {"token", "p"} and two[0][0]["p"] >= two[0][1]["p"]
    assert code == 1 and "Line 7: " in err
    plain = tx("fill-mask", "fable", "leo [MASK], in [MASK].", "--top", 1).out
    (first,), (second,) = model.fill_mask("leo [MASK], in [MASK].", top=1)
    assert plain == f"{first.token} {first.p:.1%}\t{second.token} {second.p:.1%}\n"


def test_neighbors_and_pca(tx, trained):
    near = tx("neighbors", trained("fable"), "leo", "--top", 4, "--json").json()
    assert len(near) == 4 and near[0]["similarity"] >= near[3]["similarity"]
    plain = [line.split()[:2] for line in tx("neighbors", "fable", "LEO").out.splitlines()]
    assert plain[:4] == [[each["token"], f"{each['similarity']:.3f}"] for each in near]

    projection = tx("pca", "fable", *ANIMALS, "--json").json()
    assert set(projection) == {"points", "explained"} and len(projection["explained"]) == 2
    assert [point["token"] for point in projection["points"]] == list(ANIMALS)
    last = projection["points"][-1]
    shown = tx("pca", "fable", *ANIMALS).out.splitlines()[-1].split()
    assert shown == ["bos", f"{last['x']:.3f}", f"{last['y']:.3f}"]


def test_an_unknown_word_gets_suggestions(tx, trained):
    code, out, err = tx("neighbors", trained("old-fable"), "lupuz", "--json")
    assert (code, out) == (0, "[]\n") and "'lupuz'. Did you mean lupus?" in err
    assert tx("fill-mask", "old-fable", stdin=b"lupuz MASK\nMASK lupuz").err.count("lupuz") == 1


def test_attention(tx, trained):
    maps = tx("attention", trained("copier"), "3 5 7", "--json").json()["maps"]
    assert sorted(each["kind"] for each in maps) == sorted(["encoder", "decoder", "cross"] * 2)
    for each in maps:
        assert set(each) == {"kind", "layer", "head", "rows", "columns", "weights"}
        assert [sum(row) for row in each["weights"]] == pytest.approx(
            [1] * len(each["rows"]), abs=0.01
        )
    title, columns, row, *_ = map(str.split, tx("attention", "copier", "3 5 7").out.splitlines())
    assert title[1:] == ["layer", "1", "head", "1"] and maps[0]["layer"] == maps[0]["head"] == 0
    assert columns == maps[0]["columns"] and row[1] == f"{maps[0]['weights'][0][0]:.2f}"


@pytest.mark.parametrize(
    ("command", "stdin", "named"),
    [
        ("translate fable", b"a\nb\n", "fill-mask"),
        ("fill-mask copier", b"a\nb\n", "translate"),
        ("translate copier --beam 0", b"1\n2\n", "beam"),
        ("eval fable --split test", b"", "no test split: use val\n"),
        ("eval copier --beam 1000", b"", "beam"),
        ("fill-mask fable --top 0", b"MASK\nMASK\n", "from 1"),
        ("fill-mask fable leo", b"", "[MASK]"),
        ("neighbors fable leo --step 77777", b"", "Choose from 0, "),
        ("translate copier", b"1\n\xe4\n", "stdin, line 2 is not utf-8"),
        ("translate copier", "1\n2\n".encode("utf-16-le"), "--encoding"),
        ("translate copier --encoding rot13", b"1\n", "not an encoding"),
        ("translate hf:any/model --step 3", b"", "no steps"),
        ("eval hf:any/model", b"", "no run"),
        ("export copier ..", b"", "not an empty folder"),
    ],
)
def test_refusals(tx, trained, command, stdin, named):
    trained("fable" if "fable" in command else "copier")
    assert named in tx(*command.split(), stdin=stdin).refusal()


def test_a_line_is_answered_before_the_next_is_written(monkeypatch):
    reader, writer = os.pipe()
    with os.fdopen(reader) as stdin, os.fdopen(writer, "wb", buffering=0) as typist:
        monkeypatch.setattr(sys, "stdin", stdin)
        batches = lines.batches(None, None)
        for line in "one", "two":
            typist.write(f"{line}\n".encode())
            assert next(batches) == [line]


@given(st.text("aä語\n \u2028"), st.sampled_from(["\n", "\r\n", "\r"]), st.integers(1, 5))
def test_lines_do_not_depend_on_how_the_bytes_arrive(text, line_end, size):
    text = text.replace("\n", line_end)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "_CHUNK_BYTES", size)
        patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode("utf-8-sig"))))
        found = [line for batch in lines.batches(None, None) for line in batch]
    assert found == [line.decode() for line in text.encode().splitlines()]
