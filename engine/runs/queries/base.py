"""What all queries and answers are made of."""

from typing import ClassVar

import msgspec


class Query(msgspec.Struct, frozen=True, tag_field="type", tag=True):
    """A question to a model. A subclass in any module of this package can be sent, by its name."""

    USES_HEADS: ClassVar[bool] = True
    """Whether switching heads off can change the answer."""
    NEEDS_DATA: ClassVar[bool] = False
    """Whether it needs data. A model then answers it only if its `Examples` list it."""

    @property
    def passage(self) -> str:
        """The running text that the model is to read, if there is one."""
        return str(getattr(self, "text", ""))

    @property
    def takes_minutes(self) -> bool:
        """Whether it is so slow that a checkpoint should answer in place of the live model."""
        return False


class Answer(msgspec.Struct, frozen=True, tag_field="type", tag=True, kw_only=True):
    """A model's answer. A subclass in any module of this package can be sent back."""

    unspelt: float = 0.0
    """The share of the question's tokens that the model could not spell."""


def unspelt_phrase(share: float) -> str:
    return f"The model can't spell {max(share, 0.001):.1%} of this text's tokens."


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
