"""The copy task and translation, with their recipes."""

from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tx_tui.corpora.spec import DataSpec
from tx_tui.engine.config.architectures import ENCODER_DECODER, PRETRAINED_SEQ2SEQ
from tx_tui.engine.config.schema import ModelConfig, RunConfig, TrainConfig
from tx_tui.engine.config.specs import Lesson, Recipe, TaskSpec, Workload

if TYPE_CHECKING:
    from tx_tui.corpora.summary import Summary

_GENERATED_TOKENS = {"copy": 11, "numbers": 12}  # in a sentence


def _annotated_transformer(
    layers: int, steps: int, base: float, warmup_batches: int, batch: int, accumulate: int = 1
) -> tuple[ModelConfig, TrainConfig]:
    model = ModelConfig(
        architecture="encoder-decoder",
        width=512,
        heads=8,
        layers=layers,
        feed_forward=2048,
        dropout=0.1,
        inner_dropout=0.1,
        tie_embeddings=False,
    )
    train = TrainConfig(
        steps=steps,
        batch_size=batch * accumulate,
        accumulate=accumulate,
        optimizer="adamw",
        lr=base * (model.width * warmup_batches) ** -0.5,  # where the paper's formula peaks
        schedule="noam",
        warmup=warmup_batches / accumulate / steps,
        eps=1e-9,
        clip=0,
        validations=8,
    )
    return model, train


def _tiny_translator(steps: int) -> tuple[ModelConfig, TrainConfig]:
    model = ModelConfig(
        architecture="encoder-decoder", width=64, heads=4, layers=2, feed_forward=128
    )
    return model, TrainConfig(steps=steps, batch_size=64, lr=1e-2, warmup=0.1)


def _copy(preset: str, source: str | None) -> Recipe:
    data = DataSpec(source=source or "copy", tokenizer="words")
    if preset == "textbook":
        return data, *_annotated_transformer(2, steps=400, base=0.5, warmup_batches=400, batch=80)
    model, train = _tiny_translator(steps=1000)
    if preset == "quick":  # one look at the source is all that copying takes
        model = replace(model, layers=1, feed_forward=32)
        train = replace(train, steps=200, batch_size=48, lr=0.02, beta1=0.8, clip=0.2)
    return data, model, train


def _translate(preset: str, source: str | None) -> Recipe:
    data = DataSpec(source=source or "multi30k", vocab_size=5000)
    if source == "numbers":
        # A German number is one word, so a vocabulary of words could not read a new one.
        data = replace(data, vocab_size=150)
    elif preset == "textbook":
        data = replace(data, tokenizer="words", min_count=2)

    if preset == "textbook":
        model, train = _annotated_transformer(
            6, steps=725, base=1.0, warmup_batches=3000, batch=32, accumulate=10
        )
        return data, model, replace(train, label_smoothing=0.1, max_epochs=8)
    if source == "numbers":
        return data, *_tiny_translator(steps=700 if preset == "quick" else 2500)

    model = ModelConfig(
        architecture="encoder-decoder", width=128, heads=4, layers=3, feed_forward=256
    )
    train = TrainConfig(
        steps=1400,
        max_epochs=30,
        batch_size=512,
        batch_tokens=1536,
        lr=5e-3,
        weight_decay=0.2,
        affix_share=0.4,
        label_smoothing=0.1,
        validations=6,
        validation_size=2000,
    )
    if preset == "best":
        model = replace(model, layers=4, dropout=0.15)
        train = replace(
            train,
            steps=4800,
            max_epochs=60,
            batch_tokens=2048,
            consistency=1.0,
            average=0.05,
            validations=10,
        )
    elif preset == "large":
        model = replace(model, width=256, layers=6, feed_forward=1024, dropout=0.3)
        train = replace(
            train,
            steps=16_000,
            max_epochs=150,
            batch_tokens=4096,
            lr=2e-3,
            weight_decay=0.1,
            consistency=2.5,
            average=0.1,
            validations=20,
        )
    return data, model, train


def _workload(config: RunConfig) -> Workload:
    train, source = config.train, config.data.source
    sentences = train.batch_size * _GENERATED_TOKENS.get(source, 18)
    tokens = min(sentences, train.batch_tokens or sentences) * (2 if train.consistency else 1)
    return Workload(tokens, 0 if source in _GENERATED_TOKENS else 0.7)


def _row_length(_: RunConfig, corpus: "Summary") -> int:
    return min(corpus.max_length, 2 * corpus.median_length) + 1


COPY = TaskSpec(
    name="copy",
    kind="pairs",
    task="tx_tui.engine.tasks.seq2seq.task:CopyTask",
    architectures=(ENCODER_DECODER,),
    recipe=_copy,
    score="val/exact",
    lessons=(Lesson("Copy", "copy", "The easiest job: repeat a line"),),
    tour=Path(__file__).with_name("tour.md"),
    own_settings=frozenset({"train.batch_tokens", "train.consistency"}),
    workload=_workload,
    row_length=_row_length,
)
TRANSLATE = TaskSpec(
    name="translate",
    kind="pairs",
    task="tx_tui.engine.tasks.seq2seq.task:TranslationTask",
    architectures=(ENCODER_DECODER,),
    recipe=_translate,
    score="val/bleu",
    lessons=(
        Lesson("Numbers", "translate", "Put German numbers into English", "numbers", featured=1),
        Lesson("Sentences", "translate", "Translate from German", featured=4),
        Lesson(
            "Translator",
            "translate",
            "Turn a sentence into its partner",
            brings="two parallel files, a table, a URL or hub:NAME",
        ),
    ),
    tour=Path(__file__).with_name("tour.md"),
    own_settings=frozenset(
        {"data.pair", "train.affix_share", "train.batch_tokens", "train.consistency"}
    ),
    workload=_workload,
    row_length=_row_length,
    pretrained=PRETRAINED_SEQ2SEQ,
)
