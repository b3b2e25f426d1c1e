"""Answers that the user saved in the playground, as they stood on the screen."""

from contextlib import suppress
from typing import Annotated

import msgspec

from tx_tui.corpora.common.atomic import append
from tx_tui.corpora.errors import os_errors
from tx_tui.engine.runs.folder import RunFolder

# A pack may come from a stranger, and colours go into a report's style attributes.
Colour = Annotated[str, msgspec.Meta(pattern=r"\A(#[0-9a-fA-F]{6})?\Z")]


class StyledText(msgspec.Struct, frozen=True, array_like=True):
    text: str
    colour: Colour = ""
    ground: Colour = ""
    bold: bool = False


class SavedAnswer(msgspec.Struct, frozen=True, kw_only=True):
    view: str
    question: str
    step: int | None
    lines: list[list[StyledText]]
    colour: Colour = ""
    ground: Colour = ""


def saved_answers(run: RunFolder) -> list[SavedAnswer]:
    """Reads a run's saved answers, oldest first. A damaged line is passed over."""
    answers = []
    with suppress(OSError):
        for line in run.answers_path.read_bytes().splitlines():
            with suppress(ValueError, RecursionError, msgspec.DecodeError):
                answers.append(msgspec.json.decode(line, type=SavedAnswer))
    return answers


def save_answer(run: RunFolder, answer: SavedAnswer) -> int:
    """Saves an answer, unless the run has it already, and returns how many the run has now."""
    earlier = saved_answers(run)
    if answer in earlier:
        return len(earlier)
    with os_errors(f"Can't write {run.answers_path}"):
        # The last line may have been cut off.
        append(run.answers_path, b"\n" + msgspec.json.encode(answer))
    return len(earlier) + 1
