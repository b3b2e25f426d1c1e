"""From what a user typed to a checked `RunConfig`."""

import difflib
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import msgspec.inspect

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.sources.reading import check_source
from tx_tui.engine.config import fine_tuning
from tx_tui.engine.config.presets import TASKS, preset_config, task_info
from tx_tui.engine.config.schema import PRETRAINED_PREFIX, ModelConfig, RunConfig
from tx_tui.engine.config.sizing import check_model_fits
from tx_tui.engine.machine.system import usable_memory

_FIXED = {
    "format",
    "task",
    "preset",
    "data.verbatim",
    "model.architecture",
    "train.lr_scale",
    "train.extensions",
}
_ALIASES = {"data": "data.source", "from": "init_from"}
_NOT_ROTARY = ("encoder-decoder", "notebook-bert")  # unless `model.positions` says so
_MOST_FILE_BYTES = 1_000_000


class Setting(NamedTuple):
    description: str
    allowed: str
    is_text: bool


def _allowed(kind: msgspec.inspect.Type) -> str:
    match kind:
        case msgspec.inspect.LiteralType(values=values):
            return " or ".join(map(str, values))
        case msgspec.inspect.BoolType():
            return "true or false"
        case msgspec.inspect.IntType() | msgspec.inspect.FloatType():
            noun = "a whole number" if isinstance(kind, msgspec.inspect.IntType) else "a number"
            bounds = {"at least": kind.ge, "above": kind.gt, "at most": kind.le, "below": kind.lt}
            said = [
                f"{words} {bound:,.10g}" for words, bound in bounds.items() if bound is not None
            ]
            return f"{noun}, {' and '.join(said)}" if said else noun
    return ""


def _walk(struct: msgspec.inspect.Type, prefix: str) -> Iterator[tuple[str, Setting]]:
    assert isinstance(struct, msgspec.inspect.StructType)
    for field in struct.fields:
        kind, description = field.type, ""
        if isinstance(kind, msgspec.inspect.Metadata):
            description = (kind.extra_json_schema or {}).get("description", "")
            kind = kind.type
        if isinstance(kind, msgspec.inspect.StructType):
            yield from _walk(kind, f"{field.name}.")
        elif prefix + field.name not in _FIXED:
            is_text = isinstance(kind, msgspec.inspect.StrType)
            yield prefix + field.name, Setting(description, _allowed(kind) or description, is_text)


@cache
def known_settings() -> dict[str, Setting]:
    """Every setting that a user may change, by its dotted key."""
    return dict(_walk(msgspec.inspect.type_info(RunConfig), ""))


def task_settings(task: str) -> dict[str, Setting]:
    """The known settings, without those that only other tasks read."""
    spec = task_info(task)
    foreign = {key for name in TASKS for key in task_info(name).own_settings} - spec.own_settings
    if spec.kind == "pairs":  # whose readers look for the pair's languages
        foreign.discard("data.pair")
    return {key: setting for key, setting in known_settings().items() if key not in foreign}


def _refuse_other_tasks_settings(task: str, given: Iterable[str]) -> None:
    if foreign := sorted((known_settings().keys() - task_settings(task).keys()) & set(given)):
        raise UserError(
            f"{task} has no setting {' or '.join(foreign)}, which only other tasks read. "
            f"`tx-tui settings {task}` lists its own."
        )


def _unmet_needs(config: RunConfig) -> dict[str, str]:
    """The settings that others turn off here, each with what it would take."""
    data, model = config.data, config.model
    subwords, rotary = data.tokenizer == "subwords", model.positions in ("auto", "rotary")
    needs = {
        "data.vocab_size": (subwords, "data.tokenizer is subwords"),
        "train.split_rate": (subwords, "data.tokenizer is subwords"),
        "data.min_count": (data.tokenizer == "words", "data.tokenizer is words"),
        "model.locality": (
            model.architecture == "modern-bert" and rotary,
            "the model is a modern-bert with rotary positions",
        ),
        "model.rotary_base": (
            model.positions == "rotary" or (rotary and model.architecture not in _NOT_ROTARY),
            "the model has rotary positions",
        ),
        "train.momentum": (config.train.optimizer == "muon", "train.optimizer is muon"),
        "train.begun_rate": (  # a pretrained model may be one of our exports, which spell
            (subwords and data.word_ends) or fine_tuning.is_pretrained_model(model),
            "the tokens are subwords with data.word_ends",
        ),
    }
    return {key: need for key, (met, need) in needs.items() if not met}


