import csv
import json
from datetime import date, datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.record_types.conversations import Conversations
from tx_tui.corpora.records import Message
from tx_tui.corpora.sources.reading import read
from tx_tui.corpora.spec import DataSpec

SYSTEM, QUESTION, ANSWER = "Be brief.", "Add these.\n\n2 and 3", "5"
PLAIN = Message("user", QUESTION), Message("assistant", ANSWER)
TOLD = Message("system", SYSTEM), *PLAIN


def turns(messages):
    return [{"role": each.role, "content": each.content} for each in messages]


def conversations(*paths, **options):
    return read(DataSpec(source=",".join(map(str, paths)), **options), "conversations")


def written(path, rows):
    path.write_text("\r\n".join(map(json.dumps, rows)), "utf-8-sig")
    return path


LAYOUTS = {
    "messages": {"id": 7, "prompt": "ignored", "messages": turns(TOLD)},
    "parts": {
        "Messages": [t | {"content": [{"type": "text", "text": t["content"]}]} for t in turns(TOLD)]
    },
    "sharegpt": {
        "system": SYSTEM,
        "conversations": [{"from": "Human", "value": QUESTION}, {"from": "gpt", "value": ANSWER}],
    },
    "alpaca": {"system": SYSTEM, "instruction": "Add these.", "input": "2 and 3", "output": "5"},
    "dolly": {"system": SYSTEM, "instruction": "Add these.", "context": "2 and 3", "response": 5},
    "completion": {"system_prompt": SYSTEM, "prompt": QUESTION, "completion": " 5"},
    "listed completion": {"prompt": turns(TOLD[:2]), "completion": turns(TOLD[2:])},
    "reading": {"system": SYSTEM, "question": "Add these.", "passage": "2 and 3", "answer": "5"},
    "asked": {"system": SYSTEM, "instruction": "Add these.", "question": "2 and 3", "answer": "5"},
    "beside text": {"system": SYSTEM, "contents": "Sums", "question": QUESTION, "answer": "5"},
    "quoted": {"system": SYSTEM, "prompt": QUESTION, "question": "2 and 3", "answer": "5"},
    "gemini": {
        "systemInstruction": {"parts": [{"text": SYSTEM}]},
        "contents": [
            {"role": "user", "parts": [{"text": QUESTION}]},
            {"role": "model", "parts": [{"text": ANSWER}]},
        ],
    },
    "preference": {"prompt": QUESTION, "chosen": turns(TOLD), "rejected": turns(PLAIN)},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_conversation_in_json_and_parquet(tmp_path, layout):
    rows = [LAYOUTS[layout]] * 2
    (tmp_path / "list.json").write_text(json.dumps(rows, indent=1))
    pyarrow.parquet.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    for path in written(tmp_path / "a.jsonl", rows), tmp_path / "list.json", tmp_path / "a.parquet":
        assert conversations(path).splits == {"train": [TOLD] * 2}


def test_tables_and_parallel_files_are_questions_and_answers(tmp_path):
    for header, row, columns in [
        (["Answer", "Question"], [ANSWER, QUESTION], ""),
        (["source", "target"], [QUESTION, ANSWER], ""),
        (["id", "messages"], [1, json.dumps(turns(PLAIN))], ""),
        (["x", "y", "z"], [ANSWER, "Add these.", "2 and 3"], "y,z,x"),
    ]:
        with (tmp_path / "a.csv").open("w", newline="") as file:
            csv.writer(file, delimiter=";").writerows([header, row, row])
        assert conversations(tmp_path / "a.csv", columns=columns).splits["train"] == [PLAIN] * 2
    (tmp_path / "a.tmx").write_text(
        '<tmx><body><tu><tuv xml:lang="de"><seg>Why?</seg></tuv>'
        '<tuv xml:lang="en"><seg>So.</seg></tuv></tu></body></tmx>'
    )
    (tmp_path / "q.txt").write_text("Why?\n")
    (tmp_path / "a.txt").write_text("So.\n")
    (found,) = conversations(tmp_path / "q.txt", tmp_path / "a.txt").all()
    assert found == (Message("user", "Why?"), Message("assistant", "So."))
    assert list(conversations(tmp_path / "a.tmx").all()) == [found]


def test_a_field_that_first_comes_late_is_read(tmp_path):
    rows = [{"instruction": "Hi", "output": "Ho"}] * 150 + [LAYOUTS["alpaca"]]
    assert conversations(written(tmp_path / "a.jsonl", rows)).splits["train"][-1] == TOLD


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning", "thinking"])
def test_reasoning_is_kept_under_any_of_its_names(tmp_path, field):
    question, answer = turns(PLAIN)
    rows = [{"messages": [question, answer | {field: "Hm."}]}]
    ((_, read),) = conversations(written(tmp_path / "a.jsonl", rows)).all()
    assert read.content == f"<think>\nHm.\n</think>\n\n{answer['content']}"


def test_what_cannot_be_learnt_from_is_counted(tmp_path):
    question, answer = turns(PLAIN)
    rows = [
        [question, answer | {"weight": 0}, question, answer, question],
        [question],
        [question, answer | {"content": " "}],
        [question, answer | {"tool_calls": [{"name": "add", "arguments": "{2,"}]}],
        [question | {"content": [{"type": "image"}]}, answer],
        "no list",
    ]
    records = conversations(written(tmp_path / "a.jsonl", [{"messages": row} for row in rows]))
    assert list(records.all()) == [(PLAIN[0], PLAIN[1]._replace(is_learnt=False), *PLAIN)]
    assert list(records.dropped.values()) == [2, 2, 1]


@pytest.mark.parametrize("layout", ["messages", "listed completion"])
def test_a_csv_from_pandas_has_its_lists_as_python_or_numpy_spells_them(tmp_path, layout):
    rows = [LAYOUTS[layout]] * 2
    for table in pd.DataFrame(rows), pa.Table.from_pylist(rows).to_pandas():
        table.to_csv(tmp_path / "a.csv")
        assert conversations(tmp_path / "a.csv").splits == {"train": [TOLD] * 2}


def test_joined_files_lose_no_record_in_silence(tmp_path):
    rows = [turns(TOLD), LAYOUTS["sharegpt"], LAYOUTS["alpaca"], {"text": "Hi"}]
    records = conversations(written(tmp_path / "a.jsonl", rows))
    assert list(records.all()) == [TOLD] * 3
    assert records.dropped == {"records with nothing in the columns that are read": 1}


def test_an_object_is_read_as_its_json(tmp_path):
    value = {"name": "é", "sizes": [1, 2], "kg": 2.5, "ok": True, "id": "7", "note": None}
    text = json.dumps(value, ensure_ascii=False)
    rows = [
        {"instruction": "Copy", "input": value, "output": value},
        {"messages": turns([Message("user", f"Copy\n\n{text}"), Message("assistant", value)])},
    ]
    expected = Message("user", f"Copy\n\n{text}"), Message("assistant", text)
    assert list(conversations(written(tmp_path / "a.jsonl", rows)).all()) == [expected] * 2
    pyarrow.parquet.write_table(pa.Table.from_pylist(rows[:1]), tmp_path / "a.parquet")
    assert list(conversations(tmp_path / "a.parquet").all()) == [expected]


def test_an_answer_that_is_labelled_bad_is_not_learnt(tmp_path):
    rows = [{"prompt": QUESTION, "completion": a, "label": a == ANSWER} for a in (ANSWER, "6")]
    records = conversations(written(tmp_path / "a.jsonl", rows))
    assert list(records.all()) == [PLAIN] and records.dropped.total() == 1


def test_tool_calls_of_openai_and_sharegpt_are_read_as_templates_take_them(tmp_path):
    question, answer = turns(PLAIN)
    call, tool = {"name": "add", "arguments": {"a": 2, "exact": True}}, {"name": "add"}
    spelt = call | {"arguments": json.dumps(call["arguments"])}
    openai = [
        {"role": "assistant", "content": None, "tool_calls": [{"function": function}]}
        for function in (call, spelt)
    ]
    result = {"role": "tool", "content": "5"}
    rows = [{"messages": [question, m, result, answer], "tools": [tool]} for m in openai]
    said = {"human": QUESTION, "function_call": json.dumps(call), "observation": 5, "gpt": ANSWER}
    sharegpt = [{"from": name, "value": value} for name, value in said.items()]
    rows.append({"conversations": sharegpt, "tools": json.dumps([tool])})
    (found,) = set(conversations(written(tmp_path / "a.jsonl", rows)).all())
    assert json.loads(found[0].tool_use) == {"tools": [{"type": "function", "function": tool}]}
    assert json.loads(found[1].tool_use) == {"tool_calls": [{"type": "function", "function": call}]}
    assert found[2:] == (Message("tool", "5"), PLAIN[1])


@pytest.mark.parametrize("greeting", [[], [Message("user", "Hi"), Message("assistant", "Hello")]])
def test_no_held_out_answer_is_trained_on_in_a_shorter_or_longer_copy(tmp_path, greeting):
    def talk(number, length):
        said = ([f"Q{number}.{turn}", f"A{number}.{turn}"] for turn in range(length))
        return [m for pair in said for m in map(Message, ("user", "assistant"), pair)]

    rows = [
        {"system": system, "messages": turns(greeting + talk(number, length))}
        for number in range(40)
        for length in (1, 2, 3)
        for system in ("", SYSTEM)
    ]
    splits = Conversations().split(conversations(written(tmp_path / "a.jsonl", rows))).splits
    train, val, test = ({each[-1] for each in split} for split in splits.values())
    assert len(val) == 12 and not train & (val | test) and not val & test


def test_a_row_for_each_message_is_not_taken_for_pairs(tmp_path):
    with pytest.raises(UserError, match="isn't clear where"):
        conversations(written(tmp_path / "a.jsonl", turns(PLAIN)))


def test_the_dates_are_right_and_none_is_in_two_splits():
    splits = conversations("dates").splits
    days = {name: {answer.content for _, answer in split} for name, split in splits.items()}
    assert not days["train"] & (days["val"] | days["test"]) and not days["val"] & days["test"]
    for question, answer in splits["val"]:
        words = question.content.partition(": ")[2].replace(",", "").split()
        day, month, year = (
            sorted(words[:-1], key=str.isalpha)[0],
            max(words, key=str.istitle),
            words[-1],
        )
        parsed = datetime.strptime(f"{day.rstrip('stndrh')} {month} {year}", "%d %B %Y")
        assert parsed.date() == date.fromisoformat(answer.content)
