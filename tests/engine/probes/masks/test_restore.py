import math
import re

import pytest

from tests.engine.probes.masks.conftest import all_words
from tests.engine.probes.masks.test_letters import letter_chance
from tx_tui.engine.probes.masks import restore
from tx_tui.engine.runs.queries import Restore


def texts(answer):
    return [[candidate.text for candidate in gap.candidates] for gap in answer.gaps]


def weight(binary, before, word, after):
    """As the manual gives it."""
    counts, p = binary.task.tokenizer.counts, binary.chance(before, word, after)
    letters = letter_chance(counts, word)
    return (p + p**0.1 * letters**0.5 / math.e**4) / (1 if word in counts else math.e**2)


def test_a_broken_words_shares_join_the_model_and_the_letters(binary):
    counts, fitting = binary.task.tokenizer.counts, [f"a{lost}b" for lost in all_words(3)]
    weights = {word: weight(binary, "ab", word, "b .") for word in fitting}
    (gap,) = binary.ask(Restore("ab a[...]b b .", top=50)).gaps
    shares = {word: weight / sum(weights.values()) for word, weight in weights.items()}
    assert {each.text: each.p for each in gap.candidates} == pytest.approx(shares, rel=1e-3)
    assert [each.text for each in gap.candidates] == sorted(shares, key=shares.get, reverse=True)
    assert gap.counts == [counts.get(each.text, 0) for each in gap.candidates]
    assert 0 in gap.counts


def test_the_context_finds_a_known_word_that_is_not_among_the_commonest(binary, monkeypatch):
    monkeypatch.setattr(restore, "_KNOWN_WORDS", 1)
    known = {word for word in binary.task.tokenizer.counts if len(word) == 4}
    assert len(known) > 1 and known <= set(*texts(binary.ask(Restore("ab [....] .", top=20))))


def test_two_gaps_are_filled_jointly(binary):
    answer = binary.ask(Restore("ab [..] [..] .", top=4))
    first, second = (words[0] for words in texts(answer))
    pairs = all_words(2)
    assert first == max(pairs, key=lambda word: weight(binary, "ab", word, f"{second} ."))
    given_first = {word: weight(binary, f"ab {first}", word, ".") for word in pairs}
    assert {each.text: each.p for each in answer.gaps[1].candidates} == pytest.approx(
        {word: p / sum(given_first.values()) for word, p in given_first.items()}, rel=1e-3
    )


def test_a_gap_alone_is_one_to_three_words_ranked_as_wholes(binary):
    (gap,) = binary.ask(Restore("ab [---] b .", top=100)).gaps
    chances = [each.p for each in gap.candidates]
    assert chances == sorted(chances, reverse=True) and sum(chances) <= 1
    assert {1, 2} <= {len(each.text.split()) for each in gap.candidates} <= {1, 2, 3}
    for each in gap.candidates[::9]:
        words, p = each.text.split(), 1 / 3
        for at, word in enumerate(words):
            after = "[MASK] " * (len(words) - at - 1) + "b ."
            p *= binary.chance(" ".join(["ab", *words[:at]]), word, after)
        assert each.p == pytest.approx(p, rel=1e-3)


@pytest.mark.parametrize(
    ("typed", "expression"),
    [
        ("Mar[..]s", "Mar[a-zá]{2}s"),
        ("M[....]", "M[a-zá]{4}"),
        ("MAR[..]S", "MAR[A-ZÁ]{2}S"),
        ("[…]cus", r"\w{3}cus"),
        ("te[. .]n[- - -]", r"te\w\wn\w*"),
        ("[—]tulam", r"\w*tulam"),
        ("[....]", r"\w{4}"),
        ("m<a>r[c.]|{x}s", r"marc\ws"),
        ("m[ca. 5]", r"m\w{4,6}"),
        ("[2-3]cus", r"\w{2,3}cus"),
        ("mar++s", r"mar\w\ws"),
        ("[MASK]", r"\w+"),
    ],
)
def test_candidates_are_words_that_fit_the_letters_as_typed(guesser, typed, expression):
    answer = guesser.ask(Restore(f"tiro et ({typed}), navem emit.", top=8))
    (words,), (gap,) = texts(answer), answer.gaps
    assert len(set(words)) == 8
    assert all(re.fullmatch(expression, word) for word in words)
    assert (gap.before, gap.typed, answer.after) == ("tiro et (", typed, "), navem emit.")


def test_doubtful_and_supplied_letters_are_read_as_letters_and_kept_as_typed(guesser):
    (plain,) = guesser.ask(Restore("tiro et mar[..]s navem emit")).gaps
    answer = guesser.ask(Restore("t\u1ecbro [et] [m]\u1ea1r[..]s na[vem em]it"))
    assert [(each.text, each.p) for each in answer.gaps[0].candidates] == [
        (each.text, pytest.approx(each.p)) for each in plain.candidates
    ]
    assert (
        answer.edition
        == f"t\u1ecbro [et] [m]\u1ea1r[{plain.candidates[0].text[3:5]}]s na[vem em]it"
    )
    assert (answer.after, answer.unknown) == (" na[vem em]it", [])


def test_a_model_of_whole_words_offers_those_that_fit(word_guesser):
    assert texts(word_guesser.ask(Restore("[---]tus et x[..]z"))) in (
        [["quintus", "brutus"], []],
        [["brutus", "quintus"], []],
    )


@pytest.mark.parametrize(
    ("text", "top", "said"),
    [
        ("marcus [et] tiro", 5, "no gap. Write scri[..]s"),
        ("mar[c*]s tiro [..]", 5, "Can't read [c*]"),
        ("ma<r[..]s tiro", 5, "Can't read <r[..]s tiro: it is never closed"),
        ("a[.] " * 17, 5, "16"),
        (f"{'a' * 70}[.]", 5, "60"),
        ("a[.]", 0, "100"),
    ],
)
def test_bad_input_is_refused_with_the_way_out(guesser, text, top, said):
    assert said in guesser.ask(Restore(text, top)).reason


def test_a_run_that_guesses_endings_says_why_it_cannot_restore(ending_guesser):
    assert "word_ends=true" in ending_guesser.ask(Restore("mar[..]s")).reason
