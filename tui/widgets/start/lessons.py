"""What the start screen offers."""

from contextlib import suppress

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.sources.catalog import CATALOG
from tx_tui.engine.config.presets import PRESETS, all_tasks, preset_config
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.config.specs import Lesson
from tx_tui.engine.runs.collection import list_runs

# Those for the user's own data come last.
LESSONS = sorted(
    (lesson for task in all_tasks() for lesson in task.lessons),
    key=lambda lesson: bool(lesson.brings),
)


def run_to_build_on(lesson: Lesson) -> str:
    """Returns the name of the newest finished run of the lesson that this one builds on, if any."""
    for run in list_runs() if lesson.builds_on else ():
        with suppress(UserError):  # a script's run, or a damaged one
            config = run.config()
            fits = _is_default(config) and lesson_of(config).title == lesson.builds_on
            if fits and run.status().state == "finished":
                return run.name
    return ""


def _is_default(config: RunConfig) -> bool:
    """Whether a run has the data that one of its task's presets has."""
    return any(preset_config(config.task, it).data.source == config.data.source for it in PRESETS)


def lesson_of(config: RunConfig) -> Lesson:
    source = config.data.source
    of_task = [lesson for lesson in LESSONS if lesson.task == config.task]
    if source not in CATALOG:
        return of_task[-1]
    by_source = {lesson.source: lesson for lesson in reversed(of_task)}
    return by_source.get(source) or by_source.get(None, of_task[0])
