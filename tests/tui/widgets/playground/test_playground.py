"""The playground as a user works it, in the 42x20 cells that it has on an 80x24 terminal."""

import re

import pytest
from rich.segment import Segment
from textual.events import Paste

from tests.tui.widgets.playground.stage import visit
from tx_tui.engine.runs import queries as q
from tx_tui.engine.runs.status import Activity
from tx_tui.tui.shell.ascii import AsciiFilter
from tx_tui.tui.widgets.playground.field import MAX_CHARACTERS
from tx_tui.tui.widgets.playground.throttle import POLL_SECONDS


def last(visitor, kind):
    return [asked.query for asked in visitor.client.asked if isinstance(asked.query, kind)][-1]


@pytest.mark.parametrize("model", ["masked", "translator"])
async def test_every_view_opens_with_an_answer_a_caption_and_its_step(model, request):
    to_ascii = AsciiFilter()
    async with visit(request.getfixturevalue(model), ascii_only=True) as visitor:
        for index, tab in enumerate(visitor.playground.tabs):
            if index:
                await visitor.show(index)
            for view in tab.views:
                assert visitor.playground.view is view is visitor.app.focused
                assert view.own.answer is not None and view.HELP
                assert any(caption in visitor.screen for caption in view.CAPTIONS)
                assert "step 10" in visitor.screen
                assert "Model" in visitor.screen.splitlines()[0]
                drawn = to_ascii.apply([Segment(line.plain) for line in view.lines], None)
                assert all(segment.text.isascii() for segment in drawn)
                await visitor.press("o")


async def test_the_cursor_moves_the_mask_and_w_keeps_one(masked):
    async with visit(masked) as visitor:
        assert "✓ bene" in visitor.screen
        await visitor.press("right")
        assert last(visitor, q.FillMask).text == "si vales, bene [MASK]"
        assert "✓ est" in visitor.screen
        await visitor.press("x", "right")
        assert last(visitor, q.FillMask).text == "[MASK] vales, bene [MASK]"
        assert "MASK 1 was si" in visitor.screen and "MASK 2 was est" in visitor.screen


async def test_the_field_takes_letters_pastes_and_earlier_inputs(masked):
    async with visit(masked) as visitor:
        await visitor.press("enter", "z", "e", "o", "enter")
        assert last(visitor, q.FillMask).text == "[MASK]"
        assert visitor.playground.view.pin.text == "zeo" and visitor.app.counted == 0
        await visitor.press("up", "enter", "escape", "z")
        assert visitor.playground.view.pin.truth == "bene" and visitor.app.counted == 1

        await visitor.enter("una\r\n[bold]\x1b[/x] MASK\ntres")
        assert last(visitor, q.FillMask).text == "una [bold][/x] [MASK] tres"
        assert "[bold][/x]" in visitor.screen

        await visitor.press("i")
        visitor.app.post_message(Paste("a" * (MAX_CHARACTERS + 1)))
        await visitor.until(lambda: visitor.app.notified)
        assert visitor.app.focused.value == "una [bold][/x] MASK tres"


async def test_tab_never_lands_in_the_field(masked):
    async with visit(masked) as visitor:
        await visitor.press("i", "escape", "tab", "tab")
        assert visitor.app.screen.focus_chain == [visitor.playground.view]


async def test_an_example_comes_with_its_truth_and_attention_shares_it(masked):
    async with visit(masked) as visitor:
        await visitor.show(1)
        await visitor.press("e", "e")
        assert "MASK was tua" in visitor.screen
        await visitor.show(2)
        assert last(visitor, q.Attend).text == "epistula 2 [MASK] venit"


async def test_translation_takes_a_beam_and_a_reference(translator):
    async with visit(translator) as visitor:
        assert "chrF 61" in visitor.screen and "The 3 best" in visitor.screen
        await visitor.press("left", "left", "left")
        assert "greedy" in visitor.screen and "best" not in visitor.screen
        await visitor.enter("zwei zzz => two dogs")
        assert last(visitor, q.Translate) == q.Translate("zwei zzz", 1, "two dogs")
        assert "zzz is unknown; try fero" in visitor.screen


async def test_attention_opens_on_the_clearest_head_and_both_views_share_the_choice(translator):
    async with visit(translator) as visitor:
        await visitor.enter("1 2 3 4 5 6")
        await visitor.show(2)
        assert "cross · layer 2/2 · head 3/4" in visitor.screen
        await visitor.press("down")
        assert "2 → 1 100%" in visitor.screen
        await visitor.press("a", "o", "up", "left", "o")
        assert "encoder · layer 1/2 · head 2/4" in visitor.screen


