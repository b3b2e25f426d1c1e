"""One line with the load of the machine."""

import asyncio
from collections.abc import Sequence

from textual import work
from textual.reactive import var
from textual.timer import Timer
from textual.widgets import Static

from tx_tui.engine.machine.system import Load, gpu_loads, machine_load

_SECONDS = 2.0


def _memory(loads: Sequence[Load]) -> str:
    used = sum(load.used_bytes for load in loads) / 2**30
    total = sum(load.total_bytes for load in loads) / 2**30
    return f"{used:.{1 if used < 10 else 0}f}/{total:.0f}G"


def describe(machine: Load, gpus: Sequence[Load]) -> str:
    """`CPU 93%  RAM 2.1/8G  GPU 71% 12/80G`. Several GPUs give a mean load and a sum."""
    text = f"CPU {machine.busy:.0%}  RAM {_memory([machine])}"
    if gpus:
        known = [gpu.busy for gpu in gpus if gpu.busy is not None]
        busy = f" {sum(known) / len(known):.0%}" if known else ""
        text += f"  {f'{len(gpus)} GPUs' if len(gpus) > 1 else 'GPU'}{busy} {_memory(gpus)}"
    return text


class SystemFigures(Static):
    """Blank and silent unless `active`, as figures that stood still would mislead."""

    DEFAULT_CSS = """
    SystemFigures {
        width: auto;
        height: 1;
        color: $text-muted;
        text-wrap: nowrap;
        text-overflow: ellipsis;
    }
    """

    active = var(False, init=False)
    _timer: Timer | None = None
    _text = ""

    def on_mount(self) -> None:
        self.watch_active()

    def watch_active(self) -> None:
        if self._timer:
            self._timer.stop()
        if self.active and self.is_attached:
            machine_load()  # the first reading only starts the count
            self._timer = self.set_interval(_SECONDS, self._measure)
        else:
            self._show("")

    @work(exclusive=True)
    async def _measure(self) -> None:
        # A busy driver can take a second to answer.
        gpus = await asyncio.to_thread(gpu_loads)
        self._show(describe(machine_load(), gpus) if self.active else "")

    def _show(self, text: str) -> None:
        # A change of width would lay out and repaint the whole screen.
        text = text.rjust(len(self._text)) if text else ""
        if text != self._text:
            self.update(text, layout=len(text) != len(self._text))
            self._text = text
