import io
import json
import sys

import pytest
from rich.segment import Segment
from textual import events

from tests.engine.logs.made_up import history_of, points
from tx_tui.tui.app import TxTuiApp
from tx_tui.tui.cli.output import say, say_json
from tx_tui.tui.shell import encoding
from tx_tui.tui.shell.ascii import AsciiFilter


def charts():
    return TxTuiApp(histories=[history_of(points("loss", [3, 2, 1]))])


async def test_two_clicks_outside_the_palette_close_only_the_palette():
    async with charts().run_test(size=(80, 24)) as pilot:
        screen = pilot.app.screen
        await pilot.press("ctrl+p")
        palette = pilot.app.screen
        for _ in range(3):
            palette.post_message(events.Click(palette, 0, 0, 0, 0, 1, False, False, False, 0, 0))
        await pilot.pause()
        assert palette is not screen and pilot.app.screen is screen


@pytest.mark.parametrize("size", [(3, 10), (10, 3)])
async def test_lists_are_paged_in_a_window_that_has_no_room_for_them(size):
    async with charts().run_test(size=size) as pilot:
        for key in "slash", "ctrl+p":
            await pilot.press(key, "pageup", "pagedown", "down", "pageup", "escape")
        assert pilot.app.is_running


def test_the_screen_keeps_its_columns_in_latin_1_and_says_what_it_lacks():
    losses = []
    narrow = AsciiFilter("latin-1", lambda: losses.append(1))
    assert narrow.apply([Segment("─é")], None)[0].text == "-é" and not losses
    assert narrow.apply([Segment("αβ 字")], None)[0].text == "?? ??" and losses == [1]


def test_commands_lose_no_letter_in_latin_1(monkeypatch, capfd):
    out = io.TextIOWrapper(io.BytesIO(), "latin-1", write_through=True)
    monkeypatch.setattr(sys, "stdout", out)
    monkeypatch.setattr(sys, "stderr", None)
    encoding._say_so.cache_clear()
    encoding.escape_what_is_lacking()
    say("é → α")
    say_json("éα😀")
    text, as_json = out.buffer.getvalue().splitlines()
    assert text == b"\xe9 > \\u03b1" and json.loads(as_json) == "éα😀"
    assert "LC_ALL" in capfd.readouterr().err
