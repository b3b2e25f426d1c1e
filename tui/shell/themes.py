"""The dark and the light theme, and which of them the user chose last."""

from contextlib import suppress
from pathlib import Path

from textual.theme import Theme

from tx_tui.corpora.common.home import runs_dir

DARK = Theme(
    name="dark",
    primary="#6cb2f7",
    secondary="#b79cf2",
    accent="#f5b85a",
    success="#74d097",
    warning="#f5b85a",
    error="#f58282",
    foreground="#dde2ea",
    background="#12151c",
    surface="#1b202a",
    panel="#232a36",
    variables={
        "border-blurred": "#414b5e",
        "block-cursor-background": "#2b4a70",
        "text-muted": "#929cad",
    },
)
LIGHT = Theme(
    name="light",
    dark=False,
    primary="#1560b8",
    secondary="#7446c2",
    accent="#a85a00",
    success="#1a7a42",
    warning="#a85a00",
    error="#c02b3a",
    foreground="#1f2530",
    background="#fcfcfa",
    surface="#eff1f4",
    panel="#e2e6ec",
    variables={
        "border-blurred": "#aab2bf",
        "block-cursor-background": "#c5dcf7",
        "text-muted": "#5c6676",
    },
)


def _choice_path() -> Path:
    return runs_dir().with_name("light-theme")


def remembered_theme() -> Theme:
    with suppress(OSError):
        if _choice_path().exists():
            return LIGHT
    return DARK


def remember_theme(theme: Theme) -> None:
    with suppress(OSError):  # a read-only home only makes the choice last for this start
        if theme.dark:
            _choice_path().unlink(missing_ok=True)
        else:
            _choice_path().parent.mkdir(parents=True, exist_ok=True)
            _choice_path().touch()
