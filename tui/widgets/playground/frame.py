"""The lines round a view: tabs, the views of a tab, key hints and the answer's step."""

from collections.abc import Sequence

from rich.style import Style
from rich.text import Text

from tx_tui.tui.widgets.playground.controller import QueryController
from tx_tui.tui.widgets.playground.render.cells import clip, first_that_fits, shown
from tx_tui.tui.widgets.playground.render.palette import BOLD, CURSOR, Palette
from tx_tui.tui.widgets.playground.tabs import Tab


def tab_bar(tabs: Sequence[Tab], current: int, width: int, palette: Palette) -> Text:
    """Draws the tabs in the roomiest form that fits, each with the digit that shows it."""

    if len(tabs) == 1:
        return Text(tabs[0].title, palette.muted)
    plain = Style(color=palette.foreground.rich_color)

    def bar(others: str, chosen: str, gap: str) -> Text:
        entries = []
        for index, tab in enumerate(tabs):
            form = chosen if index == current else others
            raised = palette.glyph("¹²³⁴⁵⁶⁷⁸⁹", "123456789")[index]
            text = form.format(n=index + 1, up=raised, title=tab.title, short=tab.short_title)
            style = palette.accent + CURSOR if index == current else plain
            entry = Text(text, style + Style(meta={"tab": index}))
            if index != current:
                entry.stylize(palette.muted, 0, 1)
            entries.append(entry)
        return Text(gap).join(entries)

    forms = (
        ("{n} {title}", " {n} {title} ", "  "),
        ("{n} {title}", "{n} {title}", " "),
        ("{n} {short}", "{n} {title}", " "),
        ("{up}{short}", "{title}", " "),
        ("{up}{short}", "{short}", " "),
        ("{up}{short:.3}", "{short}", " "),
        ("{n}", "{short}", " "),
    )
    return first_that_fits([bar(*form) for form in forms], width)


def view_bar(tab: Tab, width: int, palette: Palette) -> Text:
    chosen = palette.accent + BOLD + Style(underline=True)
    entries = [
        Text(view.TITLE, Style(meta={"view": at}) + (chosen if view is tab.view else palette.muted))
        for at, view in enumerate(tab.views)
    ]
    key = Text("o", palette.strong + BOLD)
    bars = [
        Text.assemble(Text("  ").join(entries), "    ", key, (" next view", palette.muted)),
        *(Text.assemble(key, " ", Text(gap).join(entries)) for gap in ("  ", " ")),
    ]
    return first_that_fits(bars, width)


def hints(keys: Sequence[tuple[str, str]], width: int, palette: Palette) -> Text:
    """Draws as many whole key hints as fit on one line."""
    line = Text()
    for name, action in keys:
        hint = Text.assemble(
            "  " if line else "", (name, palette.strong + BOLD), " ", (action, palette.muted)
        )
        if line.cell_len + hint.cell_len <= width:
            line.append(hint)
    return line


def step_label(controller: QueryController, width: int, palette: Palette) -> Text:
    view, status = controller.view, controller.status
    if view.own.answer is not None and (delay := controller.delay(controller.clients[0])):
        return clip(Text(shown(delay), palette.warning), width)
    step, setting = view.own.step, view.setting()
    replaying, frozen = controller.replay_step is not None, controller.frozen or view.held
    if step is None:
        return clip(Text(setting, palette.muted), width)
    if replaying:
        mode = "replay"
    elif frozen:
        mode = "frozen"
    elif status is None or not status.live:
        mode = "best checkpoint" if status and status.best_step == step else ""
    else:
        mode = "paused" if status.state == "paused" else "follows training"
    style = palette.warning + BOLD if replaying or frozen else palette.muted
    wordings = (
        (setting, f"answered at step {step:,}", mode),
        (setting, f"step {step:,}", mode),
        (setting, f"step {step:,}", mode.partition(" ")[0].replace("follows", "live")),
    )
    lines = [Text(palette.dot.join(filter(None, parts)), style) for parts in wordings]
    return first_that_fits(lines, width)
