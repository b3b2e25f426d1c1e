"""The causal language model, with its recipes."""

from pathlib import Path

from msgspec.structs import replace

from tx_tui.corpora.spec import DataSpec
from tx_tui.engine.config.architectures import PRETRAINED_CAUSAL_LM
from tx_tui.engine.config.schema import ModelConfig, TrainConfig
from tx_tui.engine.config.specs import ArchitectureSpec, Lesson, Recipe, TaskSpec

GPT2 = ArchitectureSpec(
    name="gpt2",
    model="tx_tui.engine.models.gpt:Gpt2",
    to_hf="tx_tui.engine.backbones.own.to_hf_causal:gpt2",
)
LLAMA = ArchitectureSpec(
    name="llama",
    model="tx_tui.engine.models.gpt:Llama",
    to_hf="tx_tui.engine.backbones.own.to_hf_causal:llama",
    feed_forward_matrices=3,
)


def _gpt(preset: str, source: str | None) -> Recipe:
    # So few subwords have two characters each: a step reads twice the text, and none is rare.
    data = DataSpec(
        source=source or "shakespeare", vocab_size=512, drop_repeats=True, verbatim=True
    )
    if preset == "textbook":
        model = ModelConfig(
            architecture="gpt2",
            width=384,
            heads=6,
            layers=6,
            feed_forward=1536,
            dropout=0.2,
            inner_dropout=0.2,
        )
        train = TrainConfig(
            steps=5000,
            max_epochs=100,
            batch_size=64,
            optimizer="adamw",
            lr=1e-3,
            schedule="cosine",
            warmup=0.02,
            beta2=0.99,
            weight_decay=0.1,
            validations=20,
            validation_size=120_000,
        )
        return replace(data, tokenizer="characters"), model, train

    model = ModelConfig(
        architecture="llama",
        width=96,
        heads=3,
        layers=3,
        feed_forward=192,
        context=128,
        rotary_base=300,
        tie_embeddings=False,
    )
    train = TrainConfig(
        steps=1000, max_epochs=30, batch_size=12, lr=8e-3, weight_decay=0.3, validation_size=60_000
    )
    if preset == "quick":
        return data, model, train

    # From here on the text is the limit, not the steps, so most of the gain is from regularising.
    model = replace(
        model,
        width=128,
        heads=4,
        layers=3,
        feed_forward=256,
        context=192,
        rotary_base=1000,
        dropout=0.1,
    )
    train = replace(
        train,
        steps=3000,
        max_epochs=40,
        lr=7e-3,
        weight_decay=0.4,
        validation_size=120_000,
    )
    if preset == "large":
        model = replace(
            model, width=384, heads=6, layers=6, feed_forward=1024, context=512, dropout=0.2
        )
        train = replace(train, steps=20_000, max_epochs=60, batch_size=32, lr=4e-3)
    return data, model, train


GPT = TaskSpec(
    name="gpt",
    kind="texts",
    own_settings=frozenset({"data.drop_repeats"}),
    task="tx_tui.engine.tasks.causal_lm.task:CausalLMTask",
    architectures=(GPT2, LLAMA),
    recipe=_gpt,
    score="val/loss",
    lessons=(
        Lesson("Shakespeare", "gpt", "A GPT learns to write plays", featured=2),
        Lesson(
            "GPT",
            "gpt",
            "Write more in the same manner",
            brings="text, XML or HTML files, a folder, a table, a URL or hub:NAME",
        ),
    ),
    tour=Path(__file__).with_name("tour.md"),
    tokenizers=("characters", "subwords"),
    pretrained=PRETRAINED_CAUSAL_LM,
)
