import math

import pytest
from rapidfuzz.distance import OSA

from tx_tui.corpora.spec import DataSpec, no_progress
from tx_tui.corpora.tokenization.words import loosely
from tx_tui.engine.probes.masks import scan
from tx_tui.engine.runs.queries import ContextPca, Scan


def flags_of(tiny, path, top=1000):
    return tiny.answerer.scan(DataSpec(source=str(path)), top, no_progress)


def test_the_odds_are_those_of_the_best_near_spelling(binary, tmp_path):
    words, counts = ["abab", "bbbbb", "a", "aabba", "ba", "babbab"], binary.task.tokenizer.counts
    (tmp_path / "work.txt").write_text("\n".join(words))
    expected = {}
    for at, word in enumerate(words):
        before, after = " ".join(words[:at]), " ".join(words[at + 1 :])
        near = [w for w in counts if OSA.distance(w, word) == 1 and len(w + word) > 2]
        chances = {each: binary.chance(before, each, after) for each in near}
        own = binary.chance(before, word, after)
        weight = own * math.exp(-scan.UNSEEN_NATS * (word not in counts))
        if chances and chances[best := max(chances, key=chances.get)] > weight:
            figures = pytest.approx((-math.log2(own), chances[best] / weight), rel=1e-3)
            expected[f"work.txt:{at + 1}"] = (word, best, figures)

    flags = flags_of(binary, tmp_path / "work.txt")
    assert len(expected) > 2
    assert {f.where: (f.word, f.suggestion, (f.bits, f.odds)) for f in flags} == expected
    assert [f.odds for f in flags] == sorted((f.odds for f in flags), reverse=True)
    assert flags_of(binary, tmp_path / "work.txt", top=2) == flags[:2]


def test_each_slip_of_a_long_work_is_flagged_once_as_written_at_its_place(guesser, tmp_path):
    lines = ['"Tiro" et Ma\u0301tto, navem emit.'] * 150
    for number in range(0, 150, 7):
        lines[number] = "Quintus et (Marcsu) navem emit."
    path = tmp_path / "work.txt"
    path.write_text("\r\n".join(lines), "utf-8-sig", newline="")

    flags = [flag for flag in flags_of(guesser, path) if flag.word == "Marcsu"]
    assert sorted(int(f.where.partition(":")[2]) for f in flags) == list(range(1, 151, 7))
    assert {flag.suggestion for flag in flags} == {"Marcus"}
    assert all("et (Marcsu) navem" in flag.context for flag in flags)

    parts = [guesser.ask(Scan(str(path)))]
    while parts[-1].done < parts[-1].total:
        parts.append(guesser.ask(Scan(str(path), parts[-1].done)))
    found = {each.flag for part in parts for each in part.flags if each.flag.word == "Marcsu"}
    assert len(parts) > 2 and found == set(flags)


def test_a_scan_does_not_read_across_a_gap(guesser, tmp_path):
    def only_flag(text):
        (tmp_path / "stone.xml").write_text(f"<TEI><text><body><p>{text}</p></body></text></TEI>")
        return next(f for f in flags_of(guesser, tmp_path / "stone.xml") if f.word == "marcsu")

    broken = only_flag("tiro et marcsu <gap/> navem emit")
    assert broken.bits == pytest.approx(only_flag("tiro et marcsu").bits, 1e-5)
    assert broken.context == "tiro et marcsu [---] navem emit"


def test_a_missing_work_is_named(guesser, tmp_path):
    assert "nothing.txt" in guesser.ask(Scan(str(tmp_path / "nothing.txt"))).reason


def test_contexts_cite_their_places(guesser, folder):
    lines = (folder / "letters.txt").read_text("utf-8").split("\n")
    answer = guesser.ask(ContextPca("statuam"))
    assert len(answer.places) == len(answer.points) > 5
    assert all("statuam" in lines[int(place.partition(":")[2]) - 1] for place in answer.places)


@pytest.mark.parametrize(
    ("written", "rival", "shown"),
    [
        ("valcas", "ualeas", "valeas"),
        ("foverit", "fuerit", "fuerit"),
        ("Jūlīs", "iulius", "Jūlius"),
        ("Metti", "setti", "Setti"),
        ("VIVIS", "uiuit", "VIVIT"),
    ],
)
def test_a_suggestion_keeps_the_spelling_of_the_work(written, rival, shown):
    assert scan._in_spelling_of(written, loosely(written), rival) == shown
