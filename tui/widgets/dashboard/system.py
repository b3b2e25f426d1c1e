"""The load of the machine that trains, as the run has logged it."""

import math

from textual.content import Content
from textual.widgets import Static

from tx_tui.engine.machine.system import Load
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.machine_log import LoadSample, current_sample

_GAP = "   "
_SCREEN_SHARE = 1 / 5


def _busy(load: Load) -> str:
    return ("" if load.busy is None else f"{load.busy:.0%}").rjust(4)


def _memory(load: Load) -> str:
    used, total = load.used_bytes / 2**30, load.total_bytes / 2**30
    return f"{used:3.{1 if used < 9.95 else 0}f}/{total:.0f}G"


def describe(sample: LoadSample, most_rows: int, width: int) -> list[str]:
    """The host, and then a row for each card. Past `most_rows`, cards stand side by side."""
    cards = [f"GPU {at} {_busy(load)}  {_memory(load)}" for at, load in sample.cards.items()]
    widest = max(map(len, cards), default=0)
    fitting = (width + len(_GAP)) // (widest + len(_GAP))
    columns = max(min(math.ceil(len(cards) / max(most_rows, 1)), fitting), 1)
    rows = math.ceil(len(cards) / columns)
    return [
        f"CPU   {_busy(sample.host)}  {_memory(sample.host)} RAM",
        *(_GAP.join(card.ljust(widest) for card in cards[row::rows]) for row in range(rows)),
    ]


class SystemFigures(Static):
    DEFAULT_CSS = """
    SystemFigures {
        height: auto;
        color: $text-muted;
        text-wrap: nowrap;
        text-overflow: ellipsis;
    }
    """

    _lines: tuple[str, ...] = ()

    def show(self, run: RunFolder | None) -> None:
        """Shows a run's machine.

        Give None for a run not at work, as stale figures would mislead.
        """
        self.display = run is not None
        lines: tuple[str, ...] = ()
        if run and (sample := current_sample(run)):
            most_rows = int(self.screen.size.height * _SCREEN_SHARE)
            lines = tuple(describe(sample, most_rows, self.size.width))
        if lines != self._lines:
            # A new layout would repaint the whole screen.
            self.update(Content("\n".join(lines)), layout=len(lines) != len(self._lines))
            self._lines = lines
