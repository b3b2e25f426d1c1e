"""The playground's questions and their answers, as plain data."""

# mypy: implicit-reexport
# ruff: noqa: F403, F405

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING

from tx_tui.corpora.common.discovery import descendants, import_all
from tx_tui.engine.runs.queries.base import *
from tx_tui.engine.runs.queries.chat import *
from tx_tui.engine.runs.queries.embeddings import *
from tx_tui.engine.runs.queries.examples import *
from tx_tui.engine.runs.queries.generation import *
from tx_tui.engine.runs.queries.inside import *
from tx_tui.engine.runs.queries.library import *
from tx_tui.engine.runs.queries.masks import *
from tx_tui.engine.runs.queries.scan import *
from tx_tui.engine.runs.queries.translation import *


class Without(Query, frozen=True):
    """Any query, put to the model with these heads off."""

    heads: tuple[Head, ...]
    query: "AnyQuery"

    @property
    def takes_minutes(self) -> bool:
        return self.query.takes_minutes


import_all(__name__)
if TYPE_CHECKING:
    AnyQuery = Query
    AnyAnswer = Answer
else:  # msgspec tells messages apart by their tag only in a union
    AnyQuery, AnyAnswer = (reduce(or_, descendants(base)) for base in (Query, Answer))


class Question(Part, frozen=True):
    slot: str
    """A name of letters, digits and dashes. Only a slot's newest question is answered."""
    query: AnyQuery
    step: int | None = None
    """A kept checkpoint; None is the live model, or the best checkpoint if there is none."""


class Reply(Part, frozen=True):
    question: Question
    answer: AnyAnswer
    step: int | None
    """The step of the model that answered; None for a pretrained model."""
    warning: str = ""
    """Why the model that answered is not the one that was meant, if it is not."""
