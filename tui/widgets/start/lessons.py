"""What the start screen offers: a task together with its data."""

from dataclasses import dataclass

from tx_tui.corpora.sources.catalog import CATALOG
from tx_tui.engine.config.schema import RunConfig


@dataclass(frozen=True)
class Lesson:
    title: str
    task: str
    teaches: str
    source: str | None = None
    """None leaves the data to the preset."""
    brings: str = ""
    """What the user's own data may be, if the lesson is for that."""


LESSONS = (
    Lesson("Copy", "copy", "Attention learns where to look"),
    Lesson("Numbers", "translate", "German numbers: word order changes", "numbers"),
    Lesson("Multi30k", "translate", "Translate real sentences"),
    Lesson("Cicero", "cicero", "A BERT guesses hidden Latin words"),
    Lesson(
        "Your pairs",
        "translate",
        "Translate with your own sentences",
        brings="two parallel files, a table, a URL or hub:NAME",
    ),
    Lesson(
        "Your text",
        "cicero",
        "A BERT for an author of your choice",
        brings="text, XML or HTML files, a folder, a table, a URL or hub:NAME",
    ),
)


def lesson_of(config: RunConfig) -> Lesson:
    source = config.data.source
    of_task = [lesson for lesson in LESSONS if lesson.task == config.task]
    if source not in CATALOG:
        return of_task[-1]
    by_source = {lesson.source: lesson for lesson in reversed(of_task)}
    return by_source.get(source, by_source[None])
