"""The tasks that a user can choose from, and the settings that each preset stands for."""

from collections.abc import Iterator
from functools import cache
from pkgutil import resolve_name

from msgspec.structs import replace

from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.schema import ModelConfig, RunConfig
from tx_tui.engine.config.specs import ArchitectureSpec, TaskSpec

PRESETS = {
    "quick": "a small model that learns in minutes",
    "best": "a longer run, for the best scores",
    "large": "for a GPU; not tuned yet",
    "textbook": "the published tutorial's recipe",
}
# Other packages add theirs in the same form, as entry points of the group `tx_tui.tasks`.
TASKS = {
    "copy": "tx_tui.engine.tasks.seq2seq.spec:COPY",
    "translate": "tx_tui.engine.tasks.seq2seq.spec:TRANSLATE",
    "mlm": "tx_tui.engine.tasks.masked_lm.spec:MLM",
    "gpt": "tx_tui.engine.tasks.causal_lm.spec:GPT",
    "chat": "tx_tui.engine.tasks.chat.spec:CHAT",
    "label": "tx_tui.engine.tasks.label.spec:LABEL",
}
ALIASES = {"cicero": "mlm"}
"""Other names for a task. Stored runs may have them, too."""


@cache
def _plugins() -> dict[str, str]:
    from importlib.metadata import entry_points  # slow, so our own tasks go without

    return {entry.name: entry.value for entry in entry_points(group="tx_tui.tasks")}


def all_tasks() -> Iterator[TaskSpec]:
    yield from map(task_info, TASKS)
    yield from (task_info(name) for name in _plugins() if name not in TASKS)


def task_names() -> list[str]:
    return list(TASKS | ALIASES | _plugins())


def task_info(name: str) -> TaskSpec:
    key = ALIASES.get(name.lower(), name.lower())
    if not (reference := TASKS.get(key) or _plugins().get(key)):
        raise UserError(f"There is no task {name!r}. Choose from {', '.join(task_names())}.")
    spec: TaskSpec = resolve_name(reference)
    return spec


def architecture_of(model: ModelConfig) -> ArchitectureSpec:
    for task in all_tasks():
        for architecture in (*task.architectures, task.pretrained):
            if architecture and architecture.name == model.architecture:
                return architecture
    raise UserError(f"No task here has the model {model.architecture!r}. Install its package.")


def preset_config(task: str, preset: str = "quick", source: str | None = None) -> RunConfig:
    spec = task_info(task)
    preset = preset.lower()
    if preset not in PRESETS:
        raise UserError(f"There is no preset {preset!r}. Choose from {', '.join(PRESETS)}.")
    data, model, train = spec.recipe(preset, source)
    train = replace(train, graphs=True)
    return RunConfig(task=spec.name, preset=preset, data=data, model=model, train=train)
