"""The Generate view, with a real model behind it."""

import pytest
from msgspec.structs import replace
from rich.cells import cell_len

from tests.engine import small
from tests.tui.widgets.playground.stage import visit
from tx_tui.engine import load
from tx_tui.tui.widgets.playground.views.generate import view as generate

TOKENS = 24


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(generate, "WRITTEN_TOKENS", TOKENS)
    monkeypatch.setattr(generate, "PART_SECONDS", 0.002)
    text = small.write_text(tmp_path / "text.txt", sentences=40)
    return small.once("writer", lambda: small.train(small.new_run("gpt", data=text, context=32)))


def written(view):
    return "".join(token.drawn.text for token in view.tokens)


async def test_the_text_comes_in_parts_and_is_what_the_api_writes(run):
    model = load(run.path)
    async with visit(run) as visitor:
        view = visitor.playground.view
        await visitor.enter("et\\nnon")
        assert written(view) == model.generate("et\nnon", tokens=TOKENS, seed=0)
        assert sorted(view.own.past) == [checkpoint.step for checkpoint in run.checkpoints()]
        assert "Versions, by step" in visitor.screen

        await visitor.press("up")
        for _ in range(2):
            await visitor.choose("Top-k")
        await visitor.press("n")
        assert "T 1, top 10" in visitor.screen
        sampling = {"temperature": 1, "top_k": 10, "seed": 1}
        assert written(view) == model.generate("et\nnon", tokens=TOKENS, **sampling)

        await visitor.enter("et\n    non\n\tsed ")
        assert view.pin.text == "et↵    non↵⇥sed"

        await visitor.enter("[/x] \x1b[1m 漢字 e\u0301 " * 9)
        assert "unknown" in visitor.screen
        assert max(cell_len(line.plain) for line in view.lines) <= view.size.width


async def test_a_chosen_token_holds_the_text_and_another_can_take_its_place(run):
    async with visit(run) as visitor:
        view, status = visitor.playground.view, run.status()
        visitor.playground.follow(status)
        before = view.tokens
        await visitor.press("right", "right", "right")
        assert "What else could have come" in visitor.screen
        visitor.playground.follow(replace(status, state="training", step=99))
        assert not visitor.playground.waiting

        await visitor.press("down")
        taken = before[2].likeliest[view.chosen]
        assert taken != before[2].drawn
        await visitor.press("enter")
        assert view.tokens[:2] == before[:2]
        assert (view.tokens[2].drawn, len(view.tokens)) == (taken, 3 + TOKENS)
        await visitor.press("g")
        assert len(view.tokens) == 3 + 2 * TOKENS
        await visitor.press("backspace", "backspace")
        assert written(view) == "".join(token.drawn.text for token in before)


async def test_a_text_on_its_way_spares_the_chosen_token_and_comes_once_that_is_left(run):
    async with visit(run) as visitor:
        playground, view, status = visitor.playground, visitor.playground.view, run.status()
        playground.follow(replace(status, state="training"))
        await visitor.settle()
        playground.follow(status)
        assert playground.waiting
        view.pick(2)
        await visitor.settle()
        assert view.cursor == 2

        await visitor.press("escape")
        playground.follow(status)
        assert playground.waiting


async def test_a_model_beside_goes_on_from_the_same_text(run):
    async with visit(run, beside=run, size=(80, 20)) as visitor:
        view = visitor.playground.view
        assert view.sides[1].answer.text == written(view)
        await visitor.press("g")
        assert [len(side.answer.tokens) for side in view.sides] == [TOKENS, TOKENS]
        assert view.question(view.sides[1]).text == view.pin.text + written(view).removesuffix(
            view.own.answer.text
        )


async def test_the_batch_shows_each_token_above_the_next_and_the_causal_mask(run):
    async with visit(run) as visitor:
        await visitor.show([tab.title for tab in visitor.playground.tabs].index("Batch"))
        lines = [line.plain.split() for line in visitor.playground.view.lines]
        reads, writes = (next(x for x in lines if x[0] == lead) for lead in ("reads", "writes"))
        assert reads[2:] == writes[1:-1]
        await visitor.press("o")
        assert "1110000000000000" in visitor.screen.replace(" ", "")
