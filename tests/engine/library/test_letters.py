import math
import re
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tx_tui.engine.probes.library.kneser_ney import DISCOUNT
from tx_tui.engine.probes.library.letters import ANY_LETTERS, ONE_LETTER, ORDER, LetterModel

SIGNS = str.maketrans({".": ONE_LETTER, "*": ANY_LETTERS})


def grams_of(word):
    padded = " " * (ORDER - 1) + re.sub(r"\W", "?", word) + " "
    return [padded[at : at + ORDER] for at in range(len(word) + 1)]


def letter_chance(words, word):
    """Interpolated Kneser-Ney, as the textbook has it."""
    seen = [gram for each in words for gram in grams_of(each)]

    def chance(gram):
        if not gram:
            return 1 / len({*"".join(seen), "?"})
        longer = seen if len(gram) == ORDER else {each[-len(gram) - 1 :] for each in seen}
        after = [each[-1] for each in longer if each[:-1].endswith(gram[:-1])]
        if not after:
            return chance(gram[1:])
        own = max(0, after.count(gram[-1]) - DISCOUNT)
        return (own + DISCOUNT * len(set(after)) * chance(gram[1:])) / len(after)

    return math.prod(map(chance, grams_of(word)))


@given(
    st.lists(st.text("abω-", min_size=1, max_size=8), min_size=1, max_size=8),
    st.lists(st.text("abω-", min_size=1, max_size=8), min_size=1, max_size=3),
)
def test_the_probabilities_are_kneser_neys(words, asked):
    words = [*words, "abω"]
    expected = [math.log(letter_chance(words, word)) for word in asked]
    assert LetterModel.of(words).log_probs(asked).tolist() == pytest.approx(expected)


@pytest.mark.parametrize("typed", ["a..b", "....", "b*", "*ab", ".a*b"])
def test_the_likeliest_spellings_are_those_that_trying_all_finds(typed):
    model = LetterModel.of(["abab", "baab", "bba", "aabbab", "b", "bab"])
    fits = re.compile(typed.replace("*", ".*")).fullmatch
    every = ["".join(each) for size in range(1, 11) for each in product("ab", repeat=size)]
    best = sorted(model.log_probs(list(filter(fits, every))), reverse=True)[:4]
    found = model.likeliest(typed.translate(SIGNS))
    assert all(map(fits, found)) and len(set(found)) == len(found)
    assert model.log_probs(found[:4]).tolist() == pytest.approx(best)


def test_a_new_form_is_made_of_a_known_stem_and_a_known_ending():
    model = LetterModel.of(["portabam", "portare", "laudabamus", "laudare", "amabamus", "et"])
    assert model.likeliest("po...bamus".translate(SIGNS))[0] == "portabamus"
    assert model.likeliest("\N{GOTHIC LETTER AHSA}.".translate(SIGNS))