def unused_settings(config: RunConfig, given: Iterable[str]) -> list[str]:
    """A warning for each of the `given` settings that another one turns off."""
    unmet, keys = _unmet_needs(config), dict.fromkeys(map(_full_key, given))
    return [f"{key} has no effect unless {unmet[key]}." for key in keys if key in unmet]


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def flat_settings(config: RunConfig) -> dict[str, Any]:
    """Every value of `config`, by its dotted key."""
    return dict(_flatten(msgspec.to_builtins(config)))


def differences(config: RunConfig) -> list[str]:
    """The settings in which `config` departs from its preset."""
    values = flat_settings(config)
    preset = flat_settings(fine_tuning.preset_of(config))
    return [key for key in task_settings(config.task) if values[key] != preset[key]]


def _full_key(typed: str) -> str:
    """Returns a setting's dotted key, so that `lr`, `LR` and `train.lr` are one setting."""
    key = typed.strip().lower().replace("-", "_")
    names = {full.rpartition(".")[2]: full for full in known_settings()}
    names |= {full: full for full in [*known_settings(), "task", "preset"]} | _ALIASES
    if key in names:
        return names[key]
    if key in _FIXED or f"model.{key}" in _FIXED:
        raise UserError(f"{key} can't be set. `tx-tui settings` lists what can.")
    end = key.rpartition(".")[2]
    meant = f" {end.replace('_', ' ')} "
    close = [full for full, one in known_settings().items() if meant in f" {one.description} "]
    if end in names or len(close) != 1:
        close = difflib.get_close_matches(end, names, n=1)
    hint = f"Did you mean {names[close[0]]}?" if close else "`tx-tui settings` lists them."
    raise UserError(f"There is no setting {typed[:200]!r}. {hint}")


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    parsed = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"{assignment!r} has no value. Write KEY=VALUE, as in train.lr=0.001.")
        parsed[_full_key(key)] = value.strip()
    return parsed


def read_settings_file(path: Path) -> dict[str, Any]:
    try:
        with path.expanduser().open("rb") as file:
            content = file.read(_MOST_FILE_BYTES + 1)
        if len(content) > _MOST_FILE_BYTES:
            raise UserError(f"{path} is too large to be settings. Give data with --data.")
        text = re.sub(r"\r\n?", "\n", content.decode("utf-8-sig"))
        values = dict(_flatten(tomllib.loads(text)))
    except OSError as error:
        raise UserError(f"Can't read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8, as TOML must be. Save it as UTF-8.") from None
    except RecursionError:
        raise UserError(f"{path} is nested too deeply. Write lines like lr = 0.001.") from None
    except ValueError as error:
        raise UserError(f"{path} is not valid TOML: {error}. Mend that line.") from None
    return {_full_key(key): value for key, value in values.items()}


