"""A task's tour, read from the Markdown page that is also its manual.

Each `## Title` is a stop. Its first line, `> view: Steps · part: Keys`, says what to open, with the
keys of `TourStop`; the rest is its text. Of several stops with one title, a run gets the first that
suits it.
"""

import re
from operator import attrgetter
from pathlib import Path

from msgspec import Struct, ValidationError, convert

from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.schema import RunConfig

CHARTS, EXAMPLE = "Charts", "example"


class TourStop(Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    text: str
    view: str
    """The title of a playground view, or `CHARTS`."""
    part: str = ""
    """A stage, a kind of attention, or both, as in `cross/Keys`."""
    input: str = ""
    """The text for the view's field.

    `EXAMPLE` keeps the one that it opened with, which suits any data.
    """
    truth: str = ""
    """The right answer to `input`."""
    cells: str = ""
    """The cells of the course notebook that the stop covers, from 1, as in `4-6, 9`."""
    only: str = ""
    """Limits the stop to runs with a setting, as in `data.source = cicero, latin`.

    Several are joined by `and`, and `unless` has the same form.
    """
    unless: str = ""

    def suits(self, config: RunConfig) -> bool:
        return (not self.only or _holds(self.only, config)) and not (
            self.unless and _holds(self.unless, config)
        )


def _holds(condition: str, config: RunConfig) -> bool:
    parts = (part.partition(" = ") for part in condition.split(" and "))
    return all(
        str(attrgetter(setting)(config)).lower() in values.split(", ")
        for setting, _, values in parts
    )


def _stop(section: str) -> TourStop:
    title, line, *text = filter(None, section.splitlines())
    fields = dict(field.split(": ", 1) for field in line.removeprefix("> ").split(" · "))
    return convert({"title": title, "text": " ".join(text), **fields}, TourStop)


def read_tour(page: Path, config: RunConfig | None = None) -> list[TourStop]:
    """The stops that suit `config`, or all."""
    try:
        _, *sections = re.split(r"^## ", page.read_text("utf-8"), flags=re.M)
        stops = list(map(_stop, sections))
        if config:
            by_title: dict[str, TourStop] = {}
            for stop in stops:
                if stop.suits(config):
                    by_title.setdefault(stop.title, stop)
            stops = list(by_title.values())
    except (OSError, ValueError, AttributeError, ValidationError) as error:
        raise UserError(f"The tour in {page} can't be read: {error}") from error
    if not stops:
        raise UserError(f"The tour in {page} has no stop for this run.")
    return stops
