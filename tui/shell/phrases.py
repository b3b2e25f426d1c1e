"""Times, sizes, states and scores as the screens say them."""

import math
from collections.abc import Iterable

from textual.content import Content

from tx_tui.corpora.common.printable import printable
from tx_tui.engine.runs.status import Activity, State

_STATES: dict[State, tuple[str, str]] = {
    "preparing": ("◌", "$primary"),
    "training": ("●", "$success"),
    "paused": ("‖", "$warning"),
    "stopped": ("■", "$text-muted"),
    "finished": ("✓", "$primary"),
    "failed": ("✗", "$error"),
    "interrupted": ("!", "$warning"),
}


def plain(text: str, style: str = "") -> Content:
    """Anybody's text, shown as it is."""
    return Content.styled(printable(text), style) if style else Content(printable(text))


def muted(text: str) -> Content:
    return plain(text, "$text-muted")


def joined(separator: str | Content, parts: Iterable[Content]) -> Content:
    """Joins contents like `Content.join`, which can give its result a wrong `cell_length`."""
    return Content.assemble(*[piece for part in parts for piece in (separator, part)][1:])


def state_label(state: State) -> Content:
    sign, colour = _STATES[state]
    return plain(f"{sign} {state}", colour)


def rough_time(seconds: float) -> str:
    """Writes a time no more exactly than an estimate deserves."""
    if seconds < 55:
        return f"{5 * math.ceil(seconds / 5)} s"
    if seconds < 90 * 60:
        return f"{round(seconds / 60)} min"
    hours = round(seconds / 3600)
    return f"{hours} h" if hours < 48 else f"{round(hours / 24):,} days"


def age(seconds: float) -> str:
    return "just now" if seconds < 60 else f"{rough_time(seconds)} ago"


def clock(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"


def bar(done: int, total: int, width: int) -> Content:
    """Draws a progress bar. The part that is done is thicker, so it shows without colour too."""
    share = min(done / total, 1.0) if total else 0.0
    full = int(share * width)
    return Content.assemble(
        ("━" * full, "$primary"),
        ("─" * (width - full), "$border-blurred"),
        f" {int(100 * share):3}%",
    )


def activity_label(activity: Activity, width: int) -> Content:
    if not activity.total:
        return plain(f"{activity.text}…")
    text = plain(activity.text).truncate(max(width - 16, 10), ellipsis=True)
    length = max(min(width - text.cell_length - 6, 60), 0)
    return Content.assemble(text, " ", bar(activity.done, activity.total, length))