def overlaid(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Merges layers of settings, and later ones win. Steps and minutes count as one setting."""
    merged: dict[str, Any] = {}
    for layer in layers:
        changes = {_full_key(key): value for key, value in layer.items()}
        if "train.steps" in changes:
            merged.pop("train.minutes", None)
        merged |= changes
    return merged


def with_changes(config: RunConfig, changes: Mapping[str, Any]) -> RunConfig:
    """Returns `config` with `changes`, which has dotted keys. A bad value raises `UserError`."""
    plain = msgspec.to_builtins(config)
    for key, value in changes.items():
        if isinstance(value, Real) and not isinstance(value, bool):  # NumPy's too, as in a sweep
            value = int(value) if isinstance(value, Integral) else float(value)
        elif isinstance(value, str) and (key == "device" or not known_settings()[key].is_text):
            # As typed, `.5` and `1_000` are numbers too.
            value = re.sub(r"^(?=\.\d)", "0", value.strip().lower().replace("_", ""))
        section, _, field = key.rpartition(".")
        (plain[section] if section else plain)[field] = value
    try:
        return msgspec.convert(plain, RunConfig, strict=False)
    except msgspec.ValidationError as error:
        key = str(error).rpartition("`$.")[2].rstrip("`")
        if key not in changes:
            raise UserError(f"These settings don't fit together: {error}.") from None
        allowed = known_settings()[key].allowed
        raise UserError(f"{key} can't be {repr(changes[key])[:200]}. Give {allowed}.") from None


def build_config(
    task: str,
    preset: str | None = None,
    changes: Mapping[str, Any] | None = None,
    base: RunConfig | None = None,
) -> RunConfig:
    """A preset with `changes`, whose keys are short or dotted and whose values may be text.

    `base` is the run that `init_from` names: `hosting.origins.new_config` finds it.
    """
    changes = overlaid(changes or {})
    info = task_info(task)
    if task_info(str(changes.pop("task", task))) != info:
        raise UserError(f"The settings are for another task than {task}. Remove their `task` key.")
    _refuse_other_tasks_settings(info.name, changes)
    preset_in_file = str(changes.pop("preset", "quick"))
    if {"train.steps", "train.minutes"} & changes.keys():
        changes.setdefault("train.max_epochs", 0)  # a length that was asked for is kept
    if "train.mask_rate" in changes:
        changes.setdefault("train.mask_start", 0)  # and so is a share, from the first step

    # The recipe depends on the source, so the source is settled first.
    default = preset_config(task, preset or preset_in_file)
    source = check_source(with_changes(default, changes).data, info.kind).source
    recipe = preset_config(task, default.preset, source)
    if origin := changes.get("init_from") or fine_tuning.default_origin(task):
        changes["init_from"] = origin
        if base is None and not origin.startswith(PRETRAINED_PREFIX):
            raise UserError("Only a new run can start from another. Leave init_from out.")
        recipe = fine_tuning.continuing(recipe, origin, base)
    config = with_changes(recipe, changes)
    given, taken = flat_settings(config), flat_settings(recipe) if base else {}
    fine_tuning.refuse_inherited(recipe, (key for key in changes if given[key] != taken.get(key)))
    if config.train.lora and not fine_tuning.is_pretrained_model(config.model):
        raise UserError(
            "train.lora adapts a pretrained model. Add --from hf:NAME, or leave it out."
        )
    if "train.lr" not in changes and bool(config.train.lora) != bool(recipe.train.lora):
        factor = fine_tuning.LORA_RATE_FACTOR ** (1 if config.train.lora else -1)
        config = with_changes(config, {"train.lr": float(f"{factor * config.train.lr:.2g}")})
    model = config.model
    if not (model.dropout or model.inner_dropout or "train.consistency" in changes):
        config = with_changes(config, {"train.consistency": 0})  # two passes would be the same
    if "model.heads" not in changes and not origin:
        model = _with_fitting_heads(model, recipe.model.width // recipe.model.heads)
    config = msgspec.structs.replace(config, data=check_source(config.data, info.kind), model=model)

    if config.data.tokenizer not in info.tokenizers:
        raise UserError(
            f"data.tokenizer can't be {config.data.tokenizer!r} for {info.name}. "
            f"Give {' or '.join(info.tokenizers)}."
        )
    if model.width % (2 * model.heads) and not origin:
        raise UserError(
            f"model.width {model.width} can't be split into {model.heads} heads of even size. "
            f"Make it a multiple of {2 * model.heads}, or change model.heads."
        )
    check_model_fits(config, usable_memory().total)
    return config


def _with_fitting_heads(model: ModelConfig, head_size: int) -> ModelConfig:
    """If the width doesn't split into the preset's heads, picks the nearest head size that fits."""
    fitting = [heads for heads in range(1, 65) if model.width % (2 * heads) == 0]
    if model.heads in fitting or not fitting:
        return model
    heads = min(fitting, key=lambda heads: abs(model.width // heads - head_size))
    return msgspec.structs.replace(model, heads=heads)
