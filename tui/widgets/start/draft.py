"""A run that has not started: the form's fields, and the settings they stand for."""

import shlex
from dataclasses import dataclass, field

from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.fine_tuning import default_config, default_origin, preset_of
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.config.settings import (
    flat_settings,
    known_settings,
    parse_assignments,
    task_settings,
)
from tx_tui.engine.config.specs import Lesson
from tx_tui.engine.hosting.origins import new_config
from tx_tui.engine.runs.store.collection import check_new_name
from tx_tui.tui.widgets.start.lessons import run_to_build_on

SOURCE, NAME, MORE, ORIGIN = "data.source", "name", "more", "init_from"
FIELDS = {
    SOURCE: "Data",
    "data.pair": "Languages",
    "data.columns": "Columns",
    "data.encoding": "Encoding",
    "train.steps": "Steps",
    "train.minutes": "or minutes",
    "train.lr": "Peak rate",
    "seed": "Seed",
    "device": "Device",
    NAME: "Name",
    MORE: "More",
    ORIGIN: "Start from",
}


@dataclass(frozen=True)
class RunDraft:
    lesson: Lesson
    preset: str = "quick"
    typed: dict[str, str] = field(default_factory=dict)
    """What was typed, by the keys of `FIELDS`. An empty field leaves the preset's value."""

    @property
    def name(self) -> str | None:
        return self.typed.get(NAME) or None

    @property
    def lacks_data(self) -> bool:
        return bool(self.lesson.brings) and not self.typed.get(SOURCE)

    def defaults(self) -> RunConfig:
        source = self.typed.get(SOURCE) or self.lesson.source
        return default_config(self.lesson.task, self.preset, source)

    def changes(self) -> dict[str, str]:
        changes = {"data.source": self.lesson.source} if self.lesson.source else {}
        changes |= {
            key: text for key, text in self.typed.items() if text and key in known_settings()
        }
        try:
            changes |= parse_assignments(shlex.split(self.typed.get(MORE, "")))
        except ValueError:
            raise UserError("More has a quote or a backslash that nothing closes.") from None
        if "train.steps" in changes and "train.minutes" in changes:
            raise UserError("Both steps and minutes are given. Clear one of them.")
        return changes

    def config(self) -> RunConfig:
        """Builds and checks the config, which can be slow where the data is a large folder."""
        changes = self.changes()
        if self.name:
            check_new_name(self.name)
        return new_config(self.lesson.task, self.preset, changes)


def first_draft(lesson: Lesson) -> RunDraft:
    return RunDraft(lesson, typed={ORIGIN: run_to_build_on(lesson)})


def setting_text(value: object) -> str:
    """Writes a setting's value as it would be typed."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def draft_like(config: RunConfig, lesson: Lesson) -> RunDraft:
    """The fields that give `config` again."""
    defaults = flat_settings(preset_of(config)) | {ORIGIN: default_origin(config.task)}
    defaults[SOURCE] = RunDraft(lesson, config.preset).defaults().data.source
    own = task_settings(config.task)
    changed = {
        key: setting_text(value)
        for key, value in flat_settings(config).items()
        if key in own and value != defaults[key]
    }
    if "train.steps" in changed:
        changed.pop("train.minutes", None)  # the minutes were measured into those steps
        if not config.train.max_epochs:
            changed.pop("train.max_epochs", None)  # giving the steps does that already
    if "train.mask_rate" in changed and config.train.mask_start:
        changed["train.mask_start"] = setting_text(config.train.mask_start)  # or it would be 0
    more = shlex.join(f"{key}={text}" for key, text in changed.items() if key not in FIELDS)
    typed = {key: text for key, text in changed.items() if key in FIELDS}
    return RunDraft(lesson, config.preset, typed | {MORE: more})
