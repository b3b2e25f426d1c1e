import math
import re
from collections import Counter

import pytest

from tests.engine.library.test_company import FAR, plain_lift
from tests.engine.library.test_letters import letter_chance
from tests.engine.library.test_library import textbook
from tests.engine.probes.masks.conftest import all_words
from tx_tui.engine.probes.masks import candidates
from tx_tui.engine.probes.masks.evidence import Weights
from tx_tui.engine.runs.queries import Restore


def texts(answer):
    return [[candidate.text for candidate in gap.candidates] for gap in answer.gaps]


def weight(binary, before, word, after):
    """As the manual gives it, by plain counts of the training text."""
    words = binary.training_words
    counts, stream = Counter(words), ["", "", *words, "", ""]
    seen = [tuple(stream[at : at + 3]) for at in range(len(stream) - 2)]
    near = [*["?", "?", *before.split()][-2:], word, *re.findall(r"\w+", after)[:2]]
    grams = [tuple(near[at : at + 3]) for at in range(len(near) - 2)]
    count, hapaxes = counts[word], sum(times == 1 for times in counts.values())
    frequency = math.log((count or hapaxes + 1) / (len(words) + 1))
    left, right = before.split(), re.findall(r"\w+", after)
    context = dict(enumerate([*left, word, *right], -len(left))).items()
    clues = Weights(
        model=math.log(binary.chance(before, word, after)),
        trigrams=sum(math.log(textbook(seen, gram, len(counts) + 2)) for gram in grams),
        frequency=frequency,
        rarity=count and 1 / count,
        unseen=not count,
        letters=0 if count else math.log(letter_chance(counts, word)),
        length=0 if count else len(word),
        skip_grams=sum(plain_lift(words, w, [-d], word, 0.5) for d, w in context if 1 < abs(d) < 5),
        topic=sum(plain_lift(words, w, FAR, word, 3) for d, w in context if d in FAR),
        echo=frequency * any(w == word for d, w in context if d in FAR),
    )
    return math.exp(sum(a * b for a, b in zip(clues, candidates.BROKEN_WORD, strict=True)))


def shown_shares(weights):
    shares = {word: weight / sum(weights.values()) for word, weight in weights.items()}
    return pytest.approx({word: p for word, p in shares.items() if p >= 0.001}, rel=1e-3)


@pytest.mark.parametrize(("before", "after"), [("ab", "b ."), ("aabbb bbb a ab", "b, aa")])
def test_a_broken_words_shares_join_the_model_and_the_library(binary, before, after):
    counts, fitting = binary.task.tokenizer.counts, [f"a{lost}b" for lost in all_words(3)]
    weights = {word: weight(binary, before, word, after) for word in fitting}
    (gap,) = binary.ask(Restore(f"{before} a[...]b {after}", top=50)).gaps
    assert {each.text: each.p for each in gap.candidates} == shown_shares(weights)
    assert [each.p for each in gap.candidates] == sorted(each.p for each in gap.candidates)[::-1]
    assert gap.counts == [counts.get(each.text, 0) for each in gap.candidates]


def test_the_context_finds_a_known_word_that_is_not_among_the_commonest(binary, monkeypatch):
    monkeypatch.setattr(candidates, "_PROPOSED", 1)
    known = {word for word in binary.task.tokenizer.counts if len(word) == 4}
    assert len(known) > 1 and known <= set(*texts(binary.ask(Restore("ab [....] .", top=20))))


def test_two_gaps_are_filled_jointly(binary):
    answer = binary.ask(Restore("ab [..] [..] .", top=4))
    first, second = (words[0] for words in texts(answer))
    pairs = all_words(2)
    assert first == max(pairs, key=lambda word: weight(binary, "ab", word, f"{second} ."))
    given_first = {word: weight(binary, f"ab {first}", word, ".") for word in pairs}
    assert {each.text: each.p for each in answer.gaps[1].candidates} == shown_shares(given_first)


def test_a_library_gives_words_that_the_model_lacks_unless_it_is_the_text(guesser, tmp_path):
    path = tmp_path / "library.txt"
    path.write_text("Tiro saepe a Mutina epistulam ad Brutum misit.\n" + "quid agis " * 30)

    def first(text, library=""):
        (gap,) = guesser.ask(Restore(text, library=str(library))).gaps
        return gap.candidates[0].text, gap.counts[0]

    assert first("a Mu[...]a epistulam", path) == ("Mutina", 1)
    assert first("a Mu[...]a epistulam")[1] == 0
    assert first("Tiro saepe a Mu[...]a epistulam ad Brutum misit", path)[1] == 0
    assert "nothing.txt" in guesser.ask(Restore("", library=str(tmp_path / "nothing.txt"))).reason


def test_a_gap_alone_is_one_to_three_words_ranked_as_wholes(binary, monkeypatch):
    monkeypatch.setattr(candidates, "LOST_WORD", candidates.MODEL_ALONE)
    (gap,) = binary.ask(Restore("ab [---] b .", top=100)).gaps
    chances = [each.p for each in gap.candidates]
    assert chances == sorted(chances, reverse=True) and sum(chances) <= 1 and chances[-1] >= 0.001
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
    assert 0 < len(set(words)) == len(words) <= 8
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


def test_a_word_that_the_library_has_is_not_called_unknown(guesser, tmp_path):
    def unknown(library):
        answer = guesser.ask(Restore("tiro mutat et matat na[..]m", library=library))
        return [each.word for each in answer.unknown]

    (tmp_path / "library.txt").write_text("marcus navem mutat\n" * 5)
    assert unknown("") == ["mutat", "matat"]
    assert unknown(str(tmp_path / "library.txt")) == ["matat"]
