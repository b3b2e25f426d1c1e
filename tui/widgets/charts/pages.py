"""How many charts fit, and where each goes."""

import math
from collections.abc import Sequence

from textual.geometry import Region

from tx_tui.tui.widgets.charts.render.panels import Panel

Page = list[tuple[Panel, Region]]


def paginate(panels: Sequence[Panel], width: int, height: int, featured: bool) -> list[Page]:
    """Divides charts into pages. If `featured`, the first has one large chart above small ones."""
    pages = [_featured(panels, width, height)] if featured else []
    rest = panels[len(pages[0]) :] if featured else panels
    columns, rows = min(max(width // 38, 1), 4), min(max(height // 9, 1), 4)
    for start in range(0, len(rest), columns * rows):
        some = rest[start : start + columns * rows]
        # A curve wants width: two charts stand one above the other.
        used_rows = min(rows, max(math.ceil(len(some) / columns), math.ceil(len(some) ** 0.5)))
        pages.append(_grid(some, Region(0, 0, width, height), used_rows))
    return pages


def _featured(panels: Sequence[Panel], width: int, height: int) -> Page:
    columns = 1 if width < 32 else min(max(width // 26, 2), 4)
    most_rows = 0 if height < 17 else 1 if height < 30 else 2
    small = [panel for panel in panels[1:] if not panel.minor][: columns * most_rows]
    rows = min(most_rows, math.ceil(len(small) / 2))
    below = (0, round(height * 0.36), height // 4 * 2)[rows]
    main, rest = Region(0, 0, width, height).split_horizontal(height - below)
    return [(panels[0], main), *_grid(small, rest, rows)]


def _grid(panels: Sequence[Panel], area: Region, rows: int) -> Page:
    page = []
    for row in range(rows):
        some = panels[len(panels) * row // rows : len(panels) * (row + 1) // rows]
        top, bottom = (area.y + area.height * edge // rows for edge in (row, row + 1))
        for place, panel in enumerate(some):
            left, right = (area.width * edge // len(some) for edge in (place, place + 1))
            page.append((panel, Region(left, top, right - left, bottom - top)))
    return page
