"""From a conversation to its ids and its loss mask. Training, scoring and chat all pass here."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property, singledispatch
from typing import Any, NamedTuple

import jinja2
import numpy as np
from numpy.typing import NDArray

from tx_tui.corpora.common.printable import printable
from tx_tui.corpora.errors import UserError
from tx_tui.corpora.records import Message
from tx_tui.corpora.tokenization.tokenizer import Tokenizer

PLAIN_TEMPLATE = (
    "{% for message in messages %}"
    "{{ message.role | capitalize }}: {{ message.content | trim }}"
    "{{ (eos_token if message.role == 'assistant' else '') + '\n' }}"
    "{% endfor %}"
    "{{ 'Assistant:' if add_generation_prompt else '' }}"
)
"""The chat template for a model that has none of its own."""

# Noncharacters, which no text should have, mark where each message ends up in the rendered text.
_MARK = "\ufdd2{}\ufdd3"
_MARKS = re.compile(_MARK.format(r"(\d+)"))

Turns = list[dict[str, Any]]
Spans = Sequence[tuple[int, int]]


class TemplateRefusal(UserError):
    def __init__(self, cause: str) -> None:
        self.cause = printable(cause.strip().partition("\n")[0])[:100].rstrip(".")
        super().__init__(f"The model's chat template refuses this conversation: {self.cause}.")


class Encoded(NamedTuple):
    ids: list[int]
    scored: NDArray[np.bool_]


class ChatTemplate(ABC):
    @abstractmethod
    def _render(self, turns: Turns, tools: Turns | None, add_generation_prompt: bool) -> str: ...

    @abstractmethod
    def _tokens(self, text: str) -> tuple[list[int], Spans]:
        """Returns the ids, and the characters that each one covers."""

    @abstractmethod
    def _is_special(self, id: int) -> bool: ...

    def prompt(self, messages: Sequence[Message]) -> list[int]:
        """Returns the ids after which the model writes its answer."""
        return self._tokens(self._text(messages, add_generation_prompt=True))[0]

    def encode(self, messages: Sequence[Message]) -> Encoded:
        """Returns the ids of the whole conversation. Each answer is scored, with its turn's end.

        A template may rewrite earlier turns, as by dropping their reasoning, so the answers are
        looked for in the whole text, and not by rendering one turn after another.
        """
        text, ends = self._located(messages)
        ids, spans = self._tokens(text)
        starts, stops = np.array(spans).T
        scored = np.zeros(len(ids), bool)
        for at, message in enumerate(messages):
            if message.role == "tool" and at not in ends:
                raise TemplateRefusal("it leaves out a tool's result")
            calls = _calls(message)
            if message.role != "assistant" or not message.is_learnt or not (calls or at in ends):
                continue
            start = self._answer_start(messages, at, text, ends)
            if calls:
                before_next = text[: ends.get(at + 1, len(text))]
                kept: Sequence[int] = [self._calls_end(messages[: at + 1], before_next, start)]
            else:
                kept = _with_and_without_space(message, text, ends[at])
            stop, end = max((_past(self._closing, text, end), end) for end in kept)
            first, last = np.searchsorted(stops, [start, stop], "right")
            # The token after an answer ends it, even if the last turn ends with another.
            scored[first : max(last, np.searchsorted(starts, end) + 1)] = True
        scored[0] = False  # nothing comes before it
        if not scored.any():
            raise TemplateRefusal("it leaves out every answer")
        return Encoded(ids, scored)

    def _answer_start(
        self, messages: Sequence[Message], at: int, text: str, ends: dict[int, int]
    ) -> int:
        if at - 1 in ends and (before := messages[at - 1]).role in ("user", "tool"):
            opening = self._opening if before.role == "user" else self._after(messages[:at], True)
            asked = _with_and_without_space(before, text, ends[at - 1])
            return max(_past(opening, text, end) for end in asked)
        if at in ends and text.endswith(content := messages[at].content.strip(), 0, ends[at]):
            return ends[at] - len(content)
        raise TemplateRefusal("an answer follows no question")

    def _calls_end(self, messages: Sequence[Message], text: str, start: int) -> int:
        """Returns where the last message's tool calls end: at the token that ends any answer."""
        ids, spans = self._tokens(self._closing)
        end = -1
        if self.turn_end is not None and self._text(messages, False).endswith(self._closing):
            end = text.find(self._closing[: spans[ids.index(self.turn_end)][1]], start)
        names = (call["function"]["name"] for call in _calls(messages[-1]))
        if end < 0 or not all(name in text[start:end] for name in names):
            raise TemplateRefusal("it leaves out tool calls, or ends them unlike answers")
        return end

    @cached_property
    def turn_end(self) -> int | None:
        """The token with which the model ends an answer, if the template has one."""
        return next(filter(self._is_special, self._tokens(self._closing)[0]), None)

    @cached_property
    def _opening(self) -> str:
        """The text between a question and what the model writes."""
        return self._after([Message("user", "Q")], add_generation_prompt=True)

    @cached_property
    def _closing(self) -> str:
        """The text after the last answer."""
        return self._after([Message("user", "Q"), Message("assistant", "A")], False)

    def _after(self, messages: Sequence[Message], add_generation_prompt: bool) -> str:
        """Returns the text that follows the last message's own."""
        text, ends = self._located(messages, add_generation_prompt)
        return text[ends.get(len(messages) - 1, len(text)) :]

    def _located(
        self, messages: Sequence[Message], add_generation_prompt: bool = False
    ) -> tuple[str, dict[int, int]]:
        """Returns the text, and where in it each message ends, without its trailing space."""
        marked = [
            each if each.role == "system" or _calls(each) else _marked(each, at)
            for at, each in enumerate(messages)
        ]
        parts = _MARKS.split(self._text(marked, add_generation_prompt))
        text = self._text(messages, add_generation_prompt)
        if "".join(parts[::2]) != text:
            raise TemplateRefusal("the end of a message can't be found in its text")
        ends = np.cumsum(list(map(len, parts[:-1:2]))).tolist()
        return text, dict(zip(map(int, parts[1::2]), ends, strict=True))

    def _text(self, messages: Sequence[Message], add_generation_prompt: bool) -> str:
        turns: Turns = [{"role": m.role, "content": m.content} | _tool_use(m) for m in messages]
        tools = turns[0].pop("tools", None)
        try:
            return self._render(turns, tools, add_generation_prompt)
        except Exception as error:  # a template is a program, and can raise anything
            raise TemplateRefusal(str(error)) from None


