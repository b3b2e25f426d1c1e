"""The chat model, with its recipes."""

from dataclasses import replace as changed
from pathlib import Path

from msgspec.structs import replace

from tx_tui.engine.config.architectures import PRETRAINED_CAUSAL_LM
from tx_tui.engine.config.schema import MAX_CONTEXT, RunConfig, TrainConfig
from tx_tui.engine.config.specs import Download, Lesson, Recipe, TaskSpec
from tx_tui.engine.tasks.causal_lm.spec import GPT

_LESSON_DATA = "dates"
_TOKENS_A_ROW = 512  # on average: a batch of longer conversations has fewer


def _from_our_gpt(preset: str, source: str | None) -> Recipe:
    data, model, train = GPT.recipe(preset, source or _LESSON_DATA)
    return data, model, replace(train, validation_size=500)


def _fine_tuning(config: RunConfig) -> TrainConfig:
    train = config.train
    if config.data.source != _LESSON_DATA:
        return replace(train, batch_tokens=_TOKENS_A_ROW * train.batch_size)
    # One narrow skill is learnt in few steps, at a rate that would harm a broad one.
    return replace(train, steps=train.steps // 5, max_epochs=0, lr=5 * train.lr)


CHAT = TaskSpec(
    name="chat",
    kind="conversations",
    task="tx_tui.engine.tasks.chat.task:ChatTask",
    architectures=GPT.architectures,
    recipe=_from_our_gpt,
    score="val/exact",
    lessons=(
        Lesson("Chat", "chat", "Teach a chatbot to write dates"),
        Lesson(
            "Chatbot",
            "chat",
            "Answer as your examples do",
            brings="messages, ShareGPT or Alpaca files, a table, a URL or hub:NAME",
        ),
    ),
    tour=Path(__file__).with_name("tour.md"),
    own_settings=frozenset({"data.pair", "train.batch_tokens"}),
    tokenizers=GPT.tokenizers,
    row_length=lambda _, corpus: corpus.max_length,
    pretrained=changed(
        PRETRAINED_CAUSAL_LM,
        lr=2e-5,
        lora=16,
        batch_size=8,
        validation_size=100,
        context=MAX_CONTEXT,
        adjusted=_fine_tuning,
    ),
    origin=Download("HuggingFaceTB/SmolLM2-135M-Instruct", 272_000_000, row_flops=4e10),
)
