"""From a finished BERT to a tagger, and the views of its labels."""

from tests.engine import small
from tests.engine.tasks.test_label import trained
from tests.tui.driving import untrained_run, watching
from tests.tui.widgets.playground.stage import visit
from tests.tui.widgets.playground.test_real_models import ODD
from tx_tui.engine.runs.store.collection import list_runs
from tx_tui.tui.widgets.start.lessons import LESSONS, run_to_build_on


async def test_every_view_of_a_tagger_answers_and_a_cell_lists_its_mistakes(tmp_path):
    run = small.once("tagger", lambda: trained(tmp_path, True))
    async with visit(run) as visitor:
        visitor.playground.follow(run.status())
        visitor.playground.replay_step = 0
        await visitor.settle()
        assert "✗" in visitor.screen and "Steps 0 to 30" in visitor.screen
        for text in (*ODD, "two Rome"):
            await visitor.enter(text)
            assert {line[-1] for line in visitor.screen.splitlines()} <= set("╮│╯")
        await visitor.press("o")
        await visitor.settle()
        view = visitor.playground.view
        cell = max(view.own.answer.cells, key=lambda it: (it.truth != it.guess, it.count))
        truth, guess = (view.own.answer.labels[at] for at in (cell.truth, cell.guess))
        assert f"{truth} taken for {guess}: {cell.count}" in visitor.screen
        assert cell.cases[0].word + cell.cases[0].after[:8] in visitor.screen
        await visitor.press(*["right"] * ((cell.truth - cell.guess) % 3))
        assert f"{truth}, rightly" in visitor.screen
        for index, tab in list(enumerate(visitor.playground.tabs))[1:]:
            await visitor.show(index)
            for view in tab.views:
                await visitor.settle()
                assert view.own.answer is not None, view.own.note
                await visitor.press("o")


def test_the_lesson_starts_from_a_finished_cicero_run():
    (lesson,) = (each for each in LESSONS if each.builds_on)
    untrained_run("unfinished", "cicero")
    assert not run_to_build_on(lesson)
    untrained_run("latin", "cicero", state="finished")
    untrained_run("other", "gpt", state="finished")
    assert run_to_build_on(lesson) == "latin"


async def test_one_key_on_a_finished_bert_starts_a_tagger(monkeypatch):
    run = untrained_run("latin", "cicero", state="finished")
    (finished := small.finished()).checkpoints_dir.rename(run.checkpoints_dir)
    async with watching(run) as user:
        monkeypatch.setattr(user.app.host, "start", lambda _, lease: lease.release())
        await user.press("c")
        await user.sees("label-1")
    (new,) = (each.config() for each in list_runs() if each.name not in (run.name, finished.name))
    assert (new.task, new.init_from, new.data.source) == ("label", "latin", "ud-latin-perseus")
