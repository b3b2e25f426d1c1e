"""The masked language model, with its recipes."""

from pathlib import Path

from msgspec.structs import replace

from tx_tui.corpora.spec import DataSpec
from tx_tui.engine.config.architectures import MODERN_BERT, NOTEBOOK_BERT, PRETRAINED_MASKED_LM
from tx_tui.engine.config.schedule import mask_rate
from tx_tui.engine.config.schema import ModelConfig, RunConfig, TrainConfig
from tx_tui.engine.config.specs import Lesson, Recipe, TaskSpec, Workload

_LATIN = ("atticus", "cicero", "latin")


def _mlm(preset: str, source: str | None) -> Recipe:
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

    source = source or "cicero"
    data = DataSpec(
        source=source,
        vocab_size=6000,
        lowercase=True,
        fold_spelling=source in _LATIN,
        word_ends=True,
    )
    model = ModelConfig(
        architecture="modern-bert",
        width=192,
        heads=6,
        layers=3,
        feed_forward=256,
        context=64,
        rotary_base=30,  # the usual 10,000 leaves most planes almost still over 64 tokens
        locality=3,
    )
    train = TrainConfig(
        steps=2400,
        max_epochs=40,
        batch_size=40,
        lr=3.5e-3,
        momentum=0.9,
        weight_decay=0.3,
        affix_share=0.4,
        mask_start=0.45,
        mask_rate=0.27,
        even_masks=True,
        begun_rate=0.15,
        pad_rate=0.1,
        focus=0.24,
        validations=8,
    )
    if preset == "best":
        data = replace(data, vocab_size=8000)
        model = replace(model, layers=4, feed_forward=384, dropout=0.05)
        train = replace(
            train,
            steps=7000,
            max_epochs=80,
            batch_size=64,
            lr=3e-3,
            weight_decay=0.2,
            mask_start=0.42,
            mask_rate=0.24,
            begun_rate=0.2,
            focus=0.15,
            validations=20,
        )
    if preset == "large":  # for a GPU, and not tuned
        data = replace(data, vocab_size=16_000)
        model = replace(
            model,
            width=512,
            heads=8,
            layers=8,
            feed_forward=1024,
            context=128,
            rotary_base=100,
            dropout=0.1,
        )
        train = replace(
            train,
            steps=10_000,
            max_epochs=80,
            batch_size=192,
            lr=2e-3,
            weight_decay=0.2,
            mask_start=0.4,
            mask_rate=0.2,
            focus=0.0,
            validations=20,
        )
    return data, model, train


def _workload(config: RunConfig) -> Workload:
    train = config.train
    return Workload(train.batch_size * config.model.context, mask_rate(train, train.steps // 2))


def _follow_up(config: RunConfig) -> Lesson:
    """Offers the labelling lesson. The default treebank is Latin, so other models need own data."""
    brings = "" if config.data.source in _LATIN else "labelled texts or tagged words"
    return Lesson("Put it to work", "label", "to classify texts or tag words", brings=brings)


MLM = TaskSpec(
    name="mlm",
    kind="texts",
    task="tx_tui.engine.tasks.masked_lm.task:MaskedLMTask",
    architectures=(NOTEBOOK_BERT, MODERN_BERT),
    recipe=_mlm,
    score="val/top1",
    lessons=(
        Lesson("Cicero", "mlm", "A BERT guesses Latin words", featured=3),
        Lesson(
            "BERT",
            "mlm",
            "Guess hidden words, restore gaps",
            brings="text, XML or HTML files, a folder, a table, a URL or hub:NAME",
        ),
    ),
    tour=Path(__file__).with_name("tour.md"),
    teachers_tour=Path(__file__).with_name("notebook.md"),
    studies_texts=True,
    own_settings=frozenset(
        {
            "data.word_ends",
            "model.locality",
            "train.affix_share",
            "train.begun_rate",
            "train.even_masks",
            "train.mask_rate",
            "train.mask_start",
            "train.pad_rate",
            "train.focus",
        }
    ),
    workload=_workload,
    follow_up=_follow_up,
    pretrained=PRETRAINED_MASKED_LM,
    run_name=lambda config: "cicero" if config.data.source in ("atticus", "cicero") else "mlm",
)
