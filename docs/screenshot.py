"""Draws the manual's pictures: the real app on a run, after some keys. Set COLORTERM=truecolor.

python docs/screenshot.py - docs/pictures/start.svg down       (with an empty TX_TUI_HOME)
python docs/screenshot.py GPT-RUN docs/pictures/learn.svg
python docs/screenshot.py GPT-RUN docs/pictures/attention.svg 3 m
python docs/screenshot.py CICERO-RUN docs/pictures/study.svg 6 i "=tu velim ad me scri[..]s" enter
python docs/screenshot.py CICERO-RUN docs/pictures/scan.svg 6 o i =pliny.xml enter escape m
python docs/screenshot.py SCRIPT-RUN docs/pictures/watch.svg
"""

import argparse
import asyncio
import html
import re
from pathlib import Path

from rich.cells import cell_len
from textual.pilot import Pilot
from textual.widgets import Input

from tx_tui.corpora.errors import UserError
from tx_tui.engine.logs.history import History
from tx_tui.engine.runs.store.collection import find_run
from tx_tui.tui.app import TxTuiApp
from tx_tui.tui.screens.dashboards.dashboard import Dashboard

SIZE = (100, 26)
PATIENCE_SECONDS = 1200  # a scan reads a whole work

# The cell of Rich's SVG, and how far its top is above the text's baseline.
CELL_WIDTH, CELL_HEIGHT, ASCENT = 12.2, 24.4, 18.5
# The column and row of the dot that each bit of a braille character stands for.
DOTS = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3))
TEXT = re.compile(r'<text class="(\S+-r\d+)" x="([\d.]+)" y="([\d.]+)"[^>]*>([^<]*)</text>')
PIECE = re.compile(r"(?P<braille>[⠀-⣿])|[!-~]{1,8}|(\S)\2{0,7}")


def is_busy(screen: Dashboard) -> bool:
    return bool(screen.playground and screen.playground.waiting) or not screen.board.caught_up


async def answered(pilot: Pilot[None]) -> None:
    screen = pilot.app.screen
    async with asyncio.timeout(PATIENCE_SECONDS):
        await pilot.pause(1)  # the playground joins after the first paint
        while isinstance(screen, Dashboard) and is_busy(screen):
            await asyncio.sleep(0.2)
    await pilot.pause()


async def screenshot(name: str, keys: list[str]) -> str:
    app = TxTuiApp(histories=[] if name == "-" else [History.of_run(find_run(name))])
    app.theme = "dark"
    async with app.run_test(size=SIZE) as pilot:
        await answered(pilot)
        for key in keys:
            if key.startswith("=") and isinstance(app.focused, Input):
                app.focused.value = key[1:]
            else:
                await pilot.press(key)
            await answered(pilot)
        return app.export_screenshot(simplify=True)


def for_any_font(svg: str) -> str:
    """A README's picture can load no font, and the reader's has its own widths, or no braille."""
    svg = TEXT.sub(_on_the_grid, re.sub(r"\s*@font-face {.*?}", "", svg, flags=re.S))
    svg = re.sub(r"<clipPath id=\S+-line-\d+.*?</clipPath>\s*", "", svg, flags=re.S)
    svg = svg.replace("Fira Code, monospace", "Menlo, DejaVu Sans Mono, Consolas, monospace")
    svg = svg.replace("font-size: 20px", "font-size: 20.3px")  # their lines then meet
    return re.sub(r"terminal-\d+", "t", svg)


def _on_the_grid(element: re.Match[str]) -> str:
    """Text in short pieces, each at its own column, and braille as dots."""
    style, left, baseline = element[1], float(element[2]), float(element[3])
    text, pieces, dots = html.unescape(element[4]), "", ""
    for piece in PIECE.finditer(text):
        x = left + CELL_WIDTH * cell_len(text[: piece.start()])
        if not piece["braille"]:
            pieces += (
                f'<text x="{x:.1f}" y="{baseline}" lengthAdjust="spacingAndGlyphs" '
                f'textLength="{CELL_WIDTH * cell_len(piece[0]):.1f}">{html.escape(piece[0])}</text>'
            )
            continue
        for bit, (column, row) in enumerate(DOTS):
            if ord(piece[0]) >> bit & 1:
                y = baseline - ASCENT + row * CELL_HEIGHT / 4
                dots += f"M{x + column * CELL_WIDTH / 2 + 1:.1f} {y + 1:.1f}h4v4h-4z"
    if dots:
        pieces += f'<path d="{dots}"/>'
    return f'<g class="{style}">{pieces}</g>' if pieces else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="a run's name or folder, or - for the start screen")
    parser.add_argument("to", type=Path, help="the SVG file to write")
    parser.add_argument("keys", nargs="*", help="keys to press; =TEXT fills the focused field")
    options = parser.parse_args()
    try:
        svg = asyncio.run(screenshot(options.run, options.keys))
    except UserError as error:
        parser.error(str(error))
    options.to.write_text(for_any_font(svg), encoding="utf-8")


if __name__ == "__main__":
    main()
