import math

import pytest
from rapidfuzz.distance import OSA

from tests.engine.probes.masks.test_restore import weight
from tx_tui.corpora.spec import DataSpec, no_progress
from tx_tui.corpora.tokenization.words import loosely
from tx_tui.engine.probes.library.flags import Flags
from tx_tui.engine.probes.library.verdicts import Verdicts
from tx_tui.engine.probes.masks import candidates, doubts, scan
from tx_tui.engine.runs.queries import ContextPca, Find, Scan, Studied


def flags_of(tiny, path, top=1000, library=""):
    found = tiny.answerer.scan(DataSpec(source=str(path)), str(library), top, no_progress)
    return [each.flag for each in found]


def test_the_odds_are_those_of_the_best_near_spelling(binary, tmp_path, monkeypatch):
    monkeypatch.setattr(candidates, "BROKEN_WORD", scan.WEIGHTS.words)  # which `weight` reads
    monkeypatch.setattr(doubts, "_MOST_RIVALS", 100)
    monkeypatch.setattr(doubts, "LEAST_LOG_ODDS", -math.inf)
    monkeypatch.setattr(scan, "LEAST_ODDS", 1e-4)
    words, counts = ["abab", "bbbbb", "a", "aabba", "ba", "babbab"], binary.task.tokenizer.counts
    (tmp_path / "work.txt").write_text("\n".join(words))
    expected = {}
    for at, word in enumerate(words):
        before, after = " ".join(words[:at]), " ".join(words[at + 1 :])
        near = [w for w in counts if OSA.distance(w, word) == 1 and len(w + word) > 2]
        odds = {
            each: weight(binary, before, each, after)
            / weight(binary, before, word, after)
            * math.exp(scan.WEIGHTS.slip + scan.WEIGHTS.ending * each.startswith(word[:-2]))
            for each in filter(str.isalpha, near)
        }
        if odds and odds[best := max(odds, key=odds.get)] > scan.LEAST_ODDS:
            bits = -math.log2(binary.chance(before, word, after))
            expected[f"work.txt:{at + 1}"] = (word, best, pytest.approx((bits, odds[best]), 1e-3))

    flags = flags_of(binary, tmp_path / "work.txt")
    assert len(expected) > 2
    assert {f.where: (f.word, f.suggestion, (f.bits, f.odds)) for f in flags} == expected
    assert [f.odds for f in flags] == sorted((f.odds for f in flags), reverse=True)
    assert flags_of(binary, tmp_path / "work.txt", top=2) == flags[:2]


def test_a_habit_is_one_entry_after_a_slip_whose_word_the_library_gives(guesser, tmp_path):
    library, work = tmp_path / "library.txt", tmp_path / "work.txt"
    library.write_text("tiro maxime laudat sententiam et optime navem emit\n" * 20)
    lines = ["tiro maxume laudat", "et optume navem emit"] * 3
    work.write_text("\n".join([*lines, "maxume laudat sentcntiam et"]))
    slip, habit = flags_of(guesser, work, library=library)[:2]
    assert (slip.word, slip.suggestion, slip.where) == ("sentcntiam", "sententiam", "work.txt:7")
    assert (habit.word, habit.suggestion, habit.strength) == ("maxume", "maxime", "habit")
    assert habit.times == 7


def test_a_slip_in_the_library_does_not_vouch_for_itself(guesser, folder, tmp_path):
    text = "Tullia heri statuam vendidit, quam Marcsu tibi olim dono misit, et hodie villam emit."
    (tmp_path / "library").mkdir()
    for path in tmp_path / "work.txt", tmp_path / "library" / "edition.txt":
        path.write_text(text)
    (tmp_path / "library" / "other.txt").write_text("quid Marcus agit " * 50)
    library, work = str(tmp_path / "library"), str(tmp_path / "work.txt")
    answer = guesser.ask(Scan(work, library=library))
    assert answer.left_out == ["edition.txt"]
    assert ("Marcsu", "Marcus") in {(each.flag.word, each.flag.suggestion) for each in answer.flags}
    assert guesser.ask(Find("marcsu", library=library)).total == 1
    assert guesser.ask(Find("marcsu", library=library, studied=Studied(source=work))).total == 0


def test_find_counts_the_training_text_by_default(guesser):
    answer = guesser.ask(Find("Navem", top=3))
    assert answer.total == guesser.task.tokenizer.counts["navem"] > 3 == len(answer.passages)
    assert all("navem" in each.text and each.exact for each in answer.passages)
    assert "no word" in guesser.ask(Find("...")).reason
    assert guesser.ask(Find("na[ve]m")).total == answer.total
    for gap in "na[..]m", "[---]", "[MASK]":
        assert gap in guesser.ask(Find(f"tiro {gap} emit")).reason


def test_each_slip_of_a_long_work_is_flagged_once_as_written_at_its_place(guesser, tmp_path):
    lines = ['"Tiro" et Marcus, Ma\u0301tto navem emit.'] * 150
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
    assert scan._in_spelling_of(written, loosely(written), rival, rival) == shown


def test_an_accepted_reading_is_in_the_apparatus_with_any_library_and_any_top(guesser, tmp_path):
    def scanned(library, top):
        (path := tmp_path / f"library{top}.txt").write_text(library * 20)
        return guesser.answerer.scan(DataSpec(source=str(work)), str(path), top, no_progress)

    (work := tmp_path / "work.txt").write_text("tiro hodie laudat sentcntiam et navcm emit")
    first = scanned("quintus laudat sententiam et villam emit\n", 9)
    Verdicts(str(work)).keep(next(e for e in first if e.flag.word == "sentcntiam"), "accepted")
    second = Flags(scanned("marcus et navem emit sed sentcntiam laudat\n", 1))
    assert [flag.word for flag in second] == ["navcm"]
    assert second.apparatus.startswith("work.txt:1  sententiam scripsi : sentcntiam ed.\n")