async def test_neighbours_and_points_lead_to_other_words(masked):
    async with visit(masked) as visitor:
        await visitor.show(1)
        await visitor.press("down", "right")
        assert last(visitor, q.Neighbors).text == "fero1"
        await visitor.press("left")
        assert last(visitor, q.Neighbors).text == "fero"

        await visitor.press("o", "right")
        chosen, points = visitor.playground.view.chosen, visitor.playground.view.points
        assert f"{chosen}: {chosen}0 0.90" in visitor.screen
        await visitor.press("enter")
        assert last(visitor, q.Pca) == q.Pca((chosen,), previous=tuple(points))


async def test_the_mouse_chooses_tabs_views_and_words(masked):
    async def click(text, row):
        await visitor.pilot.click(offset=(visitor.screen.splitlines()[row].index(text), row))
        await visitor.settle()

    async with visit(masked) as visitor:
        await click("vales", 4)
        assert last(visitor, q.FillMask).text == "si [MASK], bene est"
        await click("Emb", 0)
        await click("Vector", 1)
        assert "16 numbers · length 1.41" in visitor.screen
        await click("fero", 3)
        assert visitor.app.focused.value == "fero"


async def test_another_model_stands_beside_the_run(masked):
    async with visit(masked, size=(100, 24)) as visitor:
        visitor.playground.compare_with("hf:big/bert")
        visitor.playground.replay_step = 5
        await visitor.settle()
        [heading] = [line for line in visitor.screen.splitlines() if "hf:big/bert" in line]
        assert "latin · step 5" in heading
        other = visitor.playground._controller.clients[1]
        assert {asked.step for asked in other.asked} == {None}

        visitor.playground.compare_with("no-such-run")
        await visitor.until(lambda: visitor.app.notified)
        assert not other.closed
        visitor.playground.compare_with(None)
        await visitor.settle()
        assert other.closed and "hf:big/bert" not in visitor.screen


async def test_a_wait_and_a_refusal_are_explained(masked):
    async with visit(masked) as visitor:
        client = visitor.client
        client.held, client.activity = True, Activity("Downloading [/x]", 1, 4)
        visitor.playground.action_show(4)
        await visitor.until(lambda: "Downloading [/x] 25%" in visitor.screen)
        client.held, client.refusal = False, q.Refusal("No [bold]checkpoint yet.")
        await visitor.settle()
        assert "! No [bold]checkpoint yet." in visitor.screen
    assert client.closed


async def test_an_idle_playground_neither_polls_nor_paints(masked, monkeypatch):
    async with visit(masked) as visitor:
        await visitor.press("i")
        await visitor.pilot.pause()
        polls, ticks = visitor.client.polls, []
        visitor.app.set_interval(POLL_SECONDS, lambda: ticks.append(1))
        await visitor.until(lambda: len(ticks) > 3)
        assert visitor.client.polls == polls
        assert not visitor.app.focused.cursor_blink
        painted = []
        monkeypatch.setattr(visitor.playground.view, "refresh", lambda *_, **__: painted.append(1))
        await visitor.press("enter")
        assert visitor.playground.view.lines and not painted


async def test_a_batch_opens_on_a_padded_row_and_both_views_share_the_row(masked):
    async with visit(masked) as visitor:
        await visitor.show(3)
        assert re.findall(r"row \d+ of 16", visitor.screen)[0] == "row 15 of 16"
        await visitor.press("right", "o")
        assert re.findall(r"row \d+ of 16", visitor.screen)[0] == "row 1 of 16"


async def test_an_empty_sentence_is_met_with_advice(masked, translator):
    async with visit(masked) as visitor:
        await visitor.enter(" ")
        assert "Type a sentence, with [MASK]" in visitor.screen
        await visitor.press("o")
        assert "Type a sentence: the model" in visitor.screen
    async with visit(translator) as visitor:
        await visitor.enter("=> a dog")
        assert "Type a sentence to translate" in visitor.screen


async def test_only_a_run_offers_examples(masked):
    for target, offered in ((masked, True), ("hf:big/mt", False)):
        async with visit(target) as visitor:
            assert ("e example" in visitor.screen) == offered


async def test_both_translations_are_in_sight_on_a_small_terminal(translator):
    async with visit(translator, beside="hf:big/mt") as visitor:
        await visitor.enter("ein großer hund läuft über die wiese => a dog")
        assert visitor.screen.count("chrF 61") == 2
