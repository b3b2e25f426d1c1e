import json

from tests.engine.tasks.test_chat import base, chats, taught
from tx_tui.engine import load

__all__ = ["base", "chats", "taught"]
GREEDY = "--temperature", 0, "--tokens", 6


def test_each_line_is_answered_and_a_text_is_one_message(tx, taught):
    model = load(taught.path)
    lines = tx("chat", taught.name, *GREEDY, "--json", stdin=b"dog 100\r\n\r\ndog 101\r\n").out
    assert [json.loads(line) for line in lines.splitlines()] == [
        {"text": text} for text in ("red", "", "red")
    ]
    assert tx("chat", taught.name, *GREEDY, stdin=b"dog 100\n\ndog 101").out == "red\n\nred\n"
    expected = model.chat("a\nb", system="Rome", base=True, temperature=0, tokens=6)
    asked = tx("chat", taught.name, "a\nb", "--system", "Rome", "--base", *GREEDY, "--json")
    assert asked.json() == {"text": expected}


def test_what_cannot_be_answered_is_refused_once(tx, trained, base):
    assert "no chat template" in tx("chat", trained("copier"), stdin=b"a\nb\n").refusal()
    assert "no adapter" in tx("chat", base, "--base", stdin=b"a\nb\n").refusal()
    assert "temperature" in tx("chat", base, "--temperature", -1, stdin=b"a\nb\n").refusal()


def test_the_preview_counts_in_the_models_own_tokens(tx, base, chats):
    options = "--task", "chat", "--set", f"from={base}", "--set", "context=100"
    assert "1 conversation of more than 100 tokens" in tx("data", "preview", chats, *options).out
