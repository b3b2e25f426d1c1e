"""Messages between a user and an assistant, in the layouts that people keep them in."""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from tx_tui.corpora.errors import Caution, UserError
from tx_tui.corpora.readers.columns import by_name
from tx_tui.corpora.readers.file_reader import FileReader
from tx_tui.corpora.readers.folders import FileChoice
from tx_tui.corpora.record_types.base import Fit, WholeRecords
from tx_tui.corpora.record_types.pairs import (
    PairColumns,
    SentencePairs,
    are_tables,
    loosely,
    parallel_rows,
)
from tx_tui.corpora.records import Conversation, Message, Pair, Records
from tx_tui.corpora.spec import DataSpec, Progress
from tx_tui.corpora.summary import counted

if TYPE_CHECKING:
    from tx_tui.corpora.tokenization.corpus import Split, TokenizedCorpus
    from tx_tui.corpora.tokenization.tokenizer import Tokenizer

# The parts of a record, each with the usual names of its column, best first.
_PARTS = {
    "messages": ("messages", "conversations", "conversation"),
    "question": ("instruction", "prompt", "question", "query", "user", "human", "input"),
    "answer": ("output", "completion", "response", "answer", "assistant", "chosen"),
    "input": ("input", "context"),
    "system": ("system", "system_prompt"),
    "history": ("history",),
}
_PARTS_BY_COUNT = {1: ["messages"], 2: ["question", "answer"], 3: ["question", "input", "answer"]}
_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "model", "bot"), "assistant"),
}
_NO_EXCHANGE = "conversations without a question and its answer"
_NOT_TEXT = "conversations with tool calls, pictures or unknown roles"
_NO_MESSAGES = "rows with no list of messages"


class _Unusable(Exception):
    """A record can't be used. The argument is the name under which it is counted as dropped."""


@dataclass(frozen=True)
class ConversationColumns(PairColumns):
    parts: list[str] = field(default_factory=_PARTS_BY_COUNT[2].copy)
    """What each chosen column holds. `columns` sets this and `usual_parts`."""
    usual_parts: list[str] = field(default_factory=list)
    """The parts whose columns have their usual names."""

    counts = (2, 1, 3)
    example = "one with messages, or QUESTION,ANSWER, or INSTRUCTION,INPUT,ANSWER"
    too_few = "give it a column of messages, or one for the question and one for the answer"
    nested = True

    @property
    def wanted(self) -> str:
        return "the messages, or the questions and their answers"

    def named(self, names: Sequence[str]) -> list[int]:
        return list(self._usual_parts(names).values()) or super().named(names)

    def columns(self, names: Sequence[str]) -> list[int]:
        found = super().columns(names)
        self.usual_parts[:] = self._usual_parts(names)
        self.parts[:] = self.usual_parts or _PARTS_BY_COUNT[len(found)]
        return found

    def are_for_something_else(self, names: Sequence[str]) -> bool:
        """Whether each row is one message, so that no conversation has a known end."""
        is_of_messages = any(by_name(name, names) for name in ("role", "from"))
        return is_of_messages or super().are_for_something_else(names)

    def _usual_parts(self, names: Sequence[str]) -> dict[str, int]:
        found: dict[str, int] = {}
        for part, usual in () if self.spec.columns else _PARTS.items():
            columns = (column for name in usual for column in by_name(name, names))
            if free := [column for column in columns if column not in found.values()]:
                found[part] = free[0]
        return found if "messages" in found or {"question", "answer"} <= found.keys() else {}


