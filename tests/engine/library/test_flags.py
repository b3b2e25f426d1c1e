import csv

from tx_tui.engine.probes.library.flags import Flags, entries, strength, worth_keeping
from tx_tui.engine.probes.library.verdicts import Verdicts
from tx_tui.engine.runs.queries import Flag, FlaggedPassage, Habit


def flagged(offset, word, suggestion, odds, uses=0, change="um>im"):
    flag = Flag(f"Cat. {offset}", word, f"in {word}", 20, suggestion, odds, strength(odds))
    habit = Habit(uses, change) if uses else None
    return FlaggedPassage(flag, f"ante {offset} ", " post", offset, habit)


FLAGS = [
    *(flagged(at, "maxume", "maxime", 1e6 + at, uses=9) for at in range(9)),
    flagged(10, "optume", "optime", 1e4, uses=2),
    flagged(11, "pessume", "pessime", 1e4, uses=1),
    *(flagged(at, "vorsus", "versus", 50, uses=2, change="or>er") for at in (12, 13)),
    flagged(14, "rarum", "earum", 0.1),
    flagged(15, "sentcntia", "sententia", 2, uses=1, change="cn>en"),
    flagged(16, "atquc", "atque", 900),
]


def listed(source="work"):
    return [(e.flag.word, e.flag.times, e.flag.likewise) for e in entries(FLAGS, Verdicts(source))]


def test_a_habit_is_one_entry_between_the_slips_and_the_weak_flags():
    assert listed() == [
        ("atquc", 1, ()),
        ("sentcntia", 1, ()),
        ("maxume", 12, ("optume", "pessume")),
        ("vorsus", 2, ()),
        ("rarum", 1, ()),
    ]


def test_a_habit_takes_in_its_words_other_flags_but_not_slips_that_are_only_alike():
    def words(*more):
        return [each.flag.word for each in entries([*FLAGS, *more], Verdicts("work"))]

    alike = [flagged(20 + at, f"{at}vorsi", "versi", 9, 1, "or>er") for at in range(2)]
    assert words(flagged(30, "Maxume", "Maxima", 1e9)) == words()
    assert "0vorsi" in words(alike[0]) and "0vorsi" not in words(*alike)
    slips = [flagged(20 + at, f"{at}tcnt", "tent", 9, 1, "cn>en") for at in range(4)]
    assert len(words(*slips)) == len(words()) + 4


def test_verdicts_are_kept_for_their_work_and_make_its_apparatus():
    verdicts = Verdicts("judged")
    slip, other, habit, _, weak = entries(FLAGS, verdicts)
    for passage, verdict in (slip, "dismissed"), (other, "dismissed"), (other, ""):
        verdicts.keep(passage, verdict)
    for passage in weak, habit:
        verdicts.keep(passage, "accepted")
    assert listed("judged")[-1][0] == listed("another")[0][0] == "atquc"
    assert Flags(entries(FLAGS, Verdicts("judged"))).apparatus.splitlines() == [
        "Cat. 8 et passim  maxime scripsi : maxume ed.",
        "Cat. 14  earum scripsi : rarum ed.",
        "Cat. 15  sentcntia] fort. sententia",
    ]


def test_a_works_text_is_no_formula_in_the_table():
    flag = Flag("=1+1.txt:2", "quc", '-"a", b\nquc', 1, "que", 20, "strong")
    (row,) = csv.DictReader(Flags([FlaggedPassage(flag, "", "")]).csv.splitlines())
    assert (row["where"], row["context"], row["word"]) == ("'=1+1.txt:2", '\'-"a", b quc', "quc")


def verdicts_of(flags, source):
    return {e.flag.word: e.flag.verdict for e in entries(flags, Verdicts(source)) if e.flag.verdict}


def test_a_verdict_outlasts_the_growth_of_a_habit_as_the_scan_goes_on():
    early = [flagged(40, "optume", "optime", 1e4, uses=2), flagged(41, "atquc", "atque", 9)]
    verdicts = Verdicts("growing")
    verdicts.keep(entries(early, verdicts)[1], "dismissed")
    assert verdicts_of([*early, *FLAGS], "growing") == {"maxume": "dismissed"}

    lone, verdicts = flagged(11, "pessume", "pessime", 1e4, uses=1), Verdicts("lone")
    verdicts.keep(entries([lone], verdicts)[0], "accepted")
    assert verdicts_of(FLAGS, "lone") == {"pessume": "accepted"}


def test_a_verdict_outlasts_a_new_file_name_and_the_correction_of_a_neighbour():
    def passage(before, word, after, suggestion):
        return FlaggedPassage(Flag("1", word, "", 1, suggestion, 20, "strong"), before, after)

    verdicts = Verdicts("draft")
    verdicts.keep(passage("a b c ", "quc", " rarum d e", "que"), "accepted")
    verdicts.keep(passage("b c quc ", "rarum", " d e f", "earum"), "dismissed")
    for source in "draft", "second draft":
        corrected = passage("b, c que ", "rarum", " d e f", "earum")
        assert verdicts_of([corrected], source) == {"rarum": "dismissed"}
        assert not verdicts_of([passage("b c sed ", "rarum", " d e f", "earum")], source)


def test_a_judged_flag_is_kept_however_weak():
    weak, verdicts = [flagged(at, "rarum", "earum", 0.4 / at) for at in range(1, 9)], Verdicts("w")
    verdicts.keep(weak[-1], "accepted")
    assert worth_keeping(weak, 2, verdicts) == [*weak[:2], weak[-1]]
