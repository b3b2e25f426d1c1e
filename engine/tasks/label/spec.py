"""Classifiers and taggers, with their recipes."""

from pathlib import Path

from msgspec.structs import replace

from tx_tui.corpora.spec import DataSpec
from tx_tui.engine.config.architectures import MODERN_BERT, NOTEBOOK_BERT
from tx_tui.engine.config.schema import RunConfig, TrainConfig
from tx_tui.engine.config.specs import Lesson, PretrainedSpec, Recipe, TaskSpec, Workload
from tx_tui.engine.tasks.masked_lm.spec import MLM

_TREEBANK = "ud-latin-perseus"
_TREEBANK_TOKENS = 25_000


def _label(preset: str, source: str | None) -> Recipe:
    """The recipe for labels.

    Its model is the masked task's, so runs with and without pretraining compare.
    """
    source = source or _TREEBANK
    words, model, _ = MLM.recipe(preset, None)
    is_latin = source == _TREEBANK
    data = DataSpec(
        source=source,
        tokenizer=words.tokenizer,
        vocab_size=words.vocab_size,
        word_ends=words.word_ends,
        lowercase=is_latin,
        fold_spelling=is_latin,
    )
    train = TrainConfig(
        steps=600,
        max_epochs=7,
        batch_size=48,
        batch_tokens=400,
        optimizer="adamw",
        lr=2e-3,
        warmup=0.1,
        weight_decay=0.01,
        affix_share=0.5,
        split_rate=0.25,
        label_smoothing=0.1,
        average=0.3,
        validations=4,
        validation_size=1000,
    )
    if preset == "textbook":
        train = replace(train, lr=5e-4, affix_share=0.0)
    elif preset != "quick":
        train = replace(train, steps=6000, max_epochs=16, validations=16)
    return data, replace(model, dropout=0.2), train


def _from_a_run(train: TrainConfig) -> TrainConfig:
    return replace(train, lr=float(f"{0.35 * train.lr:.2g}"))


def _workload(config: RunConfig) -> Workload:
    train = config.train
    tokens = train.batch_tokens or train.batch_size * config.model.context
    return Workload(min(tokens, train.max_epochs * _TREEBANK_TOKENS / train.steps or tokens), 0)


LABEL = TaskSpec(
    name="label",
    kind="labelled texts",
    task="tx_tui.engine.tasks.label.task:LabelTask",
    architectures=(NOTEBOOK_BERT, MODERN_BERT),
    recipe=_label,
    continued=_from_a_run,
    score="val/accuracy",
    lessons=(
        Lesson("Tags", "label", "Mark Latin parts of speech", builds_on="Cicero"),
        Lesson(
            "Classifier",
            "label",
            "Label texts, or tag words",
            brings="a table, a folder for each class, CoNLL-U, IOB or doccano's JSON Lines",
        ),
    ),
    tour=Path(__file__).with_name("tour.md"),
    own_settings=frozenset(
        {
            "data.word_ends",
            "model.locality",
            "train.affix_share",
            "train.split_rate",
            "train.batch_tokens",
        }
    ),
    workload=_workload,
    pretrained=PretrainedSpec(
        name="pretrained-labeller",
        model="transformers:AutoModelForSequenceClassification",
        other_heads=(
            "transformers:AutoModelForTokenClassification",
            "transformers:AutoModelForMaskedLM",
        ),
        lr=5e-5,
        batch_size=16,
        validation_size=200,
        context=256,
    ),
)