def _tool_use(message: Message) -> dict[str, Any]:
    return json.loads(message.tool_use) if message.tool_use else {}


def _calls(message: Message) -> Turns:
    calls: Turns = _tool_use(message).get("tool_calls", [])
    return calls


def _marked(message: Message, at: int) -> Message:
    text = message.content
    return message._replace(content=text.rstrip() + _MARK.format(at) + _trailing_space(text))


def _trailing_space(text: str) -> str:
    return text[len(text.rstrip()) :]


def _with_and_without_space(message: Message, text: str, end: int) -> tuple[int, int]:
    """Returns where the message may end: some templates trim it, and others don't."""
    return end, _past(_trailing_space(message.content), text, end)


def _past(expected: str, text: str, start: int) -> int:
    """Returns how far `text` goes on from `start` as `expected` does."""
    same = list(map(str.__eq__, expected, text[start : start + len(expected)]))
    return start + [*same, False].index(False)


class PlainTemplate(ChatTemplate):
    """The plain chat template, for one of our own vocabularies."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._backend, self._eos = tokenizer.backend, tokenizer.special.eos
        self._template = jinja2.Template(PLAIN_TEMPLATE)

    def _render(self, turns: Turns, tools: Turns | None, add_generation_prompt: bool) -> str:
        eos = self._backend.id_to_token(self._eos)
        text: str = self._template.render(
            messages=turns, add_generation_prompt=add_generation_prompt, eos_token=eos
        )
        return text

    def _tokens(self, text: str) -> tuple[list[int], Spans]:
        encoding = self._backend.encode(text)
        return encoding.ids, encoding.offsets

    def _is_special(self, id: int) -> bool:
        return id == self._eos


@singledispatch
def template_of(tokenizer: Tokenizer) -> ChatTemplate:
    """Returns a tokenizer's chat template. A pretrained model's tokenizer registers its own."""
    return PlainTemplate(tokenizer)
