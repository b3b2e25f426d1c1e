"""For fonts without braille, blocks or box drawing: what `--ascii` makes of each such character."""

import unicodedata

from rich.cells import cell_len
from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

_LOOKALIKES = {
    " ": "⠀▏▎▕",
    "-": "─┄┈╌╴╶╸╺–—−▔",
    "=": "━═┅┉╍",
    "|": "│┃║‖┆┇┊┋╎╏▌▐",
    ".": "…·░",
    ":": "▒",
    "_": "▁▂␣",
    "/": "↵",
    "<": "←‹◀◂«",
    ">": "→›▶▸»⏎⇥",
    "^": "↑▲▴",
    "v": "↓▼▾",
    "o": "○◦◇◌",
    "x": "✗✕×╳",
    "@": "◆",
}
_BY_CHARACTER = {glyph: plain for plain, glyphs in _LOOKALIKES.items() for glyph in glyphs}
_BY_NAME = {"BOX DRAWINGS": "+", "BLOCK": "#", "SHADE": "#", "QUADRANT": "#"}
_SYMBOLS = range(0x2190, 0x2C00)  # from arrows, by way of boxes and braille, to more arrows


def _plain(glyph: str) -> str:
    name = unicodedata.name(glyph, "")
    return next((plain for word, plain in _BY_NAME.items() if word in name), "*") * cell_len(glyph)


class AsciiFilter(LineFilter):
    """Drawing characters become ASCII of the same width. Letters of any script stay."""

    def __init__(self) -> None:
        super().__init__()
        self._table = {code: _plain(chr(code)) for code in _SYMBOLS} | str.maketrans(_BY_CHARACTER)

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [
            Segment(text.translate(self._table), style, control)
            for text, style, control in segments
        ]
