"""What all queries and answers are made of."""

import msgspec


class Message(msgspec.Struct, frozen=True, tag_field="type", tag=True):
    pass


class Part(msgspec.Struct, frozen=True):
    pass


class Unknown(Part, frozen=True):
    """A word that the training text lacks."""

    word: str
    suggestions: list[str]


class Candidate(Part, frozen=True):
    token: str
    p: float


class Refusal(Message, frozen=True):
    """The question can't be answered; `reason` says why, and what to do, in one line."""

    reason: str
