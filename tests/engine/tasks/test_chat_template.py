"""Our ids and loss masks against `apply_chat_template`, for the real templates that TRL ships.

Each has a twin there that marks the assistant's text, from which `transformers` makes a mask.
"""

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st

from tests.engine.probes.hf_models import chat_tokenizer
from tx_tui.corpora.readers.messages import conversation
from tx_tui.corpora.records import Message
from tx_tui.corpora.tokenization.chat.template import TemplateRefusal
from tx_tui.engine.backbones.hf.chat_template import PretrainedTemplate
from tx_tui.engine.tasks.chat.spec import CHAT

MARKS = re.compile(r"<[|｜][^<>'\"]+[|｜]>|</?(?:think|start_of_turn|end_of_turn)>")
THOUGHT = "<think>\nRome is in Italy.\n</think>\n\n"
TALK = [
    Message("system", "Be brief."),
    Message("user", "The capital of Italy?"),
    Message("assistant", "Rome"),
    Message("user", "Rome"),
    Message("assistant", "Yes, Rome: ἡ Ῥώμη."),
]
texts = st.text("ab \n<é漢", min_size=1).map(lambda text: f"x{text}")


@cache
def real(name):
    file = Path(find_spec("trl").origin).with_name("chat_templates") / f"{name}.jinja"
    if not file.is_file():
        pytest.skip(f"this TRL has no template {name}")
    return file.read_text("utf-8")


@cache
def tokenizer_for(name):
    return chat_tokenizer(real(name), sorted(set(MARKS.findall(real(name)))))


def stock(tokenizer, messages, **options):
    turns = [{"role": each.role, "content": each.content} for each in messages]
    return tokenizer.apply_chat_template(turns, return_dict=True, **options)


def answers(tokenizer, messages):
    ids, scored = PretrainedTemplate(tokenizer).encode(messages)
    assert ids == stock(tokenizer, messages)["input_ids"]
    bounds = np.flatnonzero(np.diff(scored, prepend=False, append=False)).reshape(-1, 2)
    return [tokenizer.decode(ids[start:stop]) for start, stop in bounds]


def assert_as_stock(tokenizer, marked, messages):
    template = PretrainedTemplate(tokenizer)
    ids, scored = template.encode(messages)
    twin = stock(tokenizer, messages, chat_template=marked, return_assistant_tokens_mask=True)
    assert ids == stock(tokenizer, messages)["input_ids"] == twin["input_ids"]
    assert scored.tolist() == twin["assistant_masks"]
    asked = stock(tokenizer, messages[:-1], add_generation_prompt=True)
    assert template.prompt(messages[:-1]) == asked["input_ids"]


@pytest.mark.parametrize("name", ["smollm2", "llama3", "gemma3", "phi3", "qwen2_5", "deepseekv3"])
@given(said=st.lists(st.tuples(texts, texts), min_size=1, max_size=3), system=st.booleans())
def test_ids_and_masks_are_those_of_transformers(name, said, system):
    messages = [m for turn in said for m in map(Message, ("user", "assistant"), turn)]
    assert_as_stock(tokenizer_for(name), real(f"{name}_training"), TALK[:system] + messages)


def test_a_template_that_rewrites_earlier_turns():
    """Qwen3 drops the reasoning of earlier answers, and gives the last an empty one."""
    tokenizer = tokenizer_for("qwen3")
    thinking = [m._replace(content=THOUGHT * (m.role == "assistant") + m.content) for m in TALK]
    first, last = (f"{message.content}<|im_end|>\n" for message in TALK[2::2])
    assert answers(tokenizer, thinking) == [first, THOUGHT + last]
    assert answers(tokenizer, TALK) == [first, "<think>\n\n</think>\n\n" + last]
    assert_as_stock(tokenizer, real("qwen3_training"), thinking[:3])


def test_a_template_that_ends_the_last_turn_in_another_way():
    found = answers(tokenizer_for("gptoss"), TALK)
    assert [text.rpartition("<|message|>")[2] for text in found] == [
        "Rome<|end|>",
        "Yes, Rome: ἡ Ῥώμη.<|return|>",
    ]


def test_a_greeting_is_scored_and_an_answer_of_no_weight_is_not():
    messages = [
        Message("assistant", "Hello"),
        TALK[1],
        TALK[2]._replace(is_learnt=False),
        *TALK[3:],
    ]
    assert answers(chat_tokenizer(), messages) == ["Hello<done>\n", f"{TALK[4].content}<done>\n"]


NUMBER = {"type": "object", "properties": {"a": {"type": "integer"}}}
TOOLS = [{"type": "function", "function": {"name": "add", "parameters": NUMBER}}]
CALL = {"type": "function", "function": {"name": "add", "arguments": {"a": 2}}}
TOOL_TALK = [
    {"role": "user", "content": "The sum?"},
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "content": '{"sum": 4}'},
    {"role": "assistant", "content": "Once more.", "tool_calls": [CALL]},
    {"role": "tool", "content": "5\n"},
    {"role": "assistant", "content": "Five."},
]


@pytest.mark.parametrize("name", ["qwen2_5", "qwen3_coder", "llama3_1"])
def test_tool_calls_are_scored_and_their_results_are_not(name):
    tokenizer, messages = tokenizer_for(name), conversation({"messages": TOOL_TALK, "tools": TOOLS})
    ids, scored = PretrainedTemplate(tokenizer).encode(messages)
    twin = tokenizer.apply_chat_template(
        TOOL_TALK, TOOLS, chat_template=real(f"{name}_training"), return_assistant_tokens_mask=True
    )
    assert ids == tokenizer.apply_chat_template(TOOL_TALK, TOOLS)["input_ids"] == twin["input_ids"]
    assert scored.tolist() == twin["assistant_masks"]


@pytest.mark.parametrize("name", ["smollm2", "gptoss", "olmo3_instruct"])
def test_tool_calls_that_a_template_loses_or_ends_otherwise_are_refused(name):
    with pytest.raises(TemplateRefusal, match="tool calls"):
        PretrainedTemplate(tokenizer_for(name)).encode(conversation({"messages": TOOL_TALK}))


def test_a_refusal_gives_the_templates_own_words():
    with pytest.raises(TemplateRefusal, match="roles must alternate"):
        PretrainedTemplate(tokenizer_for("gemma3")).encode([TALK[1], *TALK[1:]])


def test_the_lessons_own_tokenizer():
    cached = huggingface_hub.try_to_load_from_cache(CHAT.origin.name, "tokenizer.json")
    if not isinstance(cached, str):
        pytest.skip(f"{CHAT.origin.name} has not been downloaded")
    tokenizer = transformers.AutoTokenizer.from_pretrained(Path(cached).parent)
    for messages in TALK, TALK[1:]:
        assert_as_stock(tokenizer, real("smollm2_training"), messages)
