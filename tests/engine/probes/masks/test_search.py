import math
import re

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.engine.probes.masks.conftest import all_words
from tx_tui.corpora.spec import no_progress
from tx_tui.engine.backbones.hf.loading import load_pretrained
from tx_tui.engine.probes.adapters.spelling import PieceByPiece
from tx_tui.engine.probes.masks.pattern import ANY_LETTERS, ONE_LETTER, Pattern
from tx_tui.engine.probes.masks.search import Search, run_searches
from tx_tui.engine.probes.masks.slots import Slot
from tx_tui.engine.runs.queries import FillMask, Surprise

SIGNS = str.maketrans({".": ONE_LETTER, "*": ANY_LETTERS})
WORDS = [".", *all_words(*range(1, 9))]


@pytest.mark.parametrize("typed", [None, "....", "a..b.", "..abba", "b*", "*ab*b", "aaaaaa.b"])
def test_the_search_finds_what_trying_every_word_finds(binary, typed):
    model = binary.task.adapter(binary.model)
    expression = ".*" if typed is None else typed.replace(".", "[ab]").replace("*", "[ab]*")
    words = [*WORDS, *(f"{word}." for word in all_words(1, 2, 3, 4, 5))]
    chances = {w: binary.chance("ab a", w, "b .") for w in words if re.fullmatch(expression, w)}
    slot = Slot(model.row("ab a"), model.row("b ."), 32, model.speller)
    pattern = typed and Pattern(typed.translate(SIGNS), model.speller)
    search = Search(slot, 12, pattern, beam=1000)
    with torch.no_grad():
        run_searches(model, [search])

    best = sorted(chances, key=chances.get, reverse=True)[:12]
    assert [guess.text for guess in search.found] == best
    found = [math.exp(guess.log_p) for guess in search.found]
    assert found == pytest.approx([chances[word] for word in best], rel=1e-3)
    assert any(len(guess.ids) > 1 for guess in search.found) or typed is None


def test_the_probabilities_of_all_words_sum_to_at_most_one(binary):
    answer = binary.ask(FillMask("ab a [MASK] b .", top=40, track=tuple(WORDS)))
    chances = {each.token: each.p for each in answer.tracked[0]}
    assert chances == pytest.approx({w: binary.chance("ab a", w, "b .") for w in WORDS}, rel=1e-3)
    assert 0.3 < sum(chances.values()) <= 1
    best = sorted(chances, key=chances.get, reverse=True)
    assert [each.token for each in answer.masks[0] if each.token in chances][:20] == best[:20]


def test_surprise_is_that_of_the_whole_word(binary):
    _, long, mask = binary.ask(Surprise("ab abbaabab [MASK]")).words
    assert long.bits == pytest.approx(-math.log2(binary.chance("ab", long.word, "[MASK]")), 1e-4)
    assert (long.ending, mask.word, mask.bits) == (None, "[MASK]", 0)


def test_gibberish_ranks_first_in_surprise(guesser):
    words = guesser.ask(Surprise("marcus et tqrlsbus epistulam exspectat.")).words
    assert max(words, key=lambda word: word.bits).word == "tqrlsbus"


@given(st.text("ab.*", min_size=1, max_size=6), st.lists(st.integers(0, 6), min_size=1, max_size=4))
def test_a_pattern_takes_the_pieces_of_just_those_words_that_match_it(typed, ids):
    speller = PieceByPiece(["a", "b", "ab", "bba", "é", ",", "a-"], list)
    pattern = Pattern(typed.translate(SIGNS), speller)
    state = pattern.start
    for id in ids[:-1]:
        state = int(pattern.after(state)[id])
    expected = re.fullmatch(typed.replace(".", r"\w").replace("*", r"\w*"), speller.text(ids))
    may_end, _ = pattern.choices(state)
    assert may_end[ids[-1]] == bool(expected) == bool(pattern.fits(speller.text(ids)))


def test_an_export_spells_as_its_run_does(guesser, tmp_path):
    guesser.task.backbone.export(guesser.model, tmp_path, 1)
    exported = load_pretrained(str(tmp_path), no_progress)
    query = Surprise("marcus et tulliamque navem emit .")
    ours, theirs = guesser.ask(query).words, exported.answer(query).words
    assert [(w.word, w.expected) for w in theirs] == [(w.word, w.expected) for w in ours]
    assert [w.bits for w in theirs] == pytest.approx([w.bits for w in ours], abs=1e-3)
    assert "</w>" in guesser.task.card.caveat
