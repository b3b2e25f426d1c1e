"""Pinned questions, replay and histories."""

import msgspec
import pytest

from tests.tui.widgets.playground.fakes import filled
from tests.tui.widgets.playground.stage import visit
from tx_tui.engine.runs import queries as q
from tx_tui.engine.runs.checkpoint_index import RECORD, Checkpoint, checkpoint_path
from tx_tui.engine.runs.status import Activity, Status
from tx_tui.tui.widgets.playground.render.guesses import probability
from tx_tui.tui.widgets.playground.throttle import Throttle


def keep_checkpoints(run, steps):
    for step in steps:
        folder = checkpoint_path(run.checkpoints_dir, step)
        folder.mkdir(parents=True)
        (folder / RECORD).write_bytes(msgspec.json.encode(Checkpoint(step=step)))


async def advance(visitor, step, state="training"):
    visitor.client.step = step
    visitor.playground.follow(Status(state=state, step=step, steps=100, best_step=100))
    await visitor.settle()


@pytest.fixture
def always_due(monkeypatch):
    monkeypatch.setattr(Throttle, "due", lambda *_: True)


async def test_a_pinned_question_follows_unless_frozen_or_replayed(translator, always_due):
    async with visit(translator, size=(60, 30)) as visitor:
        for step in (10, 15, 20, 40):
            await advance(visitor, step)
        assert "step 40 · follows training" in visitor.screen
        assert "▸40 EIN HUND v2" in visitor.screen and " 10 EIN HUND v0" in visitor.screen
        assert " 15 EIN" not in visitor.screen

        await visitor.press("f")
        await advance(visitor, 60)
        assert "step 40 · frozen" in visitor.screen
        await visitor.press("f")
        assert "step 60 · follows" in visitor.screen

        visitor.playground.replay_step = 20
        await advance(visitor, 80)
        assert "step 20 · replay" in visitor.screen and "▸20 EIN HUND v1" in visitor.screen
        await visitor.show(3)
        assert visitor.client.asked[-1].step == 20


async def test_the_end_of_the_run_is_answered_even_if_a_question_is_open(masked, monkeypatch):
    monkeypatch.setattr(Throttle, "due", lambda *_: False)
    async with visit(masked) as visitor:
        await advance(visitor, 10)
        await advance(visitor, 50)
        assert "step 10" in visitor.screen
        visitor.client.held = True
        await visitor.pilot.press("right")
        before = len(visitor.client.asked)
        visitor.playground.follow(Status(state="finished", step=100, best_step=100))
        visitor.client.held, visitor.client.step = False, 100
        await visitor.settle()
        assert len(visitor.client.asked) == before + 1
        assert "step 100 · best checkpoint" in visitor.screen


async def test_a_finished_run_gets_its_history_from_the_checkpoints(masked):
    keep_checkpoints(masked, [0, 4, 8, 10])
    async with visit(masked) as visitor:
        past = visitor.playground.view.own.past
        assert sorted(past) == [0, 4, 8, 10] and "steps 0-10" in visitor.screen
        expected = filled(q.FillMask("si vales, [MASK] est", track=("ita",)), 4).tracked[0][0].p
        assert probability(past[4], 0, "ita") == expected
        assert len(visitor.client.asked) == 1 + 4


async def test_no_checkpoint_is_loaded_for_a_history_while_the_run_trains(masked, always_due):
    async with visit(masked) as visitor:
        await advance(visitor, 10)
        keep_checkpoints(masked, [0, 10])
        await advance(visitor, 20)
        assert {asked.step for asked in visitor.client.asked} == {None}
        await visitor.enter("alia [MASK]")
        assert list(visitor.playground.view.own.past) == [20]


def interval(costs, activity=None):
    """Seconds until the question is due again, after answers that took `costs`."""
    throttle, now = Throttle(), 0.0
    for cost in costs:
        throttle.asked(now)
        throttle.answered(now := now + cost, Status(state="training", activity=activity))
    return next(tenths / 10 for tenths in range(9999) if throttle.due(now + tenths / 10 + 1e-9))


def test_expensive_questions_are_repeated_more_seldom():
    assert interval([0.02] * 3) == 1.5
    assert 0.6 / interval([0.6] * 3) == pytest.approx(0.03, abs=0.002)
    assert interval([0.02, 0.02, 9.0]) == interval([9.0, 9.0]) == 1.5
    assert interval([9.0] * 3, Activity("Validating")) == 1.5


async def test_a_frozen_batch_stays_in_its_tab_and_another_question_thaws(masked, always_due):
    async with visit(masked) as visitor:
        await advance(visitor, 10)
        await visitor.show(3)
        visitor.client.held, visitor.client.step = True, 20
        visitor.playground.follow(Status(state="training", step=20))
        await visitor.pilot.press("f")
        visitor.client.held = False
        await visitor.press("o")
        assert "attend 111" in visitor.screen and "step 10 · frozen" in visitor.screen
        await visitor.press("o")
        assert "step 10 · frozen" in visitor.screen

        await visitor.show(0)
        await advance(visitor, 30)
        assert "step 30 · follows" in visitor.screen
