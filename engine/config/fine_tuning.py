"""The settings of a run that starts from another run's weights, or from a pretrained model's."""

from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.presets import architecture_of, preset_config, task_info
from tx_tui.engine.config.schema import PRETRAINED_PREFIX, ModelConfig, RunConfig, TrainConfig
from tx_tui.engine.config.specs import ArchitectureSpec, PretrainedSpec, TaskSpec

_VOCABULARY = (
    "tokenizer",
    "vocab_size",
    "min_count",
    "lowercase",
    "fold_spelling",
    "fold_accents",
    "word_ends",
)
_DROPOUTS = ("dropout", "inner_dropout")
_NOT_FOR_PRETRAINED = ("train.graphs", "train.consistency", "train.affix_share", "train.split_rate")
_SHARE_OF_RATE, _SHARE_OF_STEPS = 0.3, 0.25  # of the preset's, which starts from nothing
# Steps, most epochs, and how many times the batch and the validation of `quick`.
_PRETRAINED_LENGTHS = {"best": (2000, 5, 2), "large": (10_000, 5, 8)}
_QUICK_LENGTH = 200, 3, 1
LORA_RATE_FACTOR = 10  # an adapter learns best at about ten times the rate of the whole model


def is_pretrained_model(model: ModelConfig) -> bool:
    return isinstance(architecture_of(model), PretrainedSpec)


def public_origin(origin: str) -> str:
    """Returns the name of what a run starts from, without the folders of this machine."""
    path = Path(origin.removeprefix(PRETRAINED_PREFIX))
    return path.name if path.is_absolute() else origin


def inherited(config: RunConfig) -> set[str]:
    """Returns the keys of the settings that are decided by the model that the run starts from."""
    if not config.init_from:
        return set()
    keys = {f"data.{name}" for name in _VOCABULARY}
    keys |= {f"model.{name}" for name in ModelConfig.__struct_fields__ if name not in _DROPOUTS}
    if not isinstance(spec := architecture_of(config.model), PretrainedSpec):
        return keys
    return keys.union(_NOT_FOR_PRETRAINED) - ({"model.context"} if spec.context else set())


def refuse_inherited(config: RunConfig, changed: Iterable[str]) -> None:
    if fixed := sorted(inherited(config).intersection(changed)):
        raise UserError(
            f"{' and '.join(fixed)} can't be changed in a run from {config.init_from}, whose "
            "vocabulary and model it takes. Leave that out, or train from nothing."
        )


def default_origin(task: str) -> str:
    origin = task_info(task).origin
    return PRETRAINED_PREFIX + origin.name if origin else ""


def default_config(task: str, preset: str, source: str | None = None) -> RunConfig:
    """What a run would be had nothing been set but its data."""
    recipe, origin = preset_config(task, preset, source), default_origin(task)
    return continuing(recipe, origin, None) if origin else recipe


def preset_of(config: RunConfig) -> RunConfig:
    """What `config` would be had nothing been set but its data and where it starts from."""
    recipe = preset_config(config.task, config.preset, config.data.source)
    return continuing(recipe, config.init_from, config) if config.init_from else recipe


def continuing(recipe: RunConfig, origin: str, base: RunConfig | None) -> RunConfig:
    """Adapts a recipe to start from `origin`.

    `base` is that run's config, or None if pretrained.
    """
    task, recipe = task_info(recipe.task), replace(recipe, init_from=origin)
    if base is None and task.pretrained is None:
        raise UserError(f"{task.name} can't start from a pretrained model. Name a run instead.")
    if base and not _can_train(task, architecture_of(base.model)):
        raise UserError(
            f"{origin} is a model for {base.task}, and can't be trained for {task.name}. "
            f"Write `tx-tui train {base.task} --from {origin}`."
        )
    if base is None or is_pretrained_model(base.model):
        assert task.pretrained
        return _fine_tuning(recipe, task.pretrained, base)
    train = replace(
        recipe.train,
        steps=max(1, round(_SHARE_OF_STEPS * recipe.train.steps)),
        max_epochs=round(_SHARE_OF_STEPS * recipe.train.max_epochs),
        lr=float(f"{_SHARE_OF_RATE * recipe.train.lr:.2g}"),
        mask_start=0.0,
    )
    if task.continued:
        train = task.continued(recipe.train)
    return replace(
        recipe,
        data=replace(recipe.data, **{name: getattr(base.data, name) for name in _VOCABULARY}),
        model=replace(base.model, **{name: getattr(recipe.model, name) for name in _DROPOUTS}),
        train=train,
    )


def _can_train(task: TaskSpec, architecture: ArchitectureSpec) -> bool:
    pretrained = task.pretrained.auto_classes if task.pretrained else ()
    return architecture in task.architectures or architecture.model in pretrained


def _fine_tuning(recipe: RunConfig, spec: PretrainedSpec, base: RunConfig | None) -> RunConfig:
    steps, epochs, scale = _PRETRAINED_LENGTHS.get(recipe.preset, _QUICK_LENGTH)
    # The true sizes are filled in once the model has been fetched.
    unknown = ModelConfig(architecture=spec.name, width=4, heads=1, layers=1, feed_forward=4)
    model = replace(base.model, architecture=spec.name) if base else unknown
    model = replace(model, dropout=0.1, inner_dropout=0.1)
    lora = base.train.lora if base else spec.lora
    train = TrainConfig(
        steps=steps,
        max_epochs=epochs,
        batch_size=spec.batch_size * scale,
        optimizer="adamw",
        lr=float(f"{spec.lr * (LORA_RATE_FACTOR if lora else 1):.2g}"),
        lora=lora,
        beta2=0.999,
        warmup=0.1,
        pad_rate=min(recipe.train.pad_rate, 0.1),
        validations=4 if scale == 1 else 10,
        validation_size=spec.validation_size * scale,
        save_share=0.2,
        checkpoint_gb=4,
    )
    data = replace(
        recipe.data,
        tokenizer="subwords",
        lowercase=False,
        fold_spelling=False,
        fold_accents=False,
        word_ends=False,
    )
    model = replace(model, context=spec.context or model.context)
    recipe = replace(recipe, data=data, model=model, train=train)
    return replace(recipe, train=spec.adjusted(recipe))
