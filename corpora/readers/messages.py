"""From the cells of a row to the messages of a conversation."""

import ast
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tx_tui.corpora.records import Conversation, Message

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "model", "bot", "function_call"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "ipython"), "tool"),
}
_TEXT_PARTS = (None, "text", "input_text", "output_text")
_REASONING = ("reasoning_content", "reasoning", "thinking")
_NO_EXCHANGE = "conversations without a question and its answer"
_NOT_TEXT = "conversations with pictures, unknown roles or unreadable tool calls"
_NO_MESSAGES = "rows with no list of messages"
_REJECTED = "answers that are labelled false"


class Unusable(Exception):
    """A record can't be used. The argument is the name under which it is counted as dropped."""


def conversation(row: dict[str, Any]) -> Conversation:
    """Reads a row, whose keys are the parts that its columns hold."""
    if str(row.get("is_wanted")).strip().lower() in ("false", "0"):
        raise Unusable(_REJECTED)
    listed = _parsed(row.get("messages") or row.get("other messages"))
    if (listed and isinstance(listed, list)) or "question" not in row:
        messages = _listed(listed)
    else:
        messages = list(_exchange(row))
    if (system := _text(row.get("system"))).strip() and messages[0].role != "system":
        messages.insert(0, Message("system", system))
    messages = [each for each in messages if each.role != "system" or each.content.strip()]
    while messages and not (messages[-1].role == "assistant" and messages[-1].is_learnt):
        messages.pop()  # nothing is learnt from what follows the last answer
    has_gap = any(not (m.content.strip() or m.tool_use or m.role == "tool") for m in messages)
    if has_gap or not any(each.role == "user" for each in messages):
        raise Unusable(_NO_EXCHANGE)
    if tools := _tools(row.get("tools")):
        fields = json.loads(messages[0].tool_use or "{}") | {"tools": tools}
        messages[0] = messages[0]._replace(tool_use=_json(fields))
    return tuple(messages)


def _exchange(row: dict[str, Any]) -> Iterator[Message]:
    """Yields the messages of a row in a layout like Alpaca's.

    As in TRL, a cell may list messages.
    """
    question, answer = _if_messages(row["question"]), _if_messages(row.get("answer"))
    history = _parsed(row.get("history"))
    for earlier in history if isinstance(history, list) else ():
        if isinstance(earlier, list | tuple):
            yield from map(Message, ("user", "assistant"), map(_text, earlier))
        else:
            yield _message(earlier)
    answers = _listed(answer) if isinstance(answer, list) else [Message("assistant", _cell(answer))]
    if answers[0].role == "assistant":  # or else they repeat the question
        if isinstance(question, list):
            yield from _listed(question)
        else:
            texts = [_cell(question), _cell(row.get("input"))]
            more = (_cell(row.get(part)) for part in ("passage", "query"))
            texts += [text for text in more if text not in texts[0]]  # a prompt may quote them
            yield Message("user", "\n\n".join(filter(None, texts)))
    yield from answers


def _parsed(cell: object) -> object:
    """Reads the list or object that a cell spells, in JSON or as pandas writes one to a CSV."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(cell.strip().replace("}\n {", "}, {"))  # numpy has no commas
    return cell


def _if_messages(cell: object) -> object:
    """Returns the messages that a cell spells, or else the cell."""
    found = _parsed(cell) if "role" in str(cell) else cell
    items = found if isinstance(found, list) else []
    roles = [item.get("role") if isinstance(item, dict) else None for item in items]
    return found if roles and all(str(role) in _ROLES for role in roles) else cell


def _listed(cell: object) -> list[Message]:
    items = _parsed(cell)
    if not (items and isinstance(items, list)):
        raise Unusable(_NO_MESSAGES)
    return list(map(_message, items))


def _message(item: object) -> Message:
    if not isinstance(item, dict):
        raise Unusable(_NO_MESSAGES)
    fields = {str(key).lower(): value for key, value in item.items() if value is not None}
    speaker = str(fields.get("role", fields.get("from"))).strip().lower()
    if speaker not in _ROLES:
        raise Unusable(_NOT_TEXT)
    said = fields.get("content", fields.get("value", fields.get("parts")))
    role, tool_use = _ROLES[speaker], {}
    calls = fields.get("tool_calls") or fields.get("function_call")
    if speaker == "function_call":
        calls, said = said, None
    if calls := _parsed(calls):
        tool_use = {"tool_calls": list(map(_call, calls if isinstance(calls, list) else [calls]))}
    elif role == "tool":
        tool_use = {key: fields[key] for key in ("name", "tool_call_id") if key in fields}
    content = _text(said)
    if reasoning := next(filter(None, (_cell(fields.get(key)) for key in _REASONING)), ""):
        content = f"<think>\n{reasoning}\n</think>\n\n{content}"
    is_learnt = str(fields.get("weight")) not in ("0", "0.0")
    return Message(role, content, is_learnt, _json(tool_use) if tool_use else "")


def _call(call: object) -> dict[str, Any]:
    """Returns a tool call as chat templates take it: the arguments are an object, not its text."""
    function = call.get("function") or call if isinstance(call, dict) else None
    if not (isinstance(call, dict) and isinstance(function, dict) and function.get("name")):
        raise Unusable(_NOT_TEXT)
    arguments = _parsed(_without_nulls(function.get("arguments")) or {})
    if not isinstance(arguments, dict):
        raise Unusable(_NOT_TEXT)
    named = {"name": str(function["name"]), "arguments": arguments}
    return {"type": "function", "function": named} | ({"id": call["id"]} if call.get("id") else {})


def _tools(cell: object) -> list[dict[str, Any]]:
    tools = _parsed(_without_nulls(cell))
    found = [tool for tool in tools if isinstance(tool, dict)] if isinstance(tools, list) else []
    return [t if "function" in t else {"type": "function", "function": t} for t in found]


def _without_nulls(value: object) -> object:
    """Parquet gives every object the keys of all the others, with null for a value."""
    if isinstance(value, dict):
        return {key: _without_nulls(part) for key, part in value.items() if part is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _json(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=str).encode(errors="ignore").decode()
    except (TypeError, RecursionError):
        raise Unusable(_NOT_TEXT) from None


def _text(content: object) -> str:
    if content is None or isinstance(content, str):
        return (content or "").encode(errors="ignore").decode()  # an escape may be half a pair
    if not isinstance(content, list):
        return _json(content)
    parts = [part if isinstance(part, dict) else {} for part in content]
    if not all("text" in part and part.get("type") in _TEXT_PARTS for part in parts):
        raise Unusable(_NOT_TEXT)
    return "".join(_text(part["text"]) for part in parts)


def _cell(content: object) -> str:
    return _text(content).strip()
