"""The colours and glyphs that views draw with. A shape or a number goes with every colour."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual.color import Color
from textual.widget import Widget

from tx_tui.engine.runs.queries import Unknown
from tx_tui.tui.widgets.playground.render.cells import clip, flow, shown

# A view scrolls to the first line that has this style.
ANCHOR = Style(meta={"anchor": True})
CURSOR = Style(reverse=True, bold=True)
BOLD = Style(bold=True)
_TINTS = 32


@dataclass(frozen=True)
class Palette:
    background: Color
    foreground: Color
    heat: Color
    accent: Style
    strong: Style
    good: Style
    warning: Style
    bad: Style
    muted: Style
    faint: Style
    ascii_only: bool = False
    blends: bool = True
    """Whether the terminal can show a ramp of colours. If not, glyphs carry the value."""
    orange: ClassVar[Color] = Color(235, 110, 50)
    """A second hue, which people with any common colour blindness can tell from blue."""

    @classmethod
    def of(cls, widget: Widget) -> "Palette":
        app = widget.app
        background = widget.background_colors[1]
        foreground = Color.parse(app.theme_variables["foreground"])

        def colour(name: str) -> Color:
            return Color.parse(app.theme_variables[f"text-{name}"])

        def greyed(amount: float) -> Style:
            if app.native_ansi_color:
                return Style(dim=True)
            return Style(color=foreground.blend(background, amount).rich_color)

        names = ("primary", "accent", "success", "warning", "error")
        accent, strong, good, warning, bad = (Style(color=colour(n).rich_color) for n in names)
        ascii_only = getattr(app, "ascii_only", False)
        few_colours = app.console.color_system in ("standard", "windows")
        return cls(
            *(background, foreground, colour("primary"), accent, strong, good, warning, bad),
            muted=greyed(0.35),
            faint=greyed(0.7),
            ascii_only=ascii_only,
            blends=not (app.no_color or app.native_ansi_color or few_colours or ascii_only),
        )

    def glyph(self, fancy: str, plain: str) -> str:
        """Picks `plain` in ASCII mode, for where the lookalike of `AsciiFilter` won't do."""
        return plain if self.ascii_only else fancy

    @property
    def dot(self) -> str:
        return self.glyph(" · ", ", ")

    def bar(self, share: float, width: int, style: Style | None = None) -> Text:
        """Draws a bar of `width` cells, filled by halves."""
        full, half = divmod(round(_unit(share) * width * 2), 2)
        drawn = "━" * full + "╸" * half
        return Text.assemble((drawn.ljust(width), style or self.accent))

    def level(self, share: float) -> str:
        """Returns a share's glyph.

        It is never a full block, which would merge with the row above.
        """
        return _step(self.glyph("▁▂▃▄▅▆", "_.-=*#"), share)

    def shade(self, share: float) -> str:
        return _step(self.glyph(" ░▒▓█", " .:+*#@"), _unit(share) ** 0.5)

    def tint(self, share: float, hue: Color | None = None) -> Style:
        """A background for a value, and writing that can be read on it."""
        if not self.blends:
            return Style.null()
        level = round(_unit(share) ** 0.6 * _TINTS)
        return _tint(self.background, hue or self.heat, self.foreground, level)

    def rule(self, title: str, width: int) -> Text:
        heading = clip(Text(shown(title) + " ", self.muted), width)
        line = "─" * (width - heading.cell_len)
        return Text.assemble(heading, (line, self.faint))

    def unknown_words(self, unknown: Sequence[Unknown], width: int, limit: int = 3) -> list[Text]:
        lines = []
        for entry in unknown[:limit]:
            words = [Text(shown(entry.word), self.warning + Style(underline=True))]
            advice = "is unknown" + ("; try" if entry.suggestions else "")
            words += [Text(word, self.muted) for word in advice.split()]
            words += [Text(shown(word)) for word in entry.suggestions[:3]]
            if len(unknown) > limit and entry is unknown[limit - 1]:
                words.append(Text(f"({len(unknown) - limit} more unknown)", self.muted))
            lines += flow(words, width, Text("? ", self.warning))
        return lines


def _unit(share: float) -> float:
    return min(1.0, share) if share > 0 else 0.0


def _step(ramp: str, share: float) -> str:
    return ramp[round(_unit(share) * (len(ramp) - 1))]


@lru_cache(1024)
def _tint(background: Color, hue: Color, foreground: Color, level: int) -> Style:
    """Blends from the background through the hue towards the foreground, so lightness tells too."""
    amount = level / _TINTS
    ground = background.blend(hue, amount / 0.75).blend(foreground, amount * 2 - 1.5)
    writing = "#000000" if ground.brightness > 0.5 else "#ffffff"
    return Style(color=writing, bgcolor=ground.rich_color)
