"""The Chat view, with a real model behind it."""

import pytest
from msgspec.structs import replace

from tests.engine.tasks.test_chat import base, chats, taught
from tests.tui.widgets.playground.stage import visit
from tx_tui.engine import load
from tx_tui.engine.runs.queries import Chat
from tx_tui.tui.widgets.playground import controller
from tx_tui.tui.widgets.playground.views.generate import view as generate

__all__ = ["base", "chats", "taught"]
TOKENS = 6


@pytest.fixture(autouse=True)
def short_answers_in_parts(monkeypatch):
    monkeypatch.setattr(generate, "WRITTEN_TOKENS", TOKENS)
    monkeypatch.setattr(generate, "PART_SECONDS", 1e-9)


async def test_a_conversation_beside_the_base(taught, monkeypatch):
    model = load(taught.path)

    def assert_answers(text, **options):
        assert [side.answer.text.strip() for side in view.sides] == [
            model.chat(text, base=flag, temperature=0, tokens=TOKENS, **options)
            for flag in (False, True)
        ]

    async with visit(taught, size=(80, 24)) as visitor:
        view = visitor.playground.view
        assert (
            view.TITLE == "Chat" and "base" in visitor.screen and view.pin.truth in visitor.screen
        )
        assert_answers(view.pin.text)
        await visitor.enter("dog 100")
        assert_answers("dog 100")
        await visitor.enter("dog 100")
        assert_answers("dog 100", history=[("dog 100", "red")])
        assert "model: red" in visitor.screen

        await visitor.choose("System prompt")
        await visitor.press(*"Rome", "enter", "backspace")
        assert_answers("dog 100", system="Rome")
        await visitor.press("right")
        assert "What else could have come" in visitor.screen
        await visitor.press("escape", "n")
        assert "type a message" in visitor.screen
        await visitor.enter("[/x] \x1b[1m\\n漢")
        assert_answers(view.pin.text.replace("↵", "\n"), system="Rome")

        asked, ask = [], controller.QueryClient.ask
        monkeypatch.setattr(
            controller.QueryClient,
            "ask",
            lambda client, question, take: (asked.append(question), ask(client, question, take)),
        )
        visitor.playground.follow(status := taught.status())
        visitor.playground.follow(replace(status, state="training", step=99))
        await visitor.settle()
        assert {type(question.query) for question in asked} == {Chat}  # the base never changes

        await visitor.show([tab.title for tab in visitor.playground.tabs].index("Batch"))
        row = visitor.playground.view.own.answer.rows[0]
        scored = "".join(token.text for token in row if token.scored)
        assert scored.startswith(("red", "blue")) and scored.endswith("<done>↵")
        assert "scored" in visitor.screen
