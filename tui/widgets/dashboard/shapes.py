"""The shapes of a printed log's lines, each with what was read from it."""

from collections.abc import Mapping, Sequence

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Static

from tx_tui.engine.logs.formats.printed.shapes import ShapeReport
from tx_tui.tui.shell.phrases import muted, plain
from tx_tui.tui.widgets.dialogs import Dialog, LongText

_WAY_OUT = "# is a number. To say what a line means: --pattern 'Up. {step} : Cost {loss}'"


class LineShapes(Dialog):
    BINDINGS = [Binding("escape", "close", "close")]

    def __init__(self, logs: Mapping[str, Sequence[ShapeReport]]) -> None:
        super().__init__("Printed lines")
        self._logs = logs

    def compose_body(self) -> ComposeResult:
        with LongText():
            for name, shapes in self._logs.items():
                if len(self._logs) > 1:
                    yield Static(plain(name, "bold $accent"))
                yield Static(_table(shapes) if shapes else "No line with a number was printed.")
            yield Static(muted(_WAY_OUT))


def _table(shapes: Sequence[ShapeReport]) -> Table:
    table = Table.grid(padding=(0, 1))
    table.add_column(justify="right", no_wrap=True)
    table.add_column(overflow="fold")
    for shape in shapes:
        table.add_row(f"{shape.lines:,}×", Text(shape.shape, "bold" * bool(shape.metrics)))
        table.add_row("!" * shape.missed, Text(f"→ {shape.reading}\n"))
    return table
