"""Messages between a user and an assistant, in the layouts that people keep them in."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from tx_tui.corpora.errors import Caution, UserError
from tx_tui.corpora.readers.columns import by_name
from tx_tui.corpora.readers.file_reader import FileReader
from tx_tui.corpora.readers.folders import FileChoice
from tx_tui.corpora.readers.messages import Unusable, conversation
from tx_tui.corpora.readers.registry import table_reader
from tx_tui.corpora.readers.tabular.tables import read_json
from tx_tui.corpora.record_types.base import Fit, WholeRecords
from tx_tui.corpora.record_types.pairs import (
    PairColumns,
    SentencePairs,
    are_tables,
    loosely,
    parallel_rows,
)
from tx_tui.corpora.records import Conversation, Pair, Records
from tx_tui.corpora.spec import DataSpec, Progress
from tx_tui.corpora.summary import counted

if TYPE_CHECKING:
    from tx_tui.corpora.tokenization.corpus import Split, TokenizedCorpus
    from tx_tui.corpora.tokenization.tokenizer import Tokenizer

# The parts of a record, each with the usual names of its column, best first.
_LISTS = ("messages", "conversations", "conversation", "contents")
_PARTS = {
    "messages": _LISTS,
    "other messages": _LISTS,  # as where files were joined
    "question": ("instruction", "prompt", "question", "query", "user", "human", "input"),
    "answer": ("output", "completion", "response", "answer", "assistant", "chosen"),
    "input": ("input", "context"),
    "passage": ("context", "passage"),
    "query": ("question", "query"),  # beside an instruction
    "system": ("system", "system_prompt", "systemInstruction.parts"),
    "history": ("history",),
    "tools": ("tools", "functions"),
}
_UNPAIRED_PREFERENCE = ("prompt", "completion", "label")  # TRL's: a false label marks a bad answer
_COMMON_SHARE = 0.1
_PARTS_BY_COUNT = {1: ["messages"], 2: ["question", "answer"], 3: ["question", "input", "answer"]}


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
    objects = frozenset((*_PARTS["question"], *_PARTS["answer"], *_PARTS["input"]))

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
        if found and all(by_name(name, names) for name in _UNPAIRED_PREFERENCE):
            found["is_wanted"] = by_name("label", names)[0]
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
            rows = (cells for _, cells in reader.rows(file))
            # A table's empty row is a blank line, but in JSON it is a record of another layout.
            _add(reader.records, split, choice.parts, rows, table_reader(file) is read_json)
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
        return [" ".join((message.content or message.tool_use).split()) for message in record]

    def key(self, record: Conversation) -> tuple[str, ...]:
        return tuple(loosely(message.content + message.tool_use) for message in record)

    def group(self, record: Conversation) -> tuple[str, ...]:
        return tuple(loosely(each.content) for each in record if each.role != "assistant")

    def grouping(self, records: Sequence[Conversation]) -> Callable[[Conversation], Hashable]:
        """Groups conversations that begin with the same question, under any system prompt.

        Logs often hold one conversation many times, a turn longer each time. Past an opening
        that very many share, such as "Hi", the next question decides.
        """
        counts = Counter(chain.from_iterable(map(_openings, records)))
        most = max(1, _COMMON_SHARE * len(records))
        return lambda record: (
            next((opening for opening in _openings(record) if counts[opening] <= most), None)
            or self.group(record)
        )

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


def _openings(record: Conversation) -> list[int]:
    """Returns a hash of the first question, one of the first two, and so on."""
    questions = (loosely(each.content) for each in record if each.role == "user")
    return list(accumulate(questions, lambda *so_far: hash(so_far), initial=0))[1:]


def _add(
    records: Records[Conversation],
    split: str,
    parts: list[str],
    rows: Iterable[Sequence[Any]],
    counts_empty: bool = False,
) -> None:
    kept = records.splits.setdefault(split, [])
    for cells in rows:
        try:
            if any(cells):
                kept.append(conversation(dict(zip(parts, cells, strict=True))))
            elif counts_empty:
                raise Unusable("records with nothing in the columns that are read")
        except Unusable as cause:
            records.dropped[str(cause)] += 1