class Conversations(WholeRecords[Conversation]):
    description = "conversations"
    advice = "Messages, ShareGPT or Alpaca as JSON, or a table of questions and answers."
    groups = "conversations with different questions"
    columns = ConversationColumns
    also_takes = ("pairs",)

    def files(self, spec: DataSpec) -> FileChoice:
        return SentencePairs().files(spec)

    def read(
        self, reader: FileReader[Conversation], paths: Sequence[Path], split: str = "train"
    ) -> None:
        if not are_tables(paths):
            _add(reader.records, split, _PARTS_BY_COUNT[2], parallel_rows(reader, paths))
            return
        for file in reader.opened(paths):
            choice = cast(ConversationColumns, file.choice)
            _add(reader.records, split, choice.parts, (cells for _, cells in reader.rows(file)))
            reader.records.has_usual_names |= bool(choice.usual_parts)

    def fit(self, records: Records[Conversation]) -> Fit:
        """Judges by the columns' names, since any pairs can be read as questions and answers."""
        return Fit.DECLARED if records.has_usual_names else Fit.POSSIBLE

    def converted(self, records: Records[Pair]) -> Records[Conversation]:
        converted = cast(Records[Conversation], replace(records, splits={}))
        for split, pairs in records.splits.items():
            _add(converted, split, _PARTS_BY_COUNT[2], pairs)
        return converted

    def shown(self, record: Conversation) -> list[str]:
        return [" ".join(message.content.split()) for message in record]

    def key(self, record: Conversation) -> tuple[str, ...]:
        return tuple(loosely(message.content) for message in record)

    def group(self, record: Conversation) -> tuple[str, ...]:
        return tuple(loosely(each.content) for each in record if each.role != "assistant")

    def tokenize(
        self,
        records: Records[Conversation],
        spec: DataSpec,
        given: Tokenizer | None,
        progress: Progress,
    ) -> TokenizedCorpus:
        from tx_tui.corpora.tokenization.chat.conversations import tokenize_conversations

        if given is None:
            raise UserError("Conversations are read in the tokens of a model: name one with --from")
        return tokenize_conversations(records, given, progress)

    def encode(
        self,
        records: Records[Conversation],
        spec: DataSpec,
        tokenizer: Tokenizer,
        progress: Progress,
    ) -> Split:
        from tx_tui.corpora.tokenization.chat.conversations import encode_conversations

        split = encode_conversations(list(records.all()), tokenizer, records.dropped, progress)
        for what, count in (+records.dropped).items():
            warnings.warn(f"The scores leave out {counted(count, what)}.", Caution, stacklevel=4)
        return split

    def split_class(self) -> type[Split]:
        from tx_tui.corpora.tokenization.chat.conversations import ConversationSplit

        return ConversationSplit


def _add(
    records: Records[Conversation], split: str, parts: list[str], rows: Iterable[Sequence[Any]]
) -> None:
    kept = records.splits.setdefault(split, [])
    for cells in rows:
        try:
            if any(cells):
                kept.append(_conversation(dict(zip(parts, cells, strict=True))))
        except _Unusable as cause:
            records.dropped[str(cause)] += 1


def _conversation(row: dict[str, Any]) -> Conversation:
    if row.get("messages") or "question" not in row:
        messages = _listed(row["messages"])
    else:
        messages = list(_exchange(row))
    if (system := _text(row.get("system"))).strip() and messages[0].role != "system":
        messages.insert(0, Message("system", system))
    messages = [each for each in messages if each.role != "system" or each.content.strip()]
    while messages and not (messages[-1].role == "assistant" and messages[-1].is_learnt):
        messages.pop()  # nothing is learnt from what follows the last answer
    if not any(m.role == "user" for m in messages) or not all(m.content.strip() for m in messages):
        raise _Unusable(_NO_EXCHANGE)
    return tuple(messages)


def _exchange(row: dict[str, Any]) -> Iterator[Message]:
    """Yields the messages of a row in a layout like Alpaca's.

    As in TRL, a cell may list messages.
    """
    question, answer = row["question"], row.get("answer")
    for earlier in row["history"] if isinstance(row.get("history"), list) else ():
        if isinstance(earlier, list):
            yield from map(Message, ("user", "assistant"), map(_text, earlier))
        else:
            yield _message(earlier)
    answers = _listed(answer) if isinstance(answer, list) else [Message("assistant", _cell(answer))]
    if answers[0].role == "assistant":  # or else they repeat the question
        if isinstance(question, list):
            yield from _listed(question)
        else:
            texts = _cell(question), _cell(row.get("input"))
            yield Message("user", "\n\n".join(filter(None, texts)))
    yield from answers


def _listed(cell: object) -> list[Message]:
    if isinstance(cell, str):  # in a table that has no lists
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell)
    if not (cell and isinstance(cell, list)):
        raise _Unusable(_NO_MESSAGES)
    return list(map(_message, cell))


def _message(item: object) -> Message:
    if not isinstance(item, dict):
        raise _Unusable(_NO_MESSAGES)
    fields = {key.lower(): value for key, value in item.items() if value is not None}
    role = _ROLES.get(str(fields.get("role", fields.get("from"))).strip().lower())
    if role is None or fields.get("tool_calls") or fields.get("function_call"):
        raise _Unusable(_NOT_TEXT)
    content = _text(fields.get("content", fields.get("value")))
    if reasoning := _cell(fields.get("reasoning_content")):
        content = f"<think>\n{reasoning}\n</think>\n\n{content}"
    return Message(role, content, str(fields.get("weight")) not in ("0", "0.0"))


def _text(content: object) -> str:
    if not isinstance(content, list):
        return "" if content is None else str(content)
    if not all(isinstance(part, dict) and part.get("type") == "text" for part in content):
        raise _Unusable(_NOT_TEXT)
    return "".join(str(part.get("text") or "") for part in content)


def _cell(content: object) -> str:
    return _text(content).strip()
