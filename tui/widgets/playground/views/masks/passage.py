"""Keeping the word in question in sight, in a passage that is longer than its room."""

from rich.style import Style
from rich.text import Text

from tx_tui.tui.widgets.playground.render.cells import window


def around_anchor(lines: list[Text], room: int) -> list[Text]:
    anchored = (
        number
        for number, line in enumerate(lines)
        for span in line.spans
        if isinstance(span.style, Style) and "anchor" in span.style.meta
    )
    return [lines[number] for number in window(len(lines), room, next(anchored, 0))]
