"""What an editor supplied, or left broken, is found but is no evidence."""

import re

import numpy as np
import pytest

from tests.engine.library.test_library import found, prose
from tests.engine.probes.conftest import tiny
from tx_tui.corpora.errors import UserError
from tx_tui.corpora.prepare import prepare
from tx_tui.corpora.spec import DataSpec, no_progress
from tx_tui.engine.probes.library.opening import source_library, training_library
from tx_tui.engine.probes.library.search import quote, search
from tx_tui.engine.probes.library.verdicts import Verdicts
from tx_tui.engine.runs.queries import Find, Restore, Scan

STONES = [
    "co[niugi] carissimae f(ecit)",
    "[coniugi optimae] posuit",
    "coniugi[---] vale",
    "Aurelia coniugi f(ecit)",
    "coni<u>gi Secun[dinianus] [---]ulus",
]


def library(folder, lines, name="stones.txt"):
    (folder / name).write_text("\n".join(lines), "utf-8")
    return source_library(str(folder / name), str, no_progress)


def test_find_counts_them_apart_lists_them_last_and_quotes_their_brackets(tmp_path):
    stones = library(tmp_path, STONES)
    total, unattested, matches = search(stones, ["coniugi"], 5)
    assert (total, unattested) == (5, 4)
    quoted = [quote(stones.index, match, 1) for match in matches]
    assert [(each.text, each.attested) for each, _ in quoted] == [
        ("Aurelia coniugi f(ecit)", True),
        ("co[niugi] carissimae", False),
        ("f(ecit) [coniugi] [optimae]", False),
        ("posuit coniugi[---]", False),
        ("f(ecit) coni<u>gi Secun[dinianus]", False),
    ]
    marked = [each.text[slice(*span)] for each, (span,) in quoted]
    assert marked == ["coniugi", "co[niugi]", "[coniugi]", "coniugi", "coni<u>gi"]
    assert search(stones, ["carissimae", "fecit"], 1)[:2] == (1, 0)
    assert search(stones, ["optimae", "posuit"], 1)[:2] == (1, 1)


def test_the_evidence_is_that_of_a_library_with_gaps_in_their_place(tmp_path):
    stones = library(tmp_path, STONES)
    counts = {word: stones.count(word) for word in stones.index.words if stones.count(word)}
    assert counts == {
        "carissimae": 1,
        "fecit": 2,
        "posuit": 1,
        "vale": 1,
        "aurelia": 1,
        "coniugi": 1,
    }
    assert stones.likeliest("secun.*|.*lus|opt.*|co.*", np.zeros(4, int), 9) == ["coniugi"]

    whole = library(tmp_path, [" ".join(counts)], "whole.txt").letters
    assert stones.letters.log_probs(["optimae"]) == pytest.approx(whole.log_probs(["optimae"]))

    # The two have the same words in the same places, but for what was supplied.
    one, other = (
        library(tmp_path, ["a f(ilio) bonus f(ilio) malus", f"v(ivo) a [{word}] c(ara)"], word)
        for word in ("bonus", "malus")
    )
    around, words = one.ids("vivo a cara cara"), one.ids("bonus malus")
    assert one.fit(around, words).tolist() == other.fit(around, words).tolist()


def test_a_copy_is_known_by_its_supplements_too(tmp_path):
    lines = prose(1, 60)
    marked = [re.sub(r"(\w+) (\w)(\w+)", r"\1 \2[\3]", line) for line in lines]
    stones = library(tmp_path, marked)
    apart = stones.apart_from(stones.ids(lines[7]))
    assert (stones.counts.sum(), apart.counts.sum(), found(apart, lines[7])[0]) == (300, 295, 0)
    assert np.isfinite(apart.fit(stones.ids(lines[7])[:4], stones.ids(lines[7]))).all()


def test_a_library_with_no_attested_word_is_refused(tmp_path):
    with pytest.raises(UserError, match="only restored or broken"):
        library(tmp_path, ["a[b] c[d] e[---]"])


@pytest.mark.parametrize("tokenizer", ["words", "subwords"])
def test_a_runs_own_text_keeps_them_through_folding_and_holding_out(tmp_path, tokenizer):
    frame = '[---]us {}, "Jū[li]us" cannot {} v(ivit). [Μῆνιν δ᾽] {} a[---] et'
    lines = map(frame.format, prose(1, 90), prose(2, 90), prose(3, 90))
    (tmp_path / "a.txt").write_text("\n".join(lines), "utf-8")
    settings = {"tokenizer": tokenizer, "lowercase": True, "fold_spelling": True, "leiden": "yes"}
    corpus = prepare(DataSpec(source=str(tmp_path / "a.txt"), **settings), "texts")
    own = training_library(corpus, corpus.tokenizer.normalize, no_progress)
    unattested = np.flatnonzero(own.index.attested != own.index.text)
    assert {own.index.words[id] for id in own.index.text[unattested]} == {
        *("us", "iulius", "μῆνιν", "δʼ", "a")
    }
    total, passages = found(own, "iulius", 200)
    assert 60 < total < 90 and own.count("iulius") == 0 < own.count("uiuit")
    assert all('"jū[li]us" can not' in each.text for each in passages if each.exact)
    assert all(" a[---] et" in each.text for each in found(own, "a", 50)[1])
    assert all("[---]us " in each.text for each in found(own, "us", 50)[1][1:])


def test_restore_does_not_follow_an_editors_habit(tmp_path):
    lines = [f"{line} {'mar[ca]e' if n % 9 else 'marine'}" for n, line in enumerate(prose(1, 180))]
    (tmp_path / "a.txt").write_text("\n".join(lines), "utf-8")
    made = tiny(tmp_path, "cicero", "quick", tmp_path / "a.txt", vocab_size=60, leiden="yes")
    (gap,) = made.ask(Restore("et mar[..]e et")).gaps
    attested = dict(zip((each.text for each in gap.candidates), gap.counts, strict=True))
    assert next(iter(attested)) == "marine" and not attested.get("marcae")
    answer = made.ask(Find("marcae"))
    assert answer.total == answer.unattested > attested["marine"] > 0


def test_scan_doubts_only_readings_and_shows_the_brackets_around_them(tmp_path):
    lines = [f"{line} carissimae" for line in prose(1, 180)]
    (tmp_path / "a.txt").write_text("\n".join(lines), "utf-8")
    made = tiny(tmp_path, "cicero", "quick", tmp_path / "a.txt", vocab_size=60)

    def scanned(stone):
        (tmp_path / "b.txt").write_text(stone, "utf-8")
        (passage,) = made.ask(Scan(str(tmp_path / "b.txt"))).flags
        return passage

    opening = "[carissimaa] ca[r]issime [---]arissimae\nco[niugi]"
    passage = scanned(f"{opening} cari(ssimaa) f(ecit)")
    assert (passage.flag.word, passage.habit.uses) == ("carissimaa", 1)
    assert "co[niugi] cari(ssimaa) f(ecit)" in passage.flag.context
    (verdicts := Verdicts(str(tmp_path / "b.txt"))).keep(passage, "dismissed")
    assert verdicts.applied(scanned(f"{opening} carissimaa fec[it]")).flag.verdict == "dismissed"
