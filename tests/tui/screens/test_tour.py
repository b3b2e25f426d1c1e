import re

import pytest

from tests.engine import small
from tests.tui.driving import untrained_run, watching
from tx_tui.engine import pack
from tx_tui.engine.config.presets import TASKS, task_info
from tx_tui.engine.runs.collection import find_run
from tx_tui.engine.tasks.tour import CHARTS, EXAMPLE, read_tour
from tx_tui.tui.screens import tour
from tx_tui.tui.shell.command_palette import commands_of
from tx_tui.tui.shell.keys import own_keys, shown_nodes
from tx_tui.tui.widgets.dashboard.tour_bar import styled
from tx_tui.tui.widgets.playground.field import Pin

KEYS = {"Esc": "escape", "Enter": "enter", "Space": "space", "Backspace": "backspace"}
KEYS |= {"←": "left", "→": "right", "↑": "up", "↓": "down", "[": "left_square_bracket"}


def trained(task, tmp_path):
    changes = {"steps": 2, "validations": 1}
    if task != "copy":
        changes |= {"data": small.write_text(tmp_path / "mine.txt", 100), "context": 64}
    return small.train(small.new_run(task, **changes))


async def settled(user):
    screen = user.app.screen
    await user.until(lambda: screen.playground and not screen.playground.waiting)
    return screen


def declared_keys(screen):
    """Also those that wait for a state, as Space does for training."""
    nodes = [cls for node in shown_nodes(screen) for cls in type(node).__mro__]
    bindings = (binding for cls in nodes for binding in vars(cls).get("BINDINGS", ()))
    return {key for binding in bindings for key in binding.key.split(",")}


@pytest.mark.parametrize("task", TASKS)
def test_every_text_is_two_lines_at_80_columns(task):
    for stop in read_tour(task_info(task).tour):
        assert len(styled(stop.text).wrap(78)) <= 2, stop.title


@pytest.mark.parametrize("task", ["cicero", "copy", "gpt"])
async def test_each_stop_opens_its_view_and_names_keys_that_are_there(task, tmp_path, monkeypatch):
    run = trained(task, tmp_path)
    stops = read_tour(task_info(task).tour)  # those for other settings too
    monkeypatch.setattr(tour, "read_tour", lambda page, _: read_tour(page))
    async with watching(run) as user:
        screen = await settled(user)
        views = [view for tab in screen.playground.tabs for view in tab.views]
        examples = {view: view.inputs.pin for view in views if view.inputs}
        for number, stop in enumerate(stops, 1):
            user.app.simulate_key("greater_than_sign" if number > 1 else "T")
            await user.sees(f" {number}/{len(stops)} {stop.title}")
            await settled(user)
            assert " ".join(" ".join(user.lines[3:5]).split()) == styled(stop.text).plain
            view = screen.playground.view
            if stop.view == CHARTS:
                assert screen.focused is screen.board
            else:
                assert (view.TITLE, screen.focused) == (stop.view, view)
                assert view.own.answer is not None, view.own.note
            if stop.input:
                assert view.pin == (examples[view] if stop.input == EXAMPLE else Pin(stop.input))
            kind, _, part = stop.part.rpartition("/")
            await user.until(lambda part=part: any(part in line[36:] for line in user.lines[5:]))
            assert not kind or view.own.answer.head.kind == kind
            named = re.findall(r"`(\w+|.)`", stop.text)
            keys = {
                KEYS.get(name, name)
                for name in named
                if name in KEYS or re.fullmatch("[a-z]", name)
            }
            assert keys <= declared_keys(screen), stop.title
        await user.press(">")
        await user.no_longer_sees(stops[-1].title)
        await user.press("T")
        await user.sees(f" 1/{len(stops)} ")


async def test_the_tour_keeps_its_place_and_is_in_the_palette_and_the_help(tmp_path):
    async with watching(trained("copy", tmp_path)) as user:
        user.app.simulate_key("T")  # before there are any tabs
        await user.sees("Welcome")
        user.app.simulate_key("greater_than_sign")
        screen = await settled(user)
        await user.until(lambda: screen.playground.view.TITLE == "Words")

        await user.press("m", "T")
        await user.no_longer_sees("Pairs")
        assert "T" in [key.label for key in own_keys(screen)]
        await user.press("T")
        await user.sees("Pairs", "< back  > next  T close")

        command = next(each for each in commands_of(screen) if each.title.endswith("The loss"))
        command.callback()
        await user.sees("mean surprise", "Loss")
        assert screen.focused is screen.board and not screen.maximized

        await user.press("1", "i")
        await user.sees("esc, then > next")
        await user.press("escape", "?")
        await user.sees("T starts a tour")

        await user.press("escape", "escape")
        await user.sees("Learn")
        user.app.open_runs([screen.run])
        await user.sees("T tour")
        await user.press("T")
        await user.sees("mean surprise")


async def test_a_pack_is_offered_a_tour_and_writes_nowhere_but_the_cache(tmp_path, home):
    packed = find_run(pack(trained("copy", tmp_path).path, tmp_path / "lesson.zip"))
    before = set(home.iterdir())
    async with watching(packed) as user:
        await user.sees("New here?")
    assert set(home.iterdir()) == before


async def test_a_tour_is_offered_once_and_the_offer_goes_by_itself(monkeypatch):
    run = untrained_run("first")
    async with watching(run) as user:
        await user.sees("New here? T starts a tour")
    async with watching(run) as user:
        await user.sees("T tour")
        assert "New here?" not in user.text
    monkeypatch.setattr(tour, "OFFER_SECONDS", 0.01)
    async with watching(untrained_run("second", "translate")) as user:
        await user.sees("T tour")
        await user.no_longer_sees("New here?")
