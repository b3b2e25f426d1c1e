"""The tasks that a user can choose from, and each one's recipes."""

from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.spec import DataSpec, Kind
from tx_tui.engine.config.schema import ModelConfig, RunConfig, TrainConfig

PRESETS = {
    "quick": "a small model, tuned to learn in minutes",
    "best": "a longer run, for the best scores",
    "textbook": "the published tutorial's model and settings",
}

Recipe = tuple[DataSpec, ModelConfig, TrainConfig]


@dataclass(frozen=True)
class TaskInfo:
    name: str
    teaches: str
    kind: Kind
    score: str
    """The validation metric that picks the best checkpoint."""
    recipe: Callable[[str, str | None], Recipe]
    """(preset, the source asked for) -> settings."""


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
    return data, *_tiny_translator(steps=300 if preset == "quick" else 1000)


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
        steps=2000,
        max_epochs=30,
        batch_size=512,
        batch_tokens=1536,
        lr=5e-3,
        weight_decay=0.05,
        label_smoothing=0.1,
        validations=8,
        validation_size=2000,
    )
    if preset == "best":
        model = replace(model, layers=4, dropout=0.15)
        train = replace(train, steps=3600, max_epochs=60, batch_tokens=2048, weight_decay=0.1)
    return data, model, train


def _cicero(preset: str, source: str | None) -> Recipe:
    if preset == "textbook":
        data = DataSpec(source=source or "atticus", tokenizer="words", lowercase=True)
        model = ModelConfig(
            architecture="notebook-bert",
            width=256,
            heads=8,
            layers=4,
            feed_forward=1024,
            context=64,
            tie_embeddings=False,
        )
        train = TrainConfig(
            steps=5000,
            max_epochs=100,
            batch_size=32,
            optimizer="adamw",
            lr=1e-5,
            schedule="constant",
            warmup=0,
            beta2=0.999,
            weight_decay=0.01,
            clip=0,
            pad_rate=0.5,
            validations=50,
            validation_size=2500,
        )
        return data, model, train

    data = DataSpec(source=source or "cicero", vocab_size=8000, lowercase=True)
    model = ModelConfig(
        architecture="modern-bert",
        width=192,
        heads=3,
        layers=3,
        feed_forward=256,
        context=64,
        rotary_base=30,  # the usual 10,000 leaves most planes almost still over 64 tokens
    )
    train = TrainConfig(
        steps=3400,
        max_epochs=40,
        batch_size=40,
        lr=3.5e-3,
        weight_decay=0.1,
        mask_start=0.55,
        mask_rate=0.25,
        pad_rate=0.1,
        focus=0.24,
    )
    if preset == "best":
        model = replace(model, layers=4, feed_forward=384, dropout=0.05)
        train = replace(
            train,
            steps=8500,
            max_epochs=80,
            batch_size=64,
            lr=3e-3,
            weight_decay=0.15,
            mask_start=0.5,
            mask_rate=0.2,
            focus=0.12,
            validations=20,
        )
    return data, model, train


TASKS = {
    task.name: task
    for task in (
        TaskInfo(
            "copy",
            "Repeat a sequence: attention learns where to look.",
            "pairs",
            "val/exact",
            _copy,
        ),
        TaskInfo(
            "translate",
            "Translate sentences with an encoder and a decoder.",
            "pairs",
            "val/bleu",
            _translate,
        ),
        TaskInfo(
            "cicero",
            "A BERT learns Latin by guessing hidden words.",
            "texts",
            "val/top1",
            _cicero,
        ),
    )
}
ALIASES = {"mlm": "cicero"}


def task_info(name: str) -> TaskInfo:
    try:
        return TASKS[ALIASES.get(name.lower(), name.lower())]
    except KeyError:
        raise UserError(f"There is no task {name!r}. Choose from {', '.join(TASKS)}.") from None


def preset_config(task: str, preset: str = "quick", source: str | None = None) -> RunConfig:
    info = task_info(task)
    preset = preset.lower()
    if preset not in PRESETS:
        raise UserError(f"There is no preset {preset!r}. Choose from {', '.join(PRESETS)}.")
    data, model, train = info.recipe(preset, source)
    return RunConfig(task=info.name, preset=preset, data=data, model=model, train=train)
