"""The ASCII that stands for each drawing character, for fonts and encodings that lack them."""

import unicodedata
from functools import cache

from rich.cells import cell_len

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


@cache
def lookalikes() -> dict[int, str]:
    """Returns a table for `str.translate`, in which each character keeps its width."""
    return {code: _plain(chr(code)) for code in _SYMBOLS} | str.maketrans(_BY_CHARACTER)
