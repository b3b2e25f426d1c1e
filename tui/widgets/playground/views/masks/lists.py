"""A list of passages, each in a line with its place, and the chosen one in full."""

from rich.text import Text

from tx_tui.tui.widgets.playground.render.cells import clip, flow, pad
from tx_tui.tui.widgets.playground.render.line_view import around_anchor
from tx_tui.tui.widgets.playground.render.palette import Palette


def end_of(place: str, width: int) -> str:
    """Shortens a citation to its end, whose numbers tell it from the others in one work."""
    return place if len(place) <= width else f"…{place[len(place) + 1 - width :]}"


def in_context(passage: Text, start: int, width: int) -> Text:
    """Exactly `width` cells of a passage, with the word at `start` a third of the way in."""
    lead = width // 3
    before = passage[max(0, start - lead) : start]
    before = Text.assemble("…", before[1:]) if start > lead > 0 else before
    before = Text.assemble(" " * (lead - before.cell_len), clip(before, lead))
    return pad(Text.assemble(before, passage[start : start + width]), width)


def in_full(title: str, passage: Text, width: int, height: int, palette: Palette) -> list[Text]:
    wrapped = flow(list(passage.split(" ")), width)
    return [palette.rule(title, width), *around_anchor(wrapped, height - 1)]
