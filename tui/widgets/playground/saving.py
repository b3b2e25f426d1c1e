"""Saving the answer on show, with its colours, for the report."""

from typing import Any

from rich.console import Console
from rich.style import Style
from rich.text import Text
from textual.color import Color

from tx_tui.corpora.errors import UserError
from tx_tui.engine.experiments.answers import SavedAnswer, StyledText, save_answer
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.tui.widgets.playground.views.base import View


def keep_answer(run: RunFolder, view: View[Any]) -> str:
    """Saves the view's answer for the report, and returns what to tell the user."""
    if view.own.answer is None or not view.display:
        raise UserError("There is no answer to save yet.")
    lines = [_pieces(line, view.app.console) for line in view.saved_lines()]
    while lines and not lines[-1]:
        lines.pop()
    answer = SavedAnswer(
        view=view.TITLE,
        question=view.pin.text,
        step=view.own.step,
        lines=lines,
        colour=Color.parse(view.app.theme_variables["foreground"]).hex6,
        ground=view.background_colors[1].hex6,
    )
    return f"Answer {save_answer(run, answer)} is saved. The report is in Ctrl+P."


def _pieces(line: Text, console: Console) -> list[StyledText]:
    pieces = []
    for text, style, _ in line.render(console):
        style = style or Style()
        pair = [one.get_truecolor().hex if one else "" for one in (style.color, style.bgcolor)]
        colour, ground = (pair[1] or "#101010", pair[0] or "#b8c0cc") if style.reverse else pair
        pieces += [StyledText(text, colour, ground, bool(style.bold))] if text else []
    return pieces
