"""What the start screen offers."""

from tx_tui.corpora.sources.catalog import CATALOG
from tx_tui.engine.config.presets import all_tasks
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.config.specs import Lesson

# Those for the user's own data come last.
LESSONS = sorted(
    (lesson for task in all_tasks() for lesson in task.lessons),
    key=lambda lesson: bool(lesson.brings),
)


def lesson_of(config: RunConfig) -> Lesson:
    source = config.data.source
    of_task = [lesson for lesson in LESSONS if lesson.task == config.task]
    if source not in CATALOG:
        return of_task[-1]
    by_source = {lesson.source: lesson for lesson in reversed(of_task)}
    return by_source.get(source) or by_source.get(None, of_task[0])
