"""The inside views, on a tiny real model that answers in this process."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.engine import small
from tests.tui.widgets.playground import fakes
from tests.tui.widgets.playground.stage import visit
from tests.tui.widgets.playground.test_drawing import COLOUR, PLAIN, inks, odd_words, plain
from tx_tui.engine.runs import queries as q
from tx_tui.tui.widgets.playground.render import heat
from tx_tui.tui.widgets.playground.views.inside import lens, steps

ATTENTION = 2


@pytest.fixture
def real(translator, monkeypatch):
    task = small.task_for(layers=2)
    answer = task.answerer(task.new_model().eval()).answer
    monkeypatch.setattr(fakes.FakeClient, "answer", lambda _, query, step: answer(query, step))
    return translator


async def test_a_head_is_off_in_every_view_that_it_takes_part_in(real):
    async with visit(real, size=(100, 30)) as user:
        await user.show(ATTENTION)
        await user.press("o", "x")
        head = user.playground.view.choice.head
        assert "1 off" in user.screen
        await user.show(0)
        assert f"without {head.name(False)}" in user.screen and "whole model" in user.screen
        lacking, whole = (question.query for question in user.client.asked[-2:])
        assert lacking == q.Without((head,), whole)
        first, second = user.playground.view.sides
        assert first.answer != second.answer
        await user.show(1)
        assert "whole model" not in user.screen
        await user.show(ATTENTION)
        await user.choose("Switch all heads on")
        await user.show(0)
        assert "whole model" not in user.screen
        assert user.playground.view.own.answer == second.answer


async def test_the_heads_are_ranked_in_parts_and_the_chosen_one_is_stepped_through(
    real, monkeypatch
):
    monkeypatch.setattr("tx_tui.tui.widgets.playground.views.inside.grid.PART_SECONDS", 1e-9)
    async with visit(real) as user:
        await user.show(ATTENTION)
        await user.press("o", "b", "down")
        ranked = user.playground.view.ranking.heads
        assert len({each.head for each in ranked}) == 12
        assert ranked[0].rise == max(each.rise for each in ranked)
        assert f"{ranked[0].rise:+.3f}" in user.screen and "Validation loss" in user.screen
        await user.press("o", "right")
        assert user.playground.view.own.answer.head == ranked[1].head
        assert "2/12 Token vectors" in user.screen and "more" in user.screen
        await user.press("o", "right")
        assert user.playground.view.own.answer.at == 1 and "L2" in user.screen


async def test_the_tokens_leave_their_spare_room_to_the_stages_ahead(real):
    async with visit(real, size=(70, 44)) as user:
        await user.show(ATTENTION)
        await user.press("o", "o")
        assert "1/12 Tokens" in user.screen
        assert all(stage.name in user.screen for stage in user.playground.view.own.answer.stages)


def test_long_labels_stand_whole_and_lead_to_their_columns():
    words = ["si", "vales", "bene", "est"]
    lines = plain(heat.draw_heat([[0.25] * 4], "a", words, 0, 0, 11, 12, PLAIN))
    assert lines[:3] == ["  si    est", "  │ vales", "  │ │ bene"]


def test_a_map_says_how_much_is_cut_off():
    words = list("abcdefghijklmnopqrst")
    lines = plain(heat.draw_heat([[0.05] * 20] * 20, words, words, 0, 10, 22, 8, COLOUR))
    assert len(lines) == 8 and lines[-1] == "more ←5 →5 ↓14"
    assert "more" not in plain(heat.draw_heat([[0.5] * 2], "a", "ab", 0, 0, 22, 8, COLOUR))[-1]


@given(odd_words.filter(bool), st.floats(-1e6, 1e6), st.integers(8, 150), st.integers(4, 40), inks)
def test_odd_tokens_and_numbers_stay_in_their_room(words, number, width, height, palette):
    values = [[number, None, *[0.0] * len(words)][: len(words)]] * len(words)
    stage = q.Stage("Scores", "", (len(words), len(words)), words, words, values)
    lines, _, _ = steps.draw_matrix(stage, 3, 3, width, height, palette)
    assert len(lines) <= height
    lensed = q.Lensed([[q.Candidate(word, 0.1) for word in words]] * 2, [0, 1], words, 0, [])
    lines += lens.draw_text(lensed, width, 2, palette)
    lines += lens.draw_layers(lensed, width, height, palette)
    assert max(line.cell_len for line in lines) <= width
