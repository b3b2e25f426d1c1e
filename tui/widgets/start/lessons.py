"""The lessons that the start screen offers, and the runs that they and its doors build on."""

from collections.abc import Callable
from contextlib import suppress
from math import inf

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.sources.catalog import CATALOG
from tx_tui.engine.config.fine_tuning import default_config
from tx_tui.engine.config.presets import PRESETS, all_tasks, preset_config, task_info
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.config.specs import Lesson
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.store.collection import list_runs

_ALL = [lesson for task in all_tasks() for lesson in task.lessons]
LESSONS = sorted((each for each in _ALL if not each.brings), key=lambda each: each.featured or inf)
OWN_DATA_LESSONS = [lesson for lesson in _ALL if lesson.brings]
STUDY_LESSONS = [lesson for lesson in _ALL if task_info(lesson.task).studies_texts]


def quick_config(lesson: Lesson) -> RunConfig:
    return default_config(lesson.task, "quick", lesson.source)


def run_to_build_on(lesson: Lesson) -> str:
    """Returns the name of the newest finished run of the lesson that this one builds on, if any."""

    def fits(run: RunFolder) -> bool:
        config = run.config()
        is_lesson = _is_default(config) and lesson_of(config).title == lesson.builds_on
        return is_lesson and run.status().state == "finished"

    run = _newest(fits) if lesson.builds_on else None
    return run.name if run else ""


def run_to_study_with() -> RunFolder | None:
    """Returns the newest BERT that has finished, or else the newest that can answer."""

    def answers(run: RunFolder) -> bool:
        is_bert = task_info(run.config().task).studies_texts
        return is_bert and (run.is_live() or bool(run.checkpoints()))

    finished = _newest(lambda run: answers(run) and run.status().state == "finished")
    return finished or _newest(answers)


def _newest(fits: Callable[[RunFolder], bool]) -> RunFolder | None:
    for run in list_runs():
        with suppress(UserError):  # a script's run, or a damaged one
            if fits(run):
                return run
    return None


def _is_default(config: RunConfig) -> bool:
    """Whether a run has the data that one of its task's presets has."""
    return any(preset_config(config.task, it).data.source == config.data.source for it in PRESETS)


def lesson_of(config: RunConfig) -> Lesson:
    source = config.data.source
    of_task = [lesson for lesson in (*LESSONS, *OWN_DATA_LESSONS) if lesson.task == config.task]
    if source not in CATALOG:
        return of_task[-1]
    by_source = {lesson.source: lesson for lesson in reversed(of_task)}
    return by_source.get(source) or by_source.get(None, of_task[0])
