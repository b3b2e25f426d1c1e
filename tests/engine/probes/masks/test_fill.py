import math

import pytest
import torch

from tests.engine.probes.conftest import WHAT, WHO
from tx_tui.corpora.tokenization.tokenizer import MASK
from tx_tui.engine.runs.queries import Filled, FillMask, Refusal, Surprise, Unknown


def chances(tiny, ids):
    """[positions, tokens]"""
    with torch.no_grad():
        return tiny.model(torch.tensor([ids]))[0].softmax(dim=-1)


def in_pieces(tiny):
    return next(word for word in WHO + WHAT if len(tiny.task.tokenizer.encode(word)) > 1)


def test_each_mask_gets_the_likeliest_whole_words_at_the_models_own_probability(ending_guesser):
    guesser = ending_guesser
    tokenizer, text = guesser.task.tokenizer, "[MASK] et [MASK], librum MASK."
    ids = tokenizer.encode(text)
    answer = guesser.ask(FillMask(text, top=4))

    assert answer.words == ["[MASK]", "et", "[MASK]", ",", "librum", "[MASK]", "."]
    at_masks = chances(guesser, ids)[torch.tensor(ids) == MASK]
    for candidates, row in zip(answer.masks, at_masks, strict=True):
        whole = {tokenizer.label(id): float(row[id]) for id in tokenizer.whole_word_ids()}
        best = sorted(whole, key=whole.get, reverse=True)[:4]
        assert [candidate.token for candidate in candidates] == best
        assert [c.p for c in candidates] == pytest.approx([whole[w] for w in best], abs=1e-6)
        assert all(word in tokenizer.counts for word in best)


def test_long_text_is_answered_from_a_window_around_each_mask(guesser):
    filler = "marcus et tiro navem emit. " * 40
    text = f"[MASK] {filler} tiro [MASK] brutus {filler} [MASK]"
    ids = guesser.task.tokenizer.encode(text)
    middle = ids.index(MASK, 1)
    windows = [(ids[:32], 0), (ids[middle - 16 : middle + 16], 16), (ids[-32:], 31)]

    answer = guesser.ask(FillMask(text, track=("et",)))

    [et] = guesser.task.tokenizer.encode("et")
    expected = [float(chances(guesser, window)[at, et]) for window, at in windows]
    assert [tracked.p for [tracked] in answer.tracked] == pytest.approx(expected, abs=1e-6)


def test_a_word_that_no_mask_can_give_is_not_tracked(ending_guesser):
    track = ("ET", in_pieces(ending_guesser), "猫", "", "[MASK]", "et et")
    [[tracked]] = ending_guesser.ask(FillMask("marcus [MASK] tiro", track=track)).tracked
    assert tracked.token == "ET"


@pytest.mark.parametrize("name", ["guesser", "word_guesser"])
def test_an_unknown_word_is_marked_and_gets_suggestions(name, request):
    answer = request.getfixturevalue(name).ask(FillMask("Marcsu et [MASK] marcsu"))
    assert answer.unknown == [Unknown("marcsu", ["marcus"])]
    assert len(answer.masks[0]) == 5


def test_blank_text_has_no_masks_and_other_text_needs_one(guesser):
    assert guesser.ask(FillMask(" \t ")) == Filled([], [], [], [])
    assert "[MASK]" in guesser.ask(FillMask("marcus")).reason


def test_a_run_that_guesses_endings_is_surprised_by_those(ending_guesser):
    guesser = ending_guesser
    tokenizer, rare = guesser.task.tokenizer, in_pieces(guesser)
    words = ["marcus", "et", rare, "navem", "emit", "."]
    answer = guesser.ask(Surprise(" ".join(words)))

    assert [found.word for found in answer.words] == words
    for at, found in enumerate(answer.words):
        text = " ".join([*words[:at], "[MASK]", *words[at + 1 :]])
        ids, own = tokenizer.encode(text), tokenizer.encode(words[at])
        p = chances(guesser, ids)[ids.index(MASK), own[-1]]
        assert found.bits == pytest.approx(-math.log2(p), abs=1e-4)
        assert found.expected == guesser.ask(FillMask(text)).masks[0][0].token
        assert found.ending == (tokenizer.label(own[-1]) if len(own) > 1 else None)
    assert answer.words[2].ending.startswith("##")


def test_surprise_covers_a_text_longer_than_the_context(guesser):
    answer = guesser.ask(Surprise("marcus et tiro navem emit. " * 30 + "[MASK]"))
    assert [(each.word, each.bits) for each in answer.words[180:]] == [("[MASK]", 0)]
    assert answer.words[60].bits == pytest.approx(answer.words[120].bits, abs=1e-4)


@pytest.mark.parametrize(
    ("query", "limit"),
    [
        (FillMask("[MASK] " * 65), "64"),
        (FillMask("[MASK]", top=0), "1,000"),
        (FillMask("[MASK]" + "a" * 100_000), "100,000"),
        (Surprise("et " * 501), "500"),
    ],
)
def test_input_past_a_limit_is_refused_with_the_limit(guesser, query, limit):
    answer = guesser.ask(query)
    assert isinstance(answer, Refusal)
    assert limit in answer.reason


def test_a_stray_character_gets_no_suggestions(guesser):
    stray, typo = guesser.ask(FillMask("^ marcos [MASK]")).unknown
    assert (stray.word, stray.suggestions, typo.suggestions[0]) == ("^", [], "marcus")
