"""A written text with its probabilities, the choices at one token, and earlier versions."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence

from rich.style import Style
from rich.text import Text

from tx_tui.corpora.common.signs import LINE_BREAK, show_spaces
from tx_tui.engine.runs.queries import Choice, Generated, WrittenToken
from tx_tui.tui.widgets.playground.render.cells import (
    flow,
    label,
    percent,
    picks,
    shown,
    widest,
    window,
)
from tx_tui.tui.widgets.playground.render.line_view import around_anchor
from tx_tui.tui.widgets.playground.render.palette import ANCHOR, BOLD, CURSOR, Palette

_UNLIKELY = 0.1
_FULL_BITS = 8
_MOST_VERSIONS = 12
_WORD = re.compile(r"\S+ ?| ")

Piece = tuple[str, Style]


def probability_style(p: float, palette: Palette) -> Style:
    if not palette.blends:
        return Style(underline=p < _UNLIKELY)
    bits = -math.log2(max(p, 2**-_FULL_BITS))
    return palette.tint(0.35 * (bits / _FULL_BITS) ** 2, palette.orange)


def legend(palette: Palette) -> Text:
    if not palette.blends:
        return Text(f"underlined: below {_UNLIKELY:.0%}", palette.muted)
    steps = (Text(f" {p:.0%} ", probability_style(p, palette)) for p in (0.9, 0.3, 0.1, 0.01))
    return Text.assemble(("probability ", palette.muted), *steps)


def _wrapped(pieces: Iterable[Piece], width: int, line_end: str) -> list[Text]:
    """Wraps a text at its own line breaks, and between words."""
    lines = [Text()]
    for text, style in pieces:
        for number, part in enumerate(text.replace("\t", "  ").split("\n")):
            if number:
                lines[-1].append(line_end, style)
                lines.append(Text())
            # After a space, since an accent may be a token of its own and is not bare here.
            lines[-1].append(shown(f" {part}")[1:], style)
    rows: list[Text] = []
    for line in lines:
        ends = [match.end() for match in _WORD.finditer(line.plain)][:-1]
        rows += flow(list(line.divide(ends)), width, gap=0)
    return rows


def text_lines(
    prompt: str,
    tokens: Sequence[WrittenToken],
    cursor: int | None,
    clickable: bool,
    width: int,
    palette: Palette,
) -> list[Text]:
    pieces = [(prompt, palette.accent + BOLD)]
    for index, token in enumerate(tokens):
        style = CURSOR + ANCHOR if index == cursor else probability_style(token.drawn.p, palette)
        text = token.drawn.text or "◌" * (index == cursor)
        pieces.append((text, style + picks(index) if clickable else style))
    # The sign is only there to be chosen.
    return _wrapped(pieces, width, " " if cursor is None else LINE_BREAK)


def choices_of(token: WrittenToken) -> list[Choice]:
    return [*token.likeliest, *[token.drawn] * (token.drawn not in token.likeliest)]


def choice_lines(
    token: WrittenToken, chosen: int, first_pick: int, width: int, palette: Palette
) -> list[Text]:
    """Draws the choices at a token, with the model's probability and the chance in the draw."""
    choices = choices_of(token)
    names = [show_spaces(choice.text) or "◌" for choice in choices]
    name_width = widest(names, width // 3)
    bar_width = max(0, min(40, width - name_width - 16))
    heading = f"{'':{name_width + 2}}{'model':>6} {'':{bar_width}}{'draw':>6}"
    lines = [Text(heading, palette.muted)]
    for index, (choice, name) in enumerate(zip(choices, names, strict=True)):
        mark = "▸" if choice == token.drawn else " "
        lines.append(
            Text.assemble(
                (f"{mark} ", palette.strong),
                label(name, name_width, CURSOR if index == chosen else BOLD),
                f"{percent(choice.p):>6} ",
                palette.bar(choice.p, bar_width),
                (f"{percent(choice.chance):>6}", palette.muted),
                style=picks(first_pick + index),
            )
        )
    return lines


def above_choices(
    text: list[Text], choices: list[Text], chosen: int, width: int, height: int, palette: Palette
) -> list[Text]:
    """Sets a text above its choices.

    Both lose lines to fit, but not the cursor's or the chosen one.
    """
    head, *rows = choices
    rows = [rows[at] for at in window(len(rows), height - 4, chosen)]
    text = around_anchor(text, height - len(rows) - 2)
    return [*text, palette.rule("What else could have come", width), head, *rows]


def _run_on(text: str) -> str:
    """Writes a text on one line, with signs for its line breaks."""
    return re.sub(r"\n+", LINE_BREAK, text).strip()


def true_lines(
    truth: str, width: int, palette: Palette, title: str = "The true text goes on"
) -> list[Text]:
    return [palette.rule(title, width), Text(shown(_run_on(truth)), palette.good)]


def version_lines(
    past: Mapping[int, Generated], shown_step: int | None, width: int, rows: int, palette: Palette
) -> list[Text]:
    """Draws earlier texts, newest first and evenly spread, each cut short to share `rows`."""
    steps = sorted(step for step in past if step != shown_step)
    if not steps:
        return []
    count = min(len(steps), _MOST_VERSIONS)
    steps = [steps[index * (len(steps) - 1) // max(1, count - 1)] for index in range(count)]
    margin, each = len(f"{steps[-1]:,} "), max(2, (rows - 1) // count)
    lines = [palette.rule("Versions, by step", width)]
    for step in reversed(steps):
        version = _wrapped([(_run_on(past[step].text), Style())], max(1, width - margin), "")[:each]
        for row, line in enumerate(version):
            lead = "" if row else f"{step:,} "
            lines.append(Text.assemble((lead.rjust(margin), palette.muted), line))
    return lines
