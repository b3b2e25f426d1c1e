import re

import pytest
from textual.binding import Binding

from tests.engine import small
from tests.tui.driving import untrained_run, using, watching
from tx_tui.engine import pack
from tx_tui.engine.config.presets import TASKS, task_info
from tx_tui.engine.runs.store.collection import find_run
from tx_tui.engine.tasks.tour import CHARTS, EXAMPLE, read_tour
from tx_tui.tui.screens.dashboards import tour
from tx_tui.tui.shell.key_names import with_keys
from tx_tui.tui.shell.keys import own_keys
from tx_tui.tui.widgets.dashboard.tour_bar import styled
from tx_tui.tui.widgets.playground.field import Pin
from tx_tui.tui.widgets.playground.tabs import view_classes


def trained(task, tmp_path):
    changes = {"steps": 2, "validations": 1}
    if task != "copy":
        changes |= {"data": small.write_text(tmp_path / "mine.txt", 100), "context": 64}
    return small.train(small.new_run(task, **changes))


async def settled(user):
    screen = user.app.screen
    await user.until(lambda: screen.playground and not screen.playground.waiting)
    return screen


PAGES = {
    page: task
    for task in TASKS
    for page in [task_info(task).tour, task_info(task).teachers_tour]
    if page
}


async def test_every_stop_has_a_view_and_keys_that_exist_and_fits_in_three_lines():
    titles = {CHARTS, *(view.TITLE for view in view_classes())}
    async with watching(untrained_run("any")) as user:
        for stop in (stop for page in PAGES for stop in read_tour(page)):
            text = user.app.screen.text_of(stop)
            assert stop.view in titles
            assert "{" not in text, text
            assert len(styled(text).wrap(78)) <= 3, text
            assert not re.search(r"`([a-z←→↑↓\[\]]|Esc|Space)`", stop.text), "a key is spelt out"


async def test_a_text_follows_a_key_that_changes():
    class Panel:
        BINDINGS = (Binding("ctrl+k,z", "edit"), Binding("left", "move(-1)"))

    async with using() as user:
        assert (
            with_keys("{edit} {move(-1)} {help}", user.app, [Panel, type(user.app)])
            == "`ctrl+k` `←` `?`"
        )


@pytest.mark.parametrize(
    ("task", "which"),
    [("cicero", "tour"), ("cicero", "teachers_tour"), ("copy", "tour"), ("gpt", "tour")],
)
@pytest.mark.slow
async def test_each_stop_opens_its_view_across_the_screen(task, which, tmp_path):
    run = trained(task, tmp_path)
    stops = read_tour(getattr(task_info(task), which), run.config())
    async with watching(run) as user:
        screen = await settled(user)
        views = [view for tab in screen.playground.tabs for view in tab.views]
        examples = {view: view.inputs.pin for view in views if view.inputs}
        await user.command("Take the tour" if which == "tour" else "Tour for teachers")
        for number, stop in enumerate(stops, 1):
            await user.sees(f" {number}/{len(stops)} {stop.title}")
            await settled(user)
            assert " ".join(" ".join(user.lines[3:6]).split()) == styled(screen.text_of(stop)).plain
            view = screen.playground.view
            panel = screen.board if stop.view == CHARTS else screen.playground
            await user.until(lambda panel=panel: panel.region.width == 80)
            if stop.view == CHARTS:
                assert screen.focused is screen.board
            else:
                assert (view.TITLE, screen.focused) == (stop.view, view)
                assert view.own.answer is not None, view.own.note
            if stop.input:
                assert view.pin == (examples[view] if stop.input == EXAMPLE else Pin(stop.input))
            kind, _, part = stop.part.rpartition("/")
            await user.until(lambda part=part: any(part in line for line in user.lines[6:]))
            assert not kind or view.own.answer.head.kind == kind
            user.app.simulate_key("greater_than_sign")
        await user.no_longer_sees(stops[-1].title)
        await user.until(lambda: 0 < screen.board.region.width < 80)
        await user.press("t")
        await user.sees(f" 1/{len(read_tour(task_info(task).tour, run.config()))} ")


async def test_the_tour_keeps_its_place_and_is_in_the_palette_and_the_help(tmp_path):
    async with watching(trained("copy", tmp_path)) as user:
        user.app.simulate_key("t")  # before there are any tabs
        await user.sees("At work")
        user.app.simulate_key("greater_than_sign")
        screen = await settled(user)
        await user.until(lambda: screen.playground.view.TITLE == "Translate")

        await user.press("m", "t")
        await user.no_longer_sees("Your turn")
        assert "t" in [key.label for key in own_keys(screen)]
        await user.press("t")
        await user.sees("Your turn", "< back  > next  t close")

        await user.command("Tour 3: The loss")
        await user.sees("model's surprise", "Loss")
        assert screen.focused is screen.board and not screen.maximized

        await user.press("1", "i")
        await user.sees("esc, then > next")
        await user.press("enter")
        await user.sees("> next  t close")
        await user.press("?")
        await user.sees("Close the tour")
        await user.press("pagedown")
        await user.sees("The tour explains")

        await user.press("escape", "escape")
        await user.sees("Learn")
        user.app.open_runs([screen.run])
        await user.sees("t tour")
        await user.press("t")
        await user.sees("model's surprise")


async def test_a_pack_is_offered_a_tour_and_writes_nowhere_but_the_cache(tmp_path, home):
    packed = find_run(pack(trained("copy", tmp_path).path, tmp_path / "lesson.zip"))
    before = set(home.iterdir())
    async with watching(packed) as user:
        await user.sees("New here?")
    assert set(home.iterdir()) == before


async def test_a_tour_is_offered_once_and_the_offer_goes_by_itself(monkeypatch):
    run = untrained_run("first")
    async with watching(run) as user:
        await user.sees("New here? t starts a short tour")
    async with watching(run) as user:
        await user.sees("t tour")
        assert "New here?" not in user.text
    monkeypatch.setattr(tour, "OFFER_SECONDS", 0.01)
    async with watching(untrained_run("second", "translate")) as user:
        await user.sees("t tour")
        await user.no_longer_sees("New here?")
