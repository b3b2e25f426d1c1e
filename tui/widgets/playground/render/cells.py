"""Laying out words by the cells they take on a terminal. No line comes out wider than asked."""

import unicodedata
from collections.abc import Sequence
from itertools import accumulate

import regex
from rich.cells import cell_len, chop_cells
from rich.style import Style
from rich.text import Text

from tx_tui.corpora.common.printable import printable

# Terminals disagree on how wide these make an emoji, so a row that has them would slip.
_JOINERS = regex.compile(r"[\p{Cf}\p{Variation_Selector}\p{Emoji_Modifier}]")
_BARE_MARK = regex.compile(r"^(?=\p{M})")


def shown(text: str) -> str:
    """Text from a user or a model, as it can stand in a row."""
    text = unicodedata.normalize("NFC", _JOINERS.sub("", printable(text)))
    return _BARE_MARK.sub("◌", text)


def clip(text: Text, width: int) -> Text:
    if text.cell_len <= width:
        return text
    if width < 1:
        return Text()
    text = text.copy()
    text.truncate(width, overflow="ellipsis")
    return text


def pad(text: Text, width: int) -> Text:
    """Pads or clips a text to exactly `width` cells. The padding takes none of its style."""
    text = clip(text, width)
    return Text.assemble(text, " " * (width - text.cell_len))


def label(word: str, width: int, style: Style | str = "") -> Text:
    return pad(Text(shown(word), style), width)


def widest(words: Sequence[str], limit: int) -> int:
    return max(1, min(limit, max((cell_len(shown(word)) for word in words), default=1)))


def first_that_fits(choices: Sequence[Text], width: int) -> Text:
    return next((text for text in choices if text.cell_len <= width), clip(choices[-1], width))


def break_rows(widths: Sequence[int], width: int, gap: int = 1) -> list[range]:
    """Which items share each row."""
    rows: list[range] = []
    start = used = 0
    for index, size in enumerate(widths):
        if index > start and used + size > width:
            rows.append(range(start, index))
            start, used = index, 0
        used += size + gap
    return [*rows, range(start, len(widths))] if widths else []


def fold(text: Text, width: int) -> list[Text]:
    """Cuts a word that is too long for a line, as many are in a script without spaces."""
    if text.cell_len <= width:
        return [text]
    ends = accumulate(len(part) for part in chop_cells(text.plain, width)[:-1])
    return [clip(part, width) for part in text.divide(ends)]


def flow(words: Sequence[Text], width: int, lead: Text | None = None, gap: int = 1) -> list[Text]:
    """Words wrapped into lines, with a hanging indent after `lead`."""
    lead = clip(lead or Text(), width // 2)
    room = width - lead.cell_len
    words = [part for word in words for part in fold(word, room)] or [Text()]
    return [
        Text.assemble(
            " " * lead.cell_len if number else lead,
            Text(" " * gap).join(words[index] for index in row),
        )
        for number, row in enumerate(break_rows([word.cell_len for word in words], room, gap))
    ]


def prose(text: str, width: int, style: Style | str = "", lead: Text | None = None) -> list[Text]:
    return flow([Text(shown(word), style) for word in text.split()], width, lead)


def interlinear(
    pairs: Sequence[tuple[Text, Text]], width: int, leads: tuple[Text, Text] | None = None
) -> list[Text]:
    """Words wrapped into lines, each with a gloss beneath it."""
    indent = min(leads[0].cell_len, width // 2) if leads else 0
    sizes = [min(width - indent, max(word.cell_len, gloss.cell_len)) for word, gloss in pairs]
    return [
        Text.assemble(
            pad(leads[level], indent) if leads else "",
            Text(" ").join(pad(pairs[index][level], sizes[index]) for index in row),
        )
        for row in break_rows(sizes, width - indent)
        for level in (0, 1)
    ]


def side_by_side(blocks: Sequence[Sequence[Text]], width: int, gap: Text) -> list[Text]:
    """Sets blocks of `width` cells each side by side."""
    return [
        gap.join(pad(block[row] if row < len(block) else Text(), width) for block in blocks)
        for row in range(max(map(len, blocks), default=0))
    ]


def window(total: int, room: int, centre: int) -> range:
    """Returns the range of at most `room` of `total` items that lies around `centre`."""
    room = max(1, room)
    start = max(0, min(centre - room // 2, total - room))
    return range(start, min(total, start + room))


def percent(share: float) -> str:
    """Writes a share in at most five cells, with enough digits to tell small shares apart."""
    if share >= 0.0995 or share == 0:
        return f"{share:.0%}"
    if share >= 0.001:
        return f"{share:.1%}"
    return "<0.1%"


def picks(index: int) -> Style:
    """Returns a style in which a click picks item `index` of the view."""
    return Style(meta={"pick": index})
