"""What all queries and answers are made of."""

from typing import ClassVar

import msgspec


class Query(msgspec.Struct, frozen=True, tag_field="type", tag=True):
    """A subclass in any module of this package can be sent. Its name is its capability."""

    USES_HEADS: ClassVar[bool] = True
    """Whether switching heads off can change the answer."""
    TAKES_MINUTES: ClassVar[bool] = False
    """If so, a checkpoint answers in place of the live model, and training is spared."""
    NEEDS_DATA: ClassVar[bool] = False
    """If so, it is a capability only where the model's `Examples` list it."""


class Answer(msgspec.Struct, frozen=True, tag_field="type", tag=True):
    """A subclass in any module of this package can be sent back."""


class Part(msgspec.Struct, frozen=True):
    pass


class Unknown(Part, frozen=True):
    """A word that the training text lacks."""

    word: str
    suggestions: list[str]


class Candidate(Part, frozen=True):
    token: str
    p: float


class Refusal(Answer, frozen=True):
    """The question can't be answered; `reason` says why, and what to do, in one line."""

    reason: str
